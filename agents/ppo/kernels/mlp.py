"""Forward and backward passes of dense layers over one flat float32 vector of weights.

`work` is float32 [rows, width], a sample in each column, and its width is a multiple of LANES.
Row ZEROS holds zeros, row ONES ones, and the observation starts at row INPUT. Each layer has rows of
its own for its output and for the loss's gradient with respect to that output.
"""

import numpy as np
from numpy import float32, ndarray

from agents.ppo.kernels.tiles import (
    DOT_SIDE,
    LANES,
    NARROW_ROWS,
    WIDE_ROWS,
    WIDE_VECTORS,
    dot_tile,
    narrow_tile,
    wide_tile,
)
from distractor_envs.jit import fast_kernel

FULL_WIDTH = 64  # More columns would push a layer's values out of the first-level cache.
ZEROS, ONES, INPUT = 0, 1, 2
LINEAR, TANH, RELU = 0, 1, 2

# `weight` and `bias` are offsets in the weights, and the rest of the positions are rows of `work`.
# A first layer has an `input_gradient` of -1.
LAYER = np.dtype(
    [
        (field, np.int64)
        for field in (
            "inputs outputs weight bias activation input output input_gradient output_gradient".split()  # noqa: SIM905
        )
    ]
)


def aligned_zeros(*shape: int) -> ndarray:
    """Float32 zeros that start on a cache line; a vector that straddles two loads at half the speed."""
    size = int(np.prod(shape))
    spare = np.zeros(size + LANES, float32)
    start = -spare.ctypes.data % (LANES * spare.itemsize) // spare.itemsize
    return spare[start : start + size].reshape(shape)


@fast_kernel
def tanh(x: float32) -> float32:
    """A minimax rational fit on [-9, 9], right to a few float32 roundings. Unlike libm's, it vectorises."""
    x = float32(9) if x > float32(9) else x
    x = float32(-9) if x < float32(-9) else x
    s = x * x
    top = ((float32(1.34198233e-08) * s + float32(2.06612641e-05)) * s + float32(0.00349899619)) * s
    bottom = ((float32(7.8047301e-07) * s + float32(0.000329103855)) * s + float32(0.0258902068)) * s
    return (
        x
        * ((top + float32(0.133839804)) * s + float32(1))
        / ((bottom + float32(0.467173019)) * s + float32(1))
    )


@fast_kernel
def _multiply(
    weights: ndarray, start: int, row_stride: int, depth_stride: int, rows: int, depth: int,
    bias: ndarray, bias_start: int, bias_stride: int,
    work: ndarray, source_row: int, target_row: int,
) -> None:  # fmt: skip
    width = work.shape[1]
    wide = width % (WIDE_VECTORS * LANES) == 0
    for row in range(0, rows, WIDE_ROWS if wide else NARROW_ROWS):
        a, offset = start + row * row_stride, bias_start + row * bias_stride
        for column in range(0, width, WIDE_VECTORS * LANES if wide else LANES):
            b, c = source_row * width + column, (target_row + row) * width + column
            if wide:
                wide_tile(
                    weights,
                    a,
                    row_stride,
                    depth_stride,
                    rows - row,
                    depth,
                    bias,
                    offset,
                    bias_stride,
                    work,
                    b,
                    c,
                    width,
                )
            else:
                narrow_tile(
                    weights,
                    a,
                    row_stride,
                    depth_stride,
                    rows - row,
                    depth,
                    bias,
                    offset,
                    bias_stride,
                    work,
                    b,
                    c,
                    width,
                )


@fast_kernel
def _add_products(
    work: ndarray, left: int, rows: int, right: int, columns: int, target: ndarray, start: int
) -> None:
    """Add work[left:][:rows] @ work[right:][:columns].T to the matrix at target[start:]."""
    width = work.shape[1]
    if width == FULL_WIDTH:  # With a constant width the tile's loop unrolls.
        _add_tiles(work, left, rows, right, columns, target, start, FULL_WIDTH)
    else:
        _add_tiles(work, left, rows, right, columns, target, start, width)


@fast_kernel
def _add_tiles(
    work: ndarray, left: int, rows: int, right: int, columns: int, target: ndarray, start: int, width: int
) -> None:
    for row in range(0, rows, DOT_SIDE):
        for column in range(0, columns, DOT_SIDE):
            a, b, c = (left + row) * width, (right + column) * width, start + row * columns + column
            dot_tile(work, a, rows - row, b, columns - column, width, target, c, columns)


@fast_kernel
def _rows(work: ndarray, first: int, count: int) -> ndarray:
    return work.reshape(-1)[first * work.shape[1] : (first + count) * work.shape[1]]


@fast_kernel
def load_column(work: ndarray, column: int, obs: ndarray, sample: int) -> None:
    for feature in range(obs.shape[1]):
        work[INPUT + feature, column] = obs[sample, feature]


@fast_kernel
def forward(weights: ndarray, layers: ndarray, work: ndarray) -> None:
    for layer in layers:
        inputs, outputs = layer["inputs"], layer["outputs"]
        _multiply(
            weights,
            layer["weight"],
            inputs,
            1,
            outputs,
            inputs,
            weights,
            layer["bias"],
            1,
            work,
            layer["input"],
            layer["output"],
        )
        values = _rows(work, layer["output"], outputs)
        if layer["activation"] == TANH:
            for i in range(len(values)):
                values[i] = tanh(values[i])
        elif layer["activation"] == RELU:
            for i in range(len(values)):
                values[i] = float32(0) if values[i] < float32(0) else values[i]


@fast_kernel
def backward(weights: ndarray, layers: ndarray, work: ndarray, gradient: ndarray) -> None:
    """Add to `gradient`, after `forward` and with the last layers' output gradients filled in."""
    zeros = _rows(work, ZEROS, 1)
    for layer in layers[::-1]:
        inputs, outputs, delta_row = layer["inputs"], layer["outputs"], layer["output_gradient"]
        values, deltas = _rows(work, layer["output"], outputs), _rows(work, delta_row, outputs)
        if layer["activation"] == TANH:
            for i in range(len(values)):
                deltas[i] *= float32(1) - values[i] * values[i]
        elif layer["activation"] == RELU:
            for i in range(len(values)):
                deltas[i] = deltas[i] if values[i] > float32(0) else float32(0)
        _add_products(work, delta_row, outputs, layer["input"], inputs, gradient, layer["weight"])
        _add_products(work, ONES, 1, delta_row, outputs, gradient, layer["bias"])
        if layer["input_gradient"] >= 0:
            _multiply(
                weights,
                layer["weight"],
                1,
                inputs,
                inputs,
                outputs,
                zeros,
                0,
                0,
                work,
                delta_row,
                layer["input_gradient"],
            )
