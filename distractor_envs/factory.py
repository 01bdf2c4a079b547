"""The entry points behind the registered IDs. Simulators are imported only here, on demand."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from distractor_envs.catalogue import BATCHED_TASKS, TASKS, Task
from distractor_envs.checks import check_choice, check_integer
from distractor_envs.options import OPTION_NAMES
from distractor_envs.wrapper import AddNoise

MAX_ENVS = 65_536
_HOW_TO_INSTALL = {
    "box2d": 'pip install ".[box2d]", with SWIG and a C++ compiler installed',
    "dmc": 'pip install ".[dmc]" && pip install --no-deps dm-control, on Python 3.14',
    "crafter": 'pip install ".[crafter]"',
}


class NoisyTask(AddNoise):
    """A task of the catalogue with its noise."""

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        # The ID's own kwargs rebuild the noise. Listed as a wrapper too, it would make
        # gym.make(spec, noise_dims=...) and gym.make_vec(spec) fail.
        return self.env.spec


def make_env(task: str, **kwargs: Any) -> NoisyTask:
    """Wrap the raw task. Keywords other than the noise options go to the task's constructor."""
    options = {name: kwargs.pop(name) for name in OPTION_NAMES if name in kwargs}
    return add_noise(TASKS[task], make_raw_env(TASKS[task], **kwargs), **options)


def add_noise(task: Task, raw_env: gym.Env, **options: Any) -> NoisyTask:
    if options.get("noise_trigger") == "region" and options.get("noise_region") is None:
        options["noise_region"] = task.constants["region"]
    return NoisyTask(raw_env, task_mean=task.constants["mean"], task_std=task.constants["std"], **options)


def make_windowless_env(task: str, **kwargs: Any) -> NoisyTask:
    """`make_env` for simulators with no window, to which gym.make adds one for render_mode="human"."""
    return make_env(task, **kwargs)


make_env.metadata = {"render_modes": ["human", "rgb_array"]}  # type: ignore[attr-defined]
make_windowless_env.metadata = {"render_modes": ["rgb_array"]}  # type: ignore[attr-defined]


def make_vector_env(
    num_envs: int,
    task: str,
    max_episode_steps: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **kwargs: Any,
) -> VectorEnv:
    """One batch where the task has a batched simulator and only noise options are set; else a loop."""
    num_envs = check_integer("num_envs", num_envs, 1, MAX_ENVS)
    if not isinstance(autoreset_mode, AutoresetMode):
        autoreset_mode = AutoresetMode(
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        )
    if max_episode_steps is None:
        max_episode_steps = TASKS[task].max_episode_steps
    if task in BATCHED_TASKS and all(name in OPTION_NAMES for name in kwargs):
        from distractor_envs.batched import make_batched_env

        return make_batched_env(
            TASKS[task], make_env(task, **kwargs), num_envs, max_episode_steps, autoreset_mode
        )
    make_one = functools.partial(gym.make, f"Noisy-{task}", max_episode_steps, **kwargs)
    return SyncVectorEnv([make_one] * num_envs, autoreset_mode=autoreset_mode)


def make_raw_env(task: Task, **kwargs: Any) -> gym.Env:
    """The task with no noise and no time limit."""
    try:
        constructor = _constructor(task)
    except (ModuleNotFoundError, gym.error.DependencyNotInstalled) as error:
        raise gym.error.DependencyNotInstalled(
            f"{task.name} needs the {task.family} extra. In the checkout: {_HOW_TO_INSTALL[task.family]}"
        ) from error
    allowed = [*OPTION_NAMES, *inspect.signature(constructor).parameters]
    for name in kwargs:
        check_choice("option", name, allowed)
    return constructor(**kwargs)


def _constructor(task: Task) -> Callable[..., gym.Env]:
    if task.family == "dmc":
        from distractor_envs.dmc import ControlSuiteEnv

        domain, name, _ = task.name.split("-")
        return functools.partial(ControlSuiteEnv, domain, name)
    if task.family == "crafter":
        from distractor_envs.crafter import CrafterEnv

        return CrafterEnv
    spec = gym.spec(task.name)
    if task.family == "box2d":
        with warnings.catch_warnings():
            # Raised as errors (python -W error), these warnings crash the interpreter.
            warnings.filterwarnings("ignore", "builtin type", DeprecationWarning)
            from distractor_envs.box2d import ADAPTERS

        return functools.partial(ADAPTERS[str(spec.entry_point).rpartition(":")[2]], **spec.kwargs)
    return functools.partial(load_env_creator(str(spec.entry_point)), **spec.kwargs)  # type: ignore[return-value]
