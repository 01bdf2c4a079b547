"""Between an env's spaces and the arrays that the networks and replay use."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agents.dreamer.images import SHRINK

_CHANNEL_COUNTS = (1, 3, 4)
# dm_control writes "no limit" as ±1e10.
_LARGEST_REAL_BOUND = 1e6


class Observations:
    """Gathers an observation into "vector" (float32) and "image" (bytes, channels last), where it has them.

    Images are stacked along their channels, and padded with black to a multiple of 16 pixels a side.
    """

    def __init__(self, space: Space) -> None:
        parts: dict[Any, Any] = dict(space.items()) if isinstance(space, spaces.Dict) else {None: space}
        self._images = {key: part for key, part in parts.items() if _is_image(part)}
        self._vectors = {key: part for key, part in parts.items() if key not in self._images}
        for part in self._vectors.values():
            if not isinstance(part, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
                raise ValueError(
                    f"Dreamer cannot observe {part}; use Box, Discrete, MultiDiscrete, MultiBinary "
                    "or one Dict of those."
                )
        self.shapes: dict[str, tuple[int, ...]] = {}
        if self._vectors:
            self.shapes["vector"] = (sum(map(spaces.flatdim, self._vectors.values())),)
        if self._images:
            shapes = [_channels_last(part.low[None]).shape[1:] for part in self._images.values()]
            if len({shape[:2] for shape in shapes}) > 1:
                raise ValueError(f"Dreamer needs all images at one size, not {shapes}.")
            height, width = (-(-side // SHRINK) * SHRINK for side in shapes[0][:2])
            self.shapes["image"] = (height, width, sum(shape[2] for shape in shapes))
        if not self.shapes:
            raise ValueError("Dreamer needs something to observe, but the observation space is empty.")

    def gather(self, batch: Any) -> dict[str, np.ndarray]:
        """From a batch of observations, as a vector env gives it. The arrays are new."""
        parts = batch if isinstance(batch, dict) else {None: batch}
        gathered = {}
        if self._vectors:
            columns = [_flatten(space, np.asarray(parts[key])) for key, space in self._vectors.items()]
            gathered["vector"] = np.concatenate(columns, 1, dtype=np.float32)
            if not np.isfinite(gathered["vector"]).all():
                raise FloatingPointError("an observation is not finite, so Dreamer cannot act on it.")
        if self._images:
            images = np.concatenate([_channels_last(np.asarray(parts[key])) for key in self._images], 3)
            gathered["image"] = np.zeros((len(images), *self.shapes["image"]), np.uint8)
            gathered["image"][:, : images.shape[1], : images.shape[2]] = images
        return gathered


def _is_image(space: Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3


def _channels_last(images: np.ndarray) -> np.ndarray:
    # SB3 moves channels to the front. Like it, take the shortest axis for them, but prefer a usual count.
    first, last = images.shape[1], images.shape[3]
    return images.transpose(0, 2, 3, 1) if last not in _CHANNEL_COUNTS and first < last else images


def _flatten(space: Space, batch: np.ndarray) -> np.ndarray:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return np.stack([spaces.flatten(space, one) for one in batch])  # type: ignore[misc]
    return batch.reshape(len(batch), -1)


class Actions:
    """The networks act in [-1, 1], or one-hot."""

    def __init__(self, space: Space) -> None:
        is_continuous = isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)
        if not is_continuous and not isinstance(space, spaces.Discrete):
            raise ValueError(f"Dreamer needs Discrete actions or a Box of floats, not {space}.")
        self._space = space
        self.discrete = not is_continuous
        self.size = spaces.flatdim(space)
        if isinstance(space, spaces.Box):
            is_bounded = np.maximum(abs(space.low), abs(space.high)) <= _LARGEST_REAL_BOUND
            low, high = np.where(is_bounded, space.low, -1), np.where(is_bounded, space.high, 1)
            self._centre, self._radius = (high + low) / 2, (high - low) / 2

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        space: Any = self._space
        if self.discrete:
            return (actions.argmax(1) + space.start).astype(space.dtype)
        scaled = self._centre + self._radius * actions.reshape(-1, *space.shape).clip(-1, 1)
        return scaled.clip(space.low, space.high).astype(space.dtype)
