"""Any observation or action as a flat float32 vector, and the networks that suit those vectors."""

import itertools
import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import (
    is_image_space,
    is_image_space_channels_first,
    preprocess_obs,
)
from torch import Tensor, nn
from torch.nn import functional

HIDDEN = 64
_CONVOLUTIONS = ((16, 4), (32, 2), (32, 2))  # Channels, and the side of the patches that they tile.


def mlp(inputs: int, *widths: int) -> nn.Sequential:
    """Linear layers of the given widths, with ReLU between them."""
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise((inputs, *widths)):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def _flatten(values: np.ndarray, space: spaces.Space) -> Tensor:
    """[..., *space.shape] to [..., size]: categories one-hot, and images scaled to [0, 1]."""
    shape = space.shape or ()
    leading = values.shape[: values.ndim - len(shape)]
    batch = torch.from_numpy(values).reshape(math.prod(leading), *shape)
    return preprocess_obs(batch, space).reshape(*leading, -1)  # type: ignore[union-attr]


class ObservationEncoding:
    """Observations as vectors of `size` numbers; the parts of a Dict follow each other."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        self._parts = list(space.values()) if isinstance(space, spaces.Dict) else [space]
        self.size = spaces.flatdim(space)

    def encode(self, obs: Any) -> Tensor:
        if isinstance(self.space, spaces.Dict):
            return torch.cat([_flatten(obs[key], part) for key, part in self.space.items()], dim=-1)
        return _flatten(obs, self.space)

    def encoder(self, features: int) -> nn.Module:
        """A new network from [..., size] to [..., features], convolutional over any images."""
        if not any(map(is_image_space, self._parts)):
            return mlp(self.size, HIDDEN, HIDDEN, features)
        front = _ImageFront(self._parts)
        return nn.Sequential(front, mlp(front(torch.zeros(1, self.size)).shape[1], HIDDEN, features))


class _ImageFront(nn.Module):
    def __init__(self, parts: list[spaces.Space]) -> None:
        super().__init__()
        self._sizes = [spaces.flatdim(part) for part in parts]
        self.branches = nn.ModuleList(
            _convolutions(part) if is_image_space(part) else nn.Identity() for part in parts
        )

    def forward(self, obs: Tensor) -> Tensor:
        parts = obs.flatten(end_dim=-2).split(self._sizes, dim=1)
        joined = torch.cat([branch(part) for branch, part in zip(self.branches, parts, strict=True)], dim=1)
        return joined.unflatten(0, obs.shape[:-1])


def _convolutions(space: Any) -> nn.Sequential:
    assert is_image_space_channels_first(space)  # SB3 transposes the others.
    channels, side = space.shape[0], min(space.shape[1:])
    layers: list[nn.Module] = [nn.Unflatten(1, space.shape)]
    for width, patch in _CONVOLUTIONS:
        if side >= patch:
            layers += [nn.Conv2d(channels, width, patch, stride=patch), nn.ReLU()]
            channels, side = width, side // patch
    return nn.Sequential(*layers, nn.Flatten())


class ActionEncoding:
    """Actions as vectors of `size` numbers: continuous ones scaled to [-1, 1], discrete ones one-hot."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        self.size = spaces.flatdim(space)

    def encode(self, actions: np.ndarray) -> Tensor:
        if isinstance(self.space, spaces.Box):
            low, high = self.space.low, self.space.high
            actions = (2 * actions - (low + high)) / np.where(high > low, high - low, 1)
        return _flatten(actions, self.space)

    def loss(self, predicted: Tensor, actions: Tensor) -> Tensor:
        """The mean loss on encoded actions [batch, size]: squared error, or cross-entropy on logits."""
        if isinstance(self.space, spaces.Box):
            return functional.mse_loss(predicted, actions)
        if isinstance(self.space, spaces.MultiBinary):
            return functional.binary_cross_entropy_with_logits(predicted, actions)
        sizes = self.space.nvec.tolist() if isinstance(self.space, spaces.MultiDiscrete) else [self.size]
        heads = zip(predicted.split(sizes, dim=1), actions.split(sizes, dim=1), strict=True)
        return torch.stack([functional.cross_entropy(logits, chosen) for logits, chosen in heads]).mean()
