"""Replay: one stream of rows for each env, from which windows are drawn across episode boundaries.

A row holds an observation, the reward on arriving there, the action chosen next and the model's state.
An episode's last observation has a row of its own, with no action, so streams grow at different rates.
"""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from agents.dreamer.kernels.constants import LATENTS
from agents.dreamer.settings import Settings

Columns = dict[str, tuple[tuple[int, ...], type]]


def columns_for(shapes: dict[str, tuple[int, ...]], action_size: int, h_size: int) -> Columns:
    return {
        **{name: (shape, np.uint8 if name == "image" else np.float32) for name, shape in shapes.items()},
        "reward": ((), np.float32),
        "action": ((action_size,), np.float32),
        "is_first": ((), np.bool_),
        "is_last": ((), np.bool_),
        "is_terminal": ((), np.bool_),
        # h lies in (-1, 1), where float16 is finer than the bfloat16 that computes it.
        "h": ((h_size,), np.float16),
        "z": ((LATENTS,), np.uint8),
    }


def row_bytes(columns: Columns) -> int:
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in columns.values())


class Windows(NamedTuple):
    """Where a batch lies: `places` [T + 1, B] in the streams of `envs` [B]."""

    places: np.ndarray
    envs: np.ndarray


class Replay:
    """Takes memory as it fills, and holds at most `replay_capacity` rows; then the oldest make way."""

    def __init__(self, columns: Columns, settings: Settings, generator: np.random.Generator) -> None:
        self._batch_size, self._length = settings.batch_size, settings.batch_length + 1
        self._most_per_env = settings.replay_capacity // settings.num_envs
        self._generator = generator
        self._data: dict[str, np.ndarray] = {
            name: np.zeros((0, settings.num_envs, *shape), dtype) for name, (shape, dtype) in columns.items()
        }
        self._added = np.zeros(settings.num_envs, np.int64)
        self._fresh: deque[tuple[int, int]] = deque()

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self._data.values())

    def __len__(self) -> int:
        """The number of different windows."""
        return int(self._window_counts().sum())

    def rows_after(self, steps: int) -> int:
        """The rows to hold once `steps` more are taken, if episodes last 20 steps or more."""
        envs = len(self._added)
        per_env = int(self._added.max()) + math.ceil(1.05 * steps / envs) + 2
        return envs * min(per_env, self._most_per_env)

    def reserve(self, rows: int) -> None:
        per_env = min(rows // len(self._added), self._most_per_env)
        for name, column in self._data.items():
            if per_env > len(column):
                self._data[name] = np.zeros((per_env, *column.shape[1:]), column.dtype)
                self._data[name][: len(column)] = column

    def add(self, envs: np.ndarray, rows: dict[str, Any]) -> None:
        """One row for each of the given envs. Columns that are left out are zero."""
        if self._added[envs].max() >= len(self._data["reward"]):
            self.reserve(self.rows_after(int(self._added.sum()) // 4))
        places = self._added[envs] % self._most_per_env
        for name, column in self._data.items():
            column[places, envs] = rows.get(name, 0)
        self._added[envs] += 1
        for env in envs[self._added[envs] % self._length == 0].tolist():
            self._fresh.append((env, int(self._added[env]) - self._length))
        while self._fresh and self._is_overwritten(*self._fresh[0]):
            self._fresh.popleft()

    def sample(self) -> tuple[dict[str, np.ndarray], Windows]:
        """Columns [T + 1, B, ...]. Fresh windows, which do not overlap, come first; the rest are uniform."""
        counts = self._window_counts()
        ends = counts.cumsum()
        draws = self._generator.integers(ends[-1], size=self._batch_size)
        envs = ends.searchsorted(draws, side="right")
        starts = self._added[envs] - self._length - (ends[envs] - 1 - draws)
        served = 0
        while self._fresh and served < self._batch_size:
            window = self._fresh.popleft()
            if not self._is_overwritten(*window):
                envs[served], starts[served] = window
                served += 1
        windows = Windows((starts + np.arange(self._length)[:, None]) % self._most_per_env, envs)
        return {name: column[windows] for name, column in self._data.items()}, windows

    def refresh(self, windows: Windows, h: np.ndarray, z: np.ndarray) -> None:
        """Overwrite the stored states with those [T, B, ...] that training has just inferred."""
        self._data["h"][windows.places[1:], windows.envs] = h
        self._data["z"][windows.places[1:], windows.envs] = z

    def state(self) -> dict[str, Any]:
        return {
            "data": {name: column[: self._added.max()] for name, column in self._data.items()},
            "added": self._added,
            "fresh": np.array(self._fresh, np.int64),
            "generator": self._generator.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._data, self._added = state["data"], state["added"]
        self._fresh = deque(map(tuple, state["fresh"].tolist()))
        self._generator.bit_generator.state = state["generator"]

    def _window_counts(self) -> np.ndarray:
        return np.maximum(np.minimum(self._added, self._most_per_env) - self._length + 1, 0)

    def _is_overwritten(self, env: int, start: int) -> bool:
        return bool(start < self._added[env] - self._most_per_env)
