"""Where the noise goes in an observation: after a vector, or beside an image."""

import functools
from typing import Any

import numpy as np
from gymnasium import spaces

from distractor_envs.options import NoiseOptions
from distractor_envs.streams import NoiseStream

MAX_MIXED_DIMS = 2048
_CHANNEL_COUNTS = (1, 3, 4)
_ROTATION_SEED = 0


def is_image(space: spaces.Space) -> bool:
    return (
        isinstance(space, spaces.Box)
        and space.dtype == np.uint8
        and len(space.shape) == 3
        and (space.shape[0] in _CHANNEL_COUNTS or space.shape[2] in _CHANNEL_COUNTS)
    )


def has_image(space: spaces.Space) -> bool:
    return any(map(is_image, space.values())) if isinstance(space, spaces.Dict) else is_image(space)


class VectorLayout:
    """A flat float32 vector: the task's observation, then the noise, the two rotated together if mixed."""

    def __init__(self, task_space: spaces.Space, options: NoiseOptions, mean: Any, std: Any) -> None:
        if options.noise_pixels:
            raise ValueError(
                "noise_pixels needs image observations; this task has vectors, so use noise_dims."
            )
        flat = spaces.flatten_space(task_space) if task_space.is_np_flattenable else None
        if not isinstance(flat, spaces.Box):
            raise ValueError(f"noise needs observations of a fixed size, not {task_space}.")
        self._task_space = task_space
        self.is_flat = isinstance(task_space, spaces.Box) and len(task_space.shape) == 1
        self.task_size = flat.shape[0]
        unbounded = np.full(options.noise_dims, np.inf, np.float32)
        low = np.concatenate([flat.low, -unbounded], dtype=np.float32)
        high = np.concatenate([flat.high, unbounded], dtype=np.float32)
        self._rotation = None
        if options.noise_mix and options.noise_dims:
            if len(low) > MAX_MIXED_DIMS:
                raise ValueError(
                    f"noise_mix rotates at most {MAX_MIXED_DIMS:,} dimensions, not {len(low):,}."
                )
            self._rotation = _rotation(len(low))
            self._mean = np.concatenate([np.broadcast_to(mean, self.task_size), np.zeros(options.noise_dims)])
            self._std = np.concatenate([np.broadcast_to(std, self.task_size), np.ones(options.noise_dims)])
            if not (np.isfinite([self._mean, self._std]).all() and (self._std > 0).all()):
                raise ValueError("task_mean must be finite, and task_std finite and positive.")
            low[:], high[:] = -np.inf, np.inf
        self.space: spaces.Space = spaces.Box(low, high, dtype=np.float32)

    def flatten(self, task_obs: Any) -> np.ndarray:
        return np.asarray(spaces.flatten(self._task_space, task_obs), np.float32)

    def join(self, task_obs: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """A new array from flat task observations and noise, with or without a batch axis."""
        joined = np.concatenate((task_obs, noise), axis=-1, dtype=np.float32)
        if self._rotation is None:
            return joined
        return (((joined - self._mean) / self._std) @ self._rotation).astype(np.float32)

    def unmix(self, obs: np.ndarray) -> np.ndarray:
        if self._rotation is None:
            return obs
        return ((obs @ self._rotation.T) * self._std + self._mean).astype(np.float32)


class ImageLayout:
    """Images stay bytes. The panel of static widens one, and noise dimensions go under the key "noise"."""

    def __init__(self, task_space: spaces.Space, options: NoiseOptions) -> None:
        if options.noise_mix:
            raise ValueError("noise_mix needs vector observations; this task has images.")
        self._options = options
        self._task_is_dict = isinstance(task_space, spaces.Dict)
        parts: dict[str, Any] = (
            dict(task_space) if isinstance(task_space, spaces.Dict) else {"image": task_space}
        )
        self.task_size = spaces.flatdim(task_space)
        if options.noise_pixels:
            image_keys = [key for key, part in parts.items() if is_image(part)]
            if len(image_keys) > 1:
                raise ValueError(f"noise_pixels needs exactly one image, but there are {image_keys}.")
            self._image_key = image_keys[0]
            shape = list(parts[self._image_key].shape)
            self._width_axis = 1 if shape[2] in _CHANNEL_COUNTS else 2
            width, shape[self._width_axis] = shape[self._width_axis], options.noise_pixels
            self._panel_shape = tuple(shape)
            shape[self._width_axis] += width
            parts[self._image_key] = spaces.Box(0, 255, shape, np.uint8)
        if options.noise_dims:
            if "noise" in parts:
                raise ValueError(
                    "the observations already have the key 'noise'; pass noise_dims=0 or rename it."
                )
            parts["noise"] = spaces.Box(-np.inf, np.inf, (options.noise_dims,), np.float32)
        self._is_dict = self._task_is_dict or options.noise_dims > 0
        self.space: spaces.Space = spaces.Dict(parts) if self._is_dict else parts["image"]

    def join(self, task_obs: Any, noise: np.ndarray, stream: NoiseStream, noise_on: bool) -> Any:
        parts = dict(task_obs) if self._task_is_dict else {"image": task_obs}
        if self._options.noise_pixels:
            panel = stream.static(self._panel_shape) * np.uint8(noise_on)
            parts[self._image_key] = np.concatenate((parts[self._image_key], panel), axis=self._width_axis)
        if self._options.noise_dims:
            parts["noise"] = noise.copy()
        return parts if self._is_dict else parts["image"]


@functools.lru_cache(maxsize=4)
def _rotation(size: int) -> np.ndarray:
    # NumPy promises that RandomState's stream never changes.
    orthogonal, triangular = np.linalg.qr(np.random.RandomState(_ROTATION_SEED).standard_normal((size, size)))
    return orthogonal * np.sign(np.diag(triangular))
