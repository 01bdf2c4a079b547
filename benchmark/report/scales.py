"""The fixed constants that put every task's return on one scale, the same with and without noise."""

import functools
import json
from pathlib import Path
from typing import NamedTuple

from distractor_envs.catalogue import TASKS

RANDOM_RETURNS_PATH = Path(__file__).with_name("random_returns.json")
# These shaped the agents' defaults, so their scores flatter the built-in agents.
DEVELOPMENT_TASKS = ("MountainCarContinuous-v0", "Pendulum-v1")
CEILINGS = {
    # Bounds that the rewards set.
    "Acrobot-v1": 0,
    "CarRacing-v3": 1000,
    "CartPole-v1": 500,
    "Crafter-v1": 22,
    "MountainCar-v0": 0,
    "MountainCarContinuous-v0": 100,
    "Pendulum-v1": 0,
    # Gymnasium's mark for a solved task.
    "BipedalWalker-v3": 300,
    "BipedalWalkerHardcore-v3": 300,
    # Good agents pass the mark of 200 by far, so a round figure just above them.
    "LunarLander-v3": 300,
    "LunarLanderContinuous-v3": 300,
}


class Scale(NamedTuple):
    """The returns that score 0 and 1. Scores are not clipped."""

    low: float
    high: float


@functools.cache
def built_in_scales() -> dict[str, Scale]:
    measured = json.loads(RANDOM_RETURNS_PATH.read_bytes())
    scales = {name: Scale(0, 1000) for name, task in TASKS.items() if task.family == "dmc"}
    return scales | {name: Scale(random["mean"], CEILINGS[name]) for name, random in measured.items()}
