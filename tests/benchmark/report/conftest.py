import json
import os
import shutil

import pytest
from made_up_runs import stored

from benchmark import store
from benchmark.cli import main


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    """An empty stand-in for the published results."""
    monkeypatch.setattr(store, "PUBLISHED", tmp_path / "leaderboards")
    store.PUBLISHED.mkdir()
    return store.PUBLISHED


@pytest.fixture
def cli(capsys):
    """Runs a command, and gives its output or, with `fails`, its error."""

    def run(*arguments, fails=False):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert status == (2 if fails else 0), err
        return err if fails else out

    return run


@pytest.fixture
def folder_of(tmp_path):
    return lambda runs, name="results": stored(tmp_path / name, runs)


@pytest.fixture
def boards(cli):
    """The JSON leaderboard's boards, each with its agents by label."""

    def run(*arguments):
        found = json.loads(cli("leaderboard", *arguments, "--format", "json"))["boards"]
        return [board | {"agents": {one["label"]: one for one in board["agents"]}} for board in found]

    return run


@pytest.fixture(scope="session")
def program():
    """The path of a program that users may lack, but CI must have."""

    def find(*names):
        path = next(filter(None, map(shutil.which, names)), None)
        if path is None:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{names[0]} is not installed")
        return path

    return find
