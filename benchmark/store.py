"""A results folder. Every file appears whole or not at all, and a run's files are named by its key.

    runs/ID.json       finished runs: all that reports need
    failed/ID.json     failed runs, each with ID.log
    weights/ID.zip     trained agents
    checkpoints/ID     the progress of runs that can resume
    plan.json          the IDs that the latest command planned

So folders merge by copying one over another.
"""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import leaderboards
from benchmark.keys import RunKey
from benchmark.records import NewerFormatError, Run

PUBLISHED = Path(leaderboards.__file__).parent


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which takes the place of `path` once it is written and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("rb+") as stream:
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def read_run(path: Path) -> Run:
    try:
        return Run.from_text(path.read_bytes())
    except ValueError as error:
        kind = NewerFormatError if isinstance(error, NewerFormatError) else ValueError
        raise kind(f"cannot read {path}: {error}.") from error


def published_suites() -> list[str]:
    return sorted(path.parent.name for path in PUBLISHED.glob("*/runs"))


@dataclass(frozen=True)
class Results:
    folder: Path

    def run_path(self, run_id: str) -> Path:
        return self.folder / "runs" / f"{run_id}.json"

    def failure_path(self, run_id: str) -> Path:
        return self.folder / "failed" / f"{run_id}.json"

    def log_path(self, run_id: str) -> Path:
        return self.folder / "failed" / f"{run_id}.log"

    def weights_path(self, run_id: str) -> Path:
        return self.folder / "weights" / f"{run_id}.zip"

    def checkpoint_path(self, run_id: str) -> Path:
        return self.folder / "checkpoints" / run_id

    def finished(self, key: RunKey) -> Run | None:
        """The finished run with this key, if it is stored. Raises ValueError if its file is damaged."""
        path = self.run_path(key.id)
        if not path.exists():
            return None
        run = read_run(path)
        if run.key != key or run.error is not None:
            raise ValueError(f"cannot use {path}: it holds another run than its name says.")
        return run

    def read_all(self, ids: str = "[!.]*") -> tuple[list[Run], list[str]]:
        """The runs, with the failures that none replaces, and a message for each damaged file."""
        if not self.folder.is_dir():
            raise ValueError(f"{self.folder} is not a folder of results.")
        runs: dict[RunKey, Run] = {}
        problems = []
        for path in [
            *sorted(self.folder.glob(f"runs/{ids}.json")),
            *sorted(self.folder.glob(f"failed/{ids}.json")),
        ]:
            try:
                run = read_run(path)
            except NewerFormatError:
                raise
            except ValueError as error:
                problems.append(str(error))
            else:
                runs.setdefault(run.key, run)
        return list(runs.values()), problems

    def store(self, run: Run, weights: bytes | None = None, log: str = "") -> None:
        run_id = run.key.id
        if run.error is not None:
            write_atomically(self.log_path(run_id), log)
            write_atomically(self.failure_path(run_id), run.to_text())
            return
        if weights is not None:
            write_atomically(self.weights_path(run_id), weights)
        write_atomically(self.run_path(run_id), run.to_text())
        for path in (self.failure_path(run_id), self.log_path(run_id), self.checkpoint_path(run_id)):
            path.unlink(missing_ok=True)

    def write_plan(self, keys: list[RunKey]) -> None:
        write_atomically(
            self.folder / "plan.json", json.dumps({"format_version": 1, "runs": [key.id for key in keys]})
        )

    def planned_ids(self) -> list[str]:
        path = self.folder / "plan.json"
        return json.loads(path.read_bytes())["runs"] if path.exists() else []
