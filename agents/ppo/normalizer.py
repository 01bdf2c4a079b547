"""Running normalisation of observations and rewards, as SB3's VecNormalize does it."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy import ndarray

from distractor_envs.jit import exact_kernel

MEAN, VARIANCE, COUNT = range(3)
_CLIP = 10.0
_EPSILON = 1e-8
_PRIOR_COUNT = 1e-4


def _new_moments(size: int) -> ndarray:
    return np.repeat([[0.0], [1.0], [_PRIOR_COUNT]], size, axis=1)


@exact_kernel
def _absorb(moments: ndarray, batch: ndarray) -> None:
    """Merge batch [rows, size] into moments [3, size] (Chan et al.'s parallel variance)."""
    rows = len(batch)
    for i in range(batch.shape[1]):
        mean = squares = 0.0
        for row in range(rows):
            mean += batch[row, i]
        mean /= rows
        for row in range(rows):
            squares += (batch[row, i] - mean) ** 2
        before, gap = moments[COUNT, i], mean - moments[MEAN, i]
        share = 1 / (before + rows)
        moments[MEAN, i] += gap * rows * share
        moments[VARIANCE, i] = (
            moments[VARIANCE, i] * before + squares + gap * gap * before * rows * share
        ) * share
        moments[COUNT, i] = before + rows


@exact_kernel
def _clipped(value: float) -> float:
    return -_CLIP if value < -_CLIP else _CLIP if value > _CLIP else value


@exact_kernel
def _standardize(moments: ndarray, batch: ndarray, learn: bool, out: ndarray) -> None:
    for value in batch.flat:
        if not math.isfinite(value):  # One NaN would poison the moments for good.
            raise FloatingPointError("an observation is not finite.")
    if learn:
        _absorb(moments, batch)
    for i in range(batch.shape[1]):
        scale = 1 / math.sqrt(moments[VARIANCE, i] + _EPSILON)
        for row in range(len(batch)):
            out[row, i] = _clipped((batch[row, i] - moments[MEAN, i]) * scale)


@exact_kernel
def _scale_rewards(
    moments: ndarray, returns: ndarray, gamma: float, rewards: ndarray, dones: ndarray, out: ndarray
) -> None:
    for step in range(len(rewards)):
        for env in range(len(returns)):
            returns[env, 0] = returns[env, 0] * gamma + rewards[step, env]
        _absorb(moments, returns)
        scale = 1 / math.sqrt(moments[VARIANCE, 0] + _EPSILON)
        for env in range(len(returns)):
            out[step, env] = _clipped(rewards[step, env] * scale)
            if dones[step, env]:
                returns[env, 0] = 0


class ObservationNormalizer:
    """Standardises the floating-point parts of observations; images and categories pass unchanged.

    `running` follows every training step. `settled` is its copy as of the last update, for acting
    outside training. Both map a Dict's keys, or "" for a lone Box, to moments.
    """

    def __init__(self, space: spaces.Space, enabled: bool) -> None:
        parts = space.items() if isinstance(space, spaces.Dict) else [("", space)]
        self.running = {
            key: _new_moments(spaces.flatdim(part))
            for key, part in parts
            if enabled and isinstance(part, spaces.Box) and np.issubdtype(part.dtype, np.floating)
        }
        self.settle()

    def settle(self) -> None:
        self.settled = {key: moments.copy() for key, moments in self.running.items()}

    def observe(self, obs: Any, learn: bool = True) -> Any:
        """A normalised copy of a training observation, or of a batch of them."""
        return _normalize(self.running, obs, learn)

    def apply(self, obs: Any) -> Any:
        return _normalize(self.settled, obs, False)


def _normalize(moments: dict[str, ndarray], obs: Any, learn: bool) -> Any:
    if isinstance(obs, dict):
        return {key: _normalize_part(moments.get(key), part, learn) for key, part in obs.items()}
    return _normalize_part(moments.get(""), obs, learn)


def _normalize_part(moments: ndarray | None, part: Any, learn: bool) -> ndarray:
    if moments is None:
        return np.array(part)
    part, size = np.asarray(part), moments.shape[1]
    out = np.empty(part.shape, np.float32)
    if part.ndim == 2 and part.shape[1] == size:
        _standardize(moments, part, learn, out)
    elif part.size % size == 0:
        _standardize(moments, part.reshape(-1, size), learn, out.reshape(-1, size))
    else:
        raise ValueError(f"expected observations of {size} numbers each, not an array of shape {part.shape}.")
    return out


class RewardNormalizer:
    """Divides rewards by the running standard deviation of the discounted return."""

    def __init__(self, envs: int, enabled: bool) -> None:
        self.moments = _new_moments(1)
        self.returns = np.zeros((envs, 1))
        self._enabled = enabled

    def scale(self, rewards: ndarray, dones: ndarray, gamma: float) -> ndarray:
        """A scaled copy of a rollout's rewards [steps, envs]."""
        out = rewards.copy()
        if self._enabled:
            _scale_rewards(self.moments, self.returns, float(gamma), rewards, dones, out)
        return out
