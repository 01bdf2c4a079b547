import pytest

from benchmark.cli import main
from benchmark.importing.records import read_imported


class Importer:
    """Imports files, given as {name: content} or as paths, into one results folder."""

    def __init__(self, root, capsys):
        self.root, self.folder, self._capsys = root, root / "results", capsys

    def __call__(self, files, *flags):
        assert self._run(files, flags) == 0, self.messages
        runs, problems = read_imported(self.folder)
        assert not problems
        return runs

    def refusal(self, files, *flags):
        before = self._stored()
        assert self._run(files, flags) == 2
        assert self._stored() == before
        return self.messages

    def _stored(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def _run(self, files, flags):
        for name, content in files.items() if isinstance(files, dict) else ():
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(
            ["import", *(str(self.root / name) for name in files), "--out", str(self.folder), *flags]
        )
        self.messages = self._capsys.readouterr().err.replace(f"{self.root}/", "")
        return status


@pytest.fixture
def importer(tmp_path, capsys):
    return Importer(tmp_path, capsys)
