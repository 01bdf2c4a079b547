"""Every task as data, and the registration of its two IDs."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym

CONSTANTS_PATH = Path(__file__).with_name("constants.json")

_GYMNASIUM_TASKS = {
    "classic": "Acrobot-v1 CartPole-v1 MountainCar-v0 MountainCarContinuous-v0 Pendulum-v1",
    "box2d": "BipedalWalker-v3 BipedalWalkerHardcore-v3 CarRacing-v3 LunarLander-v3 LunarLanderContinuous-v3",
}
# All of the suite but lqr, which has no time limit, bounds of ±1e10 and a model drawn at construction.
_DMC_TASKS = {
    "acrobot": "swingup swingup_sparse",
    "ball_in_cup": "catch",
    "cartpole": "balance balance_sparse swingup swingup_sparse three_poles two_poles",
    "cheetah": "run",
    "dog": "fetch run stand trot walk",
    "finger": "spin turn_easy turn_hard",
    "fish": "swim upright",
    "hopper": "hop stand",
    "humanoid": "run run_pure_state stand walk",
    "humanoid_CMU": "run stand walk",
    "manipulator": "bring_ball bring_peg insert_ball insert_peg",
    "pendulum": "swingup",
    "point_mass": "easy hard",
    "quadruped": "escape fetch run walk",
    "reacher": "easy hard",
    "stacker": "stack_2 stack_4",
    "swimmer": "swimmer15 swimmer6",
    "walker": "run stand walk",
}
_DMC_EPISODE_STEPS = 1000
_CRAFTER_EPISODE_STEPS = 10_000

IMAGE_TASKS = ("CarRacing-v3", "Crafter-v1")
BATCHED_TASKS = frozenset(
    {
        "BipedalWalker-v3",
        "BipedalWalkerHardcore-v3",
        "CartPole-v1",
        "LunarLander-v3",
        "LunarLanderContinuous-v3",
        "MountainCar-v0",
        "MountainCarContinuous-v0",
        "Pendulum-v1",
        "ball_in_cup-catch-v0",
        "hopper-hop-v0",
        "hopper-stand-v0",
        "manipulator-bring_ball-v0",
        "point_mass-easy-v0",
        "point_mass-hard-v0",
        "reacher-easy-v0",
        "reacher-hard-v0",
        "walker-run-v0",
        "walker-stand-v0",
        "walker-walk-v0",
    }
)


@dataclass(frozen=True)
class Task:
    """A task before noise. `family` is "classic", or the extra that installs its simulator."""

    name: str
    family: str
    max_episode_steps: int | None
    reward_threshold: float | None = None

    @property
    def constants(self) -> dict[str, Any]:
        """The default "region", and "mean" and "std" for mixing. `calibrate.py` measures them."""
        return _all_constants()[self.name]


def _declare_tasks() -> dict[str, Task]:
    tasks = [
        Task(name, family, gym.spec(name).max_episode_steps, gym.spec(name).reward_threshold)
        for family, names in _GYMNASIUM_TASKS.items()
        for name in names.split()
    ]
    tasks += [
        Task(f"{domain}-{name}-v0", "dmc", _DMC_EPISODE_STEPS)
        for domain, names in _DMC_TASKS.items()
        for name in names.split()
    ]
    tasks.append(Task("Crafter-v1", "crafter", _CRAFTER_EPISODE_STEPS))
    return {task.name: task for task in tasks}


TASKS = _declare_tasks()
_ID_PREFIXES: dict[str, dict[str, Any]] = {"Noisy": {}, "NoisyTV": {"noise_trigger": "action"}}
ENV_IDS = tuple(f"{prefix}-{name}" for name in TASKS for prefix in _ID_PREFIXES)


def register_all() -> None:
    for task in TASKS.values():
        factory = "make_env" if task.family in _GYMNASIUM_TASKS else "make_windowless_env"
        for prefix, options in _ID_PREFIXES.items():
            gym.register(
                f"{prefix}-{task.name}",
                entry_point=f"distractor_envs.factory:{factory}",
                vector_entry_point="distractor_envs.factory:make_vector_env",
                max_episode_steps=task.max_episode_steps,
                reward_threshold=task.reward_threshold,
                kwargs={"task": task.name, **options},
            )


@functools.cache
def _all_constants() -> dict[str, dict[str, Any]]:
    return json.loads(CONSTANTS_PATH.read_text(encoding="utf-8"))
