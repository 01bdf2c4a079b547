"""What follows a matrix product, in one pass over memory: norm and SiLU, the GRU's gate, pooling.

Gradients of biases and gains are added to float32 arrays with LANES spare numbers at the end.
"""

from typing import Any

import numpy as np

from agents.dreamer.kernels.constants import NORM_EPSILON
from agents.dreamer.kernels.lanes import LANES, at_least, full, load, maximum, sigmoid, store, total
from distractor_envs.jit import exact_kernel

Array = np.ndarray


@exact_kernel
def _inverse_rms(x: Array, bias: Array) -> Array:
    rows, width = x.shape
    sums = np.empty(rows, np.float32)
    for row in range(rows):
        squares = full(0)
        for j in range(0, width, LANES):
            value = load(x, row * width + j, width - j) + load(bias, j, width - j)
            squares += value * value
        sums[row] = total(squares)
    for row in range(rows):
        sums[row] = np.float32(1) / np.sqrt(sums[row] / np.float32(width) + np.float32(NORM_EPSILON))
    return sums


@exact_kernel
def norm_silu(x: Array, bias: Array, gain: Array, out: Array) -> None:
    rows, width = x.shape
    scales = _inverse_rms(x, bias)
    for row in range(rows):
        for j in range(0, width, LANES):
            at, left = row * width + j, width - j
            y = (load(x, at, left) + load(bias, j, left)) * scales[row] * load(gain, j, left)
            store(out, at, left, y * sigmoid(y))


@exact_kernel
def norm_silu_backward(
    x: Array, bias: Array, gain: Array, d_out: Array, d_x: Array, d_bias: Array, d_gain: Array
) -> None:
    rows, width = x.shape
    scales = _inverse_rms(x, bias)
    # Several rows at a time, so that the processor need not wait for each row's sum.
    tile = 16
    padded = width + LANES
    normed, d_normed = np.empty((tile, padded), np.float32), np.empty((tile, padded), np.float32)
    overlaps = np.empty(tile, np.float32)
    for first in range(0, rows, tile):
        for i in range(min(tile, rows - first)):
            overlap = full(0)
            for j in range(0, width, LANES):
                at, left = (first + i) * width + j, width - j
                unit = (load(x, at, left) + load(bias, j, left)) * scales[first + i]
                y = unit * load(gain, j, left)
                opening = sigmoid(y)
                d_y = load(d_out, at, left) * opening * (1 + y * (1 - opening))
                d_unit = d_y * load(gain, j, left)
                overlap += d_unit * unit
                store(d_gain, j, LANES, load(d_gain, j, LANES) + d_y * unit)
                store(normed, i * padded + j, LANES, unit)
                store(d_normed, i * padded + j, LANES, d_unit)
            overlaps[i] = total(overlap) / np.float32(width)
        for i in range(min(tile, rows - first)):
            for j in range(0, width, LANES):
                unit, d_unit = load(normed, i * padded + j, LANES), load(d_normed, i * padded + j, LANES)
                gradient = (d_unit - unit * overlaps[i]) * scales[first + i]
                store(d_x, (first + i) * width + j, width - j, gradient)
                store(d_bias, j, LANES, load(d_bias, j, LANES) + gradient)


@exact_kernel
def gru_gate(x: Array, bias: Array, h: Array, out: Array) -> None:
    blocks, rows, size = x.shape[0], x.shape[1], x.shape[2] // 3
    for block in range(blocks):
        for row in range(rows):
            for j in range(0, size, LANES):
                at, b, left = (block * rows + row) * 3 * size + j, block * 3 * size + j, size - j
                reset = sigmoid(load(x, at, left) + load(bias, b, left))
                drive = load(x, at + size, left) + load(bias, b + size, left)
                candidate = 2 * sigmoid(2 * reset * drive) - 1
                update = sigmoid(load(x, at + 2 * size, left) + load(bias, b + 2 * size, left) - 1)
                cell = (row * blocks + block) * size + j
                old = load(h, cell, left)
                store(out, cell, left, old + update * (candidate - old))


@exact_kernel
def gru_gate_backward(
    x: Array, bias: Array, h: Array, d_out: Array, d_x: Array, d_bias: Array, d_h: Array
) -> None:
    blocks, rows, size = x.shape[0], x.shape[1], x.shape[2] // 3
    for block in range(blocks):
        for row in range(rows):
            for j in range(0, size, LANES):
                at, b, left = (block * rows + row) * 3 * size + j, block * 3 * size + j, size - j
                reset = sigmoid(load(x, at, left) + load(bias, b, left))
                drive = load(x, at + size, left) + load(bias, b + size, left)
                candidate = 2 * sigmoid(2 * reset * drive) - 1
                update = sigmoid(load(x, at + 2 * size, left) + load(bias, b + 2 * size, left) - 1)
                cell = (row * blocks + block) * size + j
                d_new = load(d_out, cell, left)
                store(d_h, cell, left, d_new * (1 - update))
                d_drive = d_new * update * (1 - candidate * candidate) * reset
                d_reset = d_drive * drive * (1 - reset)
                d_update = d_new * (candidate - load(h, cell, left)) * update * (1 - update)
                for offset, gradient in ((0, d_reset), (size, d_drive), (2 * size, d_update)):
                    store(d_x, at + offset, left, gradient)
                    store(d_bias, b + offset, left, load(d_bias, b + offset, left) + gradient)


@exact_kernel
def _largest_member(x: Array, at: int, left: int) -> Any:
    best = load(x, at, left)
    for member in range(1, x.shape[1]):
        best = maximum(best, load(x, at + member * x.shape[2], left))
    return best


@exact_kernel
def pool(x: Array, out: Array) -> None:
    rows, members, width = x.shape
    for row in range(rows):
        for j in range(0, width, LANES):
            store(out, row * width + j, width - j, _largest_member(x, row * members * width + j, width - j))


@exact_kernel
def pool_backward(x: Array, d_out: Array, d_x: Array) -> None:
    """Ties, which flat parts of an image make common, share the gradient."""
    rows, members, width = x.shape
    for row in range(rows):
        for j in range(0, width, LANES):
            at, left = row * members * width + j, width - j
            best, ties = _largest_member(x, at, left), full(0)
            for member in range(members):
                ties += at_least(load(x, at + member * width, left), best)
            share = load(d_out, row * width + j, left) / ties
            for member in range(members):
                is_best = at_least(load(x, at + member * width, left), best)
                store(d_x, at + member * width, left, share * is_best)
