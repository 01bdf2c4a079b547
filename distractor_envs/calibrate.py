"""Measure each task's fixed constants under a random policy: `python -m distractor_envs.calibrate`.

The constants are part of the envs' behaviour. Tasks that have them keep them; to change one, delete
its line from constants.json, run this, and raise NOISE_REVISION.
"""

import json
from typing import Any

import gymnasium as gym
import numpy as np

from distractor_envs.catalogue import CONSTANTS_PATH, TASKS, Task
from distractor_envs.factory import make_raw_env

STEPS = 10_000
STARTS = 100
REGION_SHARE = 0.25  # As often as a random policy presses the remote.
# Standardising a coordinate that a random policy hardly moves would let it drown the others.
SMALLEST_STD = 0.01


def measure(task: Task) -> dict[str, Any]:
    assert task.max_episode_steps is not None
    env = gym.wrappers.TimeLimit(make_raw_env(task), task.max_episode_steps)
    env.action_space.seed(0)
    starts = [info.get("task_state", obs) for obs, info in (env.reset(seed=seed) for seed in range(STARTS))]
    states = []
    for _ in range(STEPS):
        obs, _, terminated, truncated, info = env.step(env.action_space.sample())
        states.append(np.array(info.get("task_state", obs), np.float64))
        if terminated or truncated:
            env.reset()
    env.close()
    std = np.std(states, axis=0)
    return {
        "region": choose_region(np.array(starts, np.float64), np.array(states)),
        "mean": _rounded(np.mean(states, axis=0)),
        "std": _rounded(np.where(std > 1e-6, np.maximum(std, SMALLEST_STD), 1)),
    }


def choose_region(starts: np.ndarray, states: np.ndarray) -> list[float]:
    """[coordinate, low, high]: an interval about the median start that holds a quarter of the states.

    The coordinate is the one whose interval holds the most starts and is left most rarely.
    """
    centre = np.median(starts, axis=0)
    radius = np.quantile(np.abs(states - centre), REGION_SHARE, axis=0)
    inside = np.abs(states - centre) <= radius
    starts_inside = np.mean(np.abs(starts - centre) <= radius, axis=0)
    stays_inside = (inside[1:] & inside[:-1]).sum(axis=0) / inside.sum(axis=0)
    # A coordinate that mostly rests at one value has no such interval.
    has_interval = (radius > 1e-3) & (inside.mean(axis=0) < 2 * REGION_SHARE)
    best = int(np.argmax(has_interval * starts_inside * stays_inside))
    return [best, *_rounded(centre[best] + radius[best] * np.array([-1, 1]))]


def _rounded(values: np.ndarray) -> list[float]:
    return [round(float(value), 4) + 0.0 for value in values]


def main() -> None:
    constants = json.loads(CONSTANTS_PATH.read_text(encoding="utf-8"))
    for name, task in TASKS.items():
        if name not in constants:
            constants[name] = measure(task)
            lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in constants.items()]
            CONSTANTS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
            print(name, constants[name]["region"], flush=True)


if __name__ == "__main__":
    main()
