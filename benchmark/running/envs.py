"""A protocol's vector envs, and the checks on all that passes through them."""

import functools
import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from benchmark.keys import Protocol
from distractor_envs.jit import exact_kernel


def make_envs(protocol: Protocol, count: int, mode: AutoresetMode, batched: bool = True) -> VectorEnv:
    if batched and protocol.action_repeat == 1:
        return gym.make_vec(protocol.env, count, autoreset_mode=mode, **protocol.options)
    repeat = functools.partial(gym.wrappers.RepeatAction, num_repeats=protocol.action_repeat)
    wrappers = [repeat] if protocol.action_repeat > 1 else []
    return gym.make_vec(protocol.env, count, "sync", {"autoreset_mode": mode}, wrappers, **protocol.options)


@exact_kernel
def all_finite(values: np.ndarray) -> bool:
    for value in values.flat:  # noqa: SIM110
        if not math.isfinite(value):
            return False
    return True


def checked_actions(actions: Any, shape: tuple[int, ...] | None) -> np.ndarray:
    """Some tasks turn a NaN action into a plausible score, so none may reach them."""
    actions = np.asarray(actions)
    if actions.shape != shape:
        raise ValueError(
            f"the actions have shape {actions.shape}, but a batch for these envs has shape {shape}."
        )
    if actions.dtype.kind not in "fiu" or (actions.dtype.kind == "f" and actions.itemsize < 4):
        raise ValueError(f"the actions have dtype {actions.dtype}; use float32, float64 or integers.")
    if not all_finite(actions):
        raise FloatingPointError("an action is not finite.")
    return actions


def check_observations(obs: Any) -> None:
    for part in obs.values() if isinstance(obs, dict) else (obs,):
        if part.dtype.kind == "f" and not all_finite(part):
            raise FloatingPointError("an observation is not finite.")
