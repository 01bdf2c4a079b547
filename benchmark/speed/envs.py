"""Our envs beside their libraries' own."""

import functools
import importlib.util
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from distractor_envs.catalogue import TASKS

ENVS = 8
ROUNDS = 5
_VECTOR_TASKS = (
    "Pendulum-v1",
    "MountainCarContinuous-v0",
    "CartPole-v1",
    "LunarLanderContinuous-v3",
    "BipedalWalker-v3",
    "reacher-easy-v0",
    "point_mass-hard-v0",
    "walker-walk-v0",
    "hopper-hop-v0",
    "ball_in_cup-catch-v0",
    "manipulator-bring_ball-v0",
)
_SIMULATORS = {"classic": "gymnasium", "box2d": "Box2D", "dmc": "dm_control", "crafter": "crafter"}


def is_installed(task: str) -> bool:
    return importlib.util.find_spec(_SIMULATORS[TASKS[task].family]) is not None


def measure() -> pd.DataFrame:
    """Microseconds for each call of `step`, resets included, with five noise dimensions on our side."""
    table = pd.DataFrame(_rows(), columns=["task", "envs", "ours µs", "library µs"])
    return table.assign(
        **{
            "added µs": table["ours µs"] - table["library µs"],
            "speed-up": table["library µs"] / table["ours µs"],
        }
    )


def _rows() -> Iterator[tuple[Any, ...]]:
    for task in filter(is_installed, _VECTOR_TASKS):
        ours = gym.make_vec(f"Noisy-{task}", ENVS)
        theirs = gym.vector.SyncVectorEnv([functools.partial(_library_env, task)] * ENVS)
        steps = 4000 if TASKS[task].family == "classic" else 1001  # Resets are included.
        yield (
            task,
            ENVS,
            *_race([_vector_round(env, ours.action_space, steps) for env in (ours, theirs)], steps),
        )
    for task in ("Pendulum-v1", "MountainCarContinuous-v0"):
        pair = gym.make(f"Noisy-{task}"), gym.make(task)
        # The difference is a microsecond, which only many short turns part from the machine's own drift.
        yield task, 1, *_race([_single_round(env, pair[0].action_space, 1000) for env in pair], 1000, 20)
    if is_installed("Crafter-v1"):
        import crafter

        single = gym.make("Noisy-Crafter-v1")
        yield (
            "Crafter-v1",
            1,
            *_race(
                [_single_round(env, single.action_space, 600) for env in (single, crafter.Env(seed=0))], 600
            ),
        )


def _library_env(task: str) -> gym.Env:
    if TASKS[task].family != "dmc":
        return gym.make(task)
    from dm_control import suite
    from shimmy import DmControlCompatibilityV0

    return DmControlCompatibilityV0(suite.load(*task.split("-")[:2]))


def _actions(space: gym.Space, steps: int) -> list[np.ndarray]:
    space.seed(0)
    return [space.sample() for _ in range(steps)]


def _vector_round(env: gym.vector.VectorEnv, space: gym.Space, steps: int) -> Callable[[], None]:
    actions = _actions(space, steps)
    env.reset(seed=0)

    def play() -> None:
        for action in actions:
            env.step(action)

    return play


def _single_round(env: Any, space: gym.Space, steps: int) -> Callable[[], None]:
    actions = _actions(space, steps)
    env.reset(**({"seed": 0} if isinstance(env, gym.Env) else {}))

    def play() -> None:
        for action in actions:
            if True in env.step(action)[2:-1]:  # Crafter's own env has one flag here, not two.
                env.reset()

    return play


def _race(rounds: list[Callable[[], None]], steps: int, turns_a_round: int = 1) -> list[float]:
    """The median microseconds per step of each player. They take turns, to meet the same machine."""
    seconds: list[list[float]] = [[] for _ in rounds]
    for _ in range(ROUNDS * turns_a_round):
        for play, times in zip(rounds, seconds, strict=True):
            started = time.perf_counter()
            play()
            times.append(time.perf_counter() - started)
    return [statistics.median(times) / steps * 1e6 for times in seconds]
