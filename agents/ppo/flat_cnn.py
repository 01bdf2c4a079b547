"""SB3's NatureCNN in the form that the kernels take, and the test of whether a policy has one."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor, NatureCNN
from torch import nn

from agents.ppo.kernels import cnn, mlp
from agents.ppo.kernels.tiles import INDEXED_COLUMNS, LANES

_LAYERS = [nn.Conv2d, nn.ReLU] * 3 + [nn.Flatten, nn.Linear, nn.ReLU]


class Features(NamedTuple):
    """What a policy's extractor makes of an observation. A lone image has the key None."""

    network: NatureCNN
    image: str | None
    columns: dict[Any, slice]
    """Where each part lies among the features."""


def image_features(policy: ActorCriticPolicy) -> Features | None:
    """None unless the extractor is one NatureCNN as SB3 builds it, beside any flattened Boxes."""
    extractor: Any = policy.features_extractor
    space: Any = policy.observation_space
    if type(extractor) is CombinedExtractor:
        parts: dict[Any, Any] = {key: (space[key], part) for key, part in extractor.extractors.items()}
    else:
        parts = {None: (space, extractor)}
    found, columns, start = [], {}, 0
    for key, (part, module) in parts.items():
        if type(module) is NatureCNN and is_image_space(part) and _is_as_built(module):
            found.append((module, key))
            size = module.features_dim
        elif type(module) is nn.Flatten and isinstance(part, spaces.Box) and not is_image_space(part):
            size = spaces.flatdim(part)
        else:
            return None
        columns[key], start = slice(start, start + size), start + size
    is_shared = policy.pi_features_extractor is policy.vf_features_extractor is extractor
    return Features(*found[0], columns) if len(found) == 1 and is_shared and policy.normalize_images else None


def _is_as_built(network: NatureCNN) -> bool:
    layers: list[Any] = [*network.cnn, *network.linear]
    if [type(layer) for layer in layers] != _LAYERS:
        return False
    return all(
        (layer.padding, layer.dilation, layer.groups) == ((0, 0), (1, 1), 1)
        and layer.out_channels % INDEXED_COLUMNS == 0
        for layer in layers[:6:2]
    )


class FlatConvolutions:
    """The records and tables that `kernels.cnn` needs, with room for `samples` images at a time."""

    def __init__(self, network: NatureCNN, offsets: dict[nn.Parameter, int], samples: int) -> None:
        layers: list[Any] = list(network.cnn)[:6:2]
        shape: Any = network._observation_space.shape
        self._size = 0
        source, source_gradient, input_size = self._reserve(samples * math.prod(shape)), -1, math.prod(shape)
        strides = np.array([shape[2], 1, shape[1] * shape[2]])  # Of a row, a column and a channel.
        records, tables = [], []
        for layer, grid in zip(layers, _used_grids(layers, shape[1:]), strict=True):
            outputs, inputs, *side = layer.weight.shape
            taps, output_size = inputs * math.prod(side), math.prod(grid) * outputs
            corners = _offsets((cnn.GROUP, *grid), (input_size, *strides[:2] * layer.stride))
            order = _offsets((*side, inputs), (side[1], 1, math.prod(side)))
            rows = outputs * np.arange(max(taps, len(corners)))
            tables.append((corners, _offsets((*side, inputs), strides), rows, order))
            output, output_gradient = (
                self._reserve(samples * output_size),
                self._reserve(cnn.GROUP * output_size),
            )
            sizes = taps, side[1] * inputs, outputs, math.prod(grid), input_size
            places = (
                offsets[layer.weight],
                offsets[layer.bias],
                source,
                output,
                source_gradient,
                output_gradient,
            )
            copies = (self._reserve((taps + INDEXED_COLUMNS) * outputs) for _ in range(3))
            records.append((*sizes, *places, *copies))
            source, source_gradient, input_size = output, output_gradient, output_size
            strides = np.array([grid[1] * outputs, outputs, 1])
        self.records = np.array(records, cnn.CONVOLUTION)
        self.tables = np.zeros((len(layers), 4, max(len(four[cnn.ROWS]) for four in tables)), np.int64)
        for padded, four in zip(self.tables, tables, strict=True):
            for row, table in zip(padded, four, strict=True):
                row[: len(table)] = table
        self.values = mlp.aligned_zeros(self._size)

    def _reserve(self, size: int) -> int:
        start = self._size
        self._size += LANES * math.ceil(size / LANES)
        return start


def _used_grids(layers: list[Any], sides: tuple[int, int]) -> list[list[int]]:
    """Each layer's rows and columns of outputs, less those at the edge that no later patch covers."""
    grid = np.array(sides)
    for layer in layers:
        grid = (grid - layer.kernel_size) // layer.stride + 1
    grids = []
    for layer in reversed(layers):
        grids.append(grid.tolist())
        grid = (grid - 1) * layer.stride + layer.kernel_size
    return grids[::-1]


def _offsets(shape: Any, strides: Any) -> np.ndarray:
    return np.dot(strides, np.indices(shape).reshape(len(shape), -1))
