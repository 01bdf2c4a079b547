"""Dreamer's update and its step of acting, for vectors and for images, with and without the gate.

Vectors have walker's shapes and images Crafter's. Replay holds random numbers, which cost the same as real
ones. An update includes drawing its batch and storing its states.
"""

import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

import gymnasium as gym
import numpy as np
import pandas as pd
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv

from agents.dreamer.settings import GatedSettings, Settings
from agents.dreamer.trainer import Trainer

_SPACES: dict[str, tuple[spaces.Space, spaces.Space]] = {
    "vectors": (spaces.Box(-1, 1, (24,)), spaces.Box(-1, 1, (6,))),
    "images": (spaces.Box(0, 255, (64, 64, 3), np.uint8), spaces.Discrete(17)),
}
_SECONDS, _LEAST_ROUNDS = 4.0, 5


class _RandomEnv(gym.Env):
    def __init__(self, observations: str) -> None:
        self.observation_space, self.action_space = _SPACES[observations]
        self._obs = [self.observation_space.sample() for _ in range(8)]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._obs[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._obs[self.np_random.integers(8)], self.np_random.random(), False, False, {}


def measure() -> pd.DataFrame:
    """Each row has a new process and an empty kernel cache, so that its start-up includes compilation."""
    cells = [("1m", "vectors", 2, "auto"), ("1m", "vectors", 2, "float32"), ("1m", "vectors", 1, "auto")]
    cells += [("1m", "images", 2, "auto"), ("cpu", "vectors", 1, "auto"), ("cpu", "images", 1, "auto")]
    rows = []
    for cell in cells:
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache),  # Numba reads it when the process imports.
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            rows.append(process.submit(_measure_one, time.time(), *cell).result())
    return pd.DataFrame(rows)


def _measure_one(
    started: float, preset: str, observations: str, threads: int, precision: str
) -> dict[str, Any]:
    torch.set_num_threads(threads)
    given = {"preset": preset, "precision": precision}
    settings = Settings.resolve(**given)
    update, act = _ready(settings, observations)
    start_up = time.time() - started
    gated_update, gated_act = _ready(GatedSettings.resolve(**given), observations)
    update_ms, gated_update_ms = _median_ms([update, gated_update], _SECONDS)
    act_ms, gated_act_ms = _median_ms([act, gated_act], _SECONDS / 10)
    steps_per_update = settings.batch_steps / settings.train_ratio / settings.num_envs
    plain, gated = update_ms + steps_per_update * act_ms, gated_update_ms + steps_per_update * gated_act_ms
    return {
        "preset": preset,
        "observations": observations,
        "threads": threads,
        "precision": settings.precision,
        "start-up s": start_up,
        "update ms": update_ms,
        "gated update ms": gated_update_ms,
        "step ms": act_ms,
        "gated step ms": gated_act_ms,
        "gate adds %": 100 * (gated / plain - 1),
    }


def _ready(settings: Settings, observations: str) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """One update and one step of all envs, as functions, after the first of each."""
    env = DummyVecEnv([lambda: _RandomEnv(observations)] * settings.num_envs)
    trainer = Trainer(env.observation_space, env.action_space, 0, settings)
    trainer.begin(env.reset())
    while len(trainer.replay) < settings.batch_steps:
        trainer.step(env)
    trainer.update()
    return trainer.update, lambda: trainer.step(env)


def _median_ms(functions: list[Callable[[], Any]], seconds: float) -> list[float]:
    """The functions take turns, so that a busy moment slows all of them alike."""
    times: list[list[float]] = [[] for _ in functions]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times[0]) < _LEAST_ROUNDS:
        for function, record in zip(functions, times, strict=True):
            started = time.perf_counter()
            function()
            record.append(1000 * (time.perf_counter() - started))
    return [statistics.median(record) for record in times]
