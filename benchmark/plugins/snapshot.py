"""A plug-in's source files as they were when the study was planned.

Workers import the snapshot and not the files. So an edit in mid-study cannot mix results, and a
cluster needs no shared disk.
"""

import ast
import codecs
import hashlib
import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, Self

MAX_SOURCE_BYTES = 20_000_000
_OUR_PACKAGES = ("agents", "benchmark", "distractor_envs", "leaderboards")
_SCRIPT_MODULE = "benchmark_plugin"  # A file may well be called agents.py or random.py.


def digest(sources: dict[str, bytes]) -> str:
    """The same for files saved on Windows."""
    plain = {
        name: text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n") for name, text in sources.items()
    }
    text = repr(sorted(plain.items()))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def package_sources(path: Path) -> dict[str, Path]:
    """The modules of a package's folder or of one file, by their import names."""
    files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
    names = (".".join(file.relative_to(path.parent).with_suffix("").parts) for file in files)
    return {name.removesuffix(".__init__"): file for name, file in zip(names, files, strict=True)}


@dataclass(frozen=True)
class Snapshot:
    main: str
    sources: dict[str, bytes]
    paths: dict[str, str]

    @classmethod
    def of_file(cls, path: Path) -> Self:
        return cls._capture(_SCRIPT_MODULE, {_SCRIPT_MODULE: path}, path.parent)

    @classmethod
    def of_local_module(cls, name: str, folder: Path) -> Self | None:
        files = _local_sources(name.partition(".")[0], folder)
        return cls._capture(name, files, folder) if name in files else None

    @classmethod
    def _capture(cls, main: str, files: dict[str, Path], folder: Path) -> Self:
        """Read the files, and whatever they import from their folder."""
        sources: dict[str, bytes] = {}
        seen, size = {main.partition(".")[0]}, 0
        while unread := files.keys() - sources.keys():
            for name in unread:
                size += files[name].stat().st_size
                if size > MAX_SOURCE_BYTES:
                    raise ValueError(
                        f"the plug-in's source is over {MAX_SOURCE_BYTES:,} bytes; install it as a package."
                    )
                sources[name] = files[name].read_bytes()
                for imported in set(_imported_packages(sources[name])) - seen:
                    seen.add(imported)
                    files |= _local_sources(imported, folder)
        return cls(main, sources, {name: str(path) for name, path in files.items()})

    def load(self) -> ModuleType:
        """Import afresh, so that no module-level state passes from one run to the next."""
        for finder in [finder for finder in sys.meta_path if isinstance(finder, _Importer)]:
            sys.meta_path.remove(finder)
            for name in finder.served:
                sys.modules.pop(name, None)
        sys.meta_path.insert(0, _Importer(self))
        return importlib.import_module(self.main)


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    def __init__(self, snapshot: Snapshot) -> None:
        self._paths = snapshot.paths
        self._sources = {path: snapshot.sources[name] for name, path in snapshot.paths.items()}
        self.served: set[str] = set()

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname in self._paths:
            spec = importlib.util.spec_from_loader(fullname, self)
        elif any(name.startswith(f"{fullname}.") for name in self._paths):  # A folder with no __init__.py.
            spec = ModuleSpec(fullname, None, is_package=True)
        else:
            return None
        self.served.add(fullname)
        return spec

    def get_filename(self, fullname: str) -> str:
        return self._paths[fullname]

    def get_data(self, path: str) -> bytes:
        return self._sources[path]


def _local_sources(name: str, folder: Path) -> dict[str, Path]:
    if name in _OUR_PACKAGES or name in sys.stdlib_module_names or not name.isidentifier():
        return {}
    if (folder / name / "__init__.py").is_file():
        return package_sources(folder / name)
    if (folder / f"{name}.py").is_file():
        return package_sources(folder / f"{name}.py")
    # As in Python itself, a bare folder yields to an installed package.
    if (folder / name).is_dir() and getattr(importlib.util.find_spec(name), "origin", None) is None:
        return package_sources(folder / name)
    return {}


def _imported_packages(source: bytes) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:  # Importing the file reports this, if it is imported at all.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            yield node.module.partition(".")[0]
