"""Checkpoints of resumable runs: one zip with the agent's own file and the harness's state.

The envs are restored by replaying the run's actions, which costs little beside an agent that is worth
resuming, and also rebuilds the training statistics.
"""

import io
import json
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from agents import ResumableAgent
from benchmark.records import Evaluation
from benchmark.running.training_env import TrainingEnv
from benchmark.store import replacing

FORMAT_VERSION = 1
_MOST_TIME_SAVING = 0.05


class Checkpoints:
    def __init__(
        self,
        path: Path,
        every_seconds: float,
        agent: ResumableAgent,
        env: TrainingEnv,
        evaluations: list[Evaluation],
        clock: Clock,
    ) -> None:
        self._path, self._every_seconds = path, every_seconds
        self._agent, self._env, self._evaluations, self._clock = agent, env, evaluations, clock
        self._history: list[np.ndarray | None] = []
        self._due = time.monotonic() + every_seconds
        env.history = self._history
        agent.between_steps = self._save_if_due

    def restore(self) -> None:
        """Continue from the checkpoint if there is a sound one. With none, the run starts again."""
        for leftover in self._path.parent.glob(f".{self._path.name}.*"):  # From a kill in mid-save.
            leftover.unlink()
        if not _is_sound(self._path):
            return
        with zipfile.ZipFile(self._path) as archive, tempfile.TemporaryDirectory() as scratch:
            state = json.loads(archive.read("harness.json"))
            self._agent.load_checkpoint(Path(archive.extract("agent.zip", scratch)))
            actions = iter(np.load(io.BytesIO(archive.read("actions.npy")), allow_pickle=False))
        self._evaluations += [Evaluation(**one) for one in state["evaluations"]]
        self._clock.earlier = state["seconds"]
        resets = set(state["resets"])
        for index in range(state["calls"]):
            if index in resets:
                self._env.reset()
            else:
                self._env.step(next(actions))

    def _save_if_due(self) -> None:
        started = time.monotonic()
        if started < self._due:
            return
        state: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "calls": len(self._history),
            "resets": [index for index, actions in enumerate(self._history) if actions is None],
            "evaluations": [vars(one) for one in self._evaluations],
            "seconds": self._clock.seconds(),
        }
        with (
            replacing(self._path) as partial,
            zipfile.ZipFile(partial, "w") as archive,
        ):
            agent_file = partial.with_suffix(".zip")
            self._agent.save_checkpoint(agent_file)
            archive.write(agent_file, "agent.zip")
            agent_file.unlink()
            archive.writestr("harness.json", json.dumps(state))
            with archive.open("actions.npy", "w", force_zip64=True) as member:
                np.save(member, np.array([actions for actions in self._history if actions is not None]))
        self._due = time.monotonic() + max(
            self._every_seconds, (time.monotonic() - started) / _MOST_TIME_SAVING
        )


class Clock:
    """The wall and CPU seconds of a run, including those before its checkpoint."""

    def __init__(self) -> None:
        self.earlier = [0.0, 0.0]
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def seconds(self) -> list[float]:
        spent = time.perf_counter() - self._wall, time.process_time() - self._cpu
        return [round(before + now, 3) for before, now in zip(self.earlier, spent, strict=True)]


def _is_sound(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return (
                archive.testzip() is None
                and json.loads(archive.read("harness.json"))["format_version"] == FORMAT_VERSION
            )
    except FileNotFoundError, zipfile.BadZipFile:
        return False
