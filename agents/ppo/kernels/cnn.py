"""SB3's NatureCNN in front of the dense layers: forward and backward over a chunk of images.

No patch is ever copied. An input value lies at a patch's corner plus a tap's offset, so one indexed
product gives a convolution, and with its two tables swapped, the weights' gradient.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, ndarray

from agents.ppo.kernels import mlp
from agents.ppo.kernels.tiles import INDEXED_COLUMNS, INDEXED_ROWS, indexed_tile
from distractor_envs.jit import fast_kernel

GROUP = 4  # So many images go through all layers together, within the second-level cache.
CORNERS, TAPS, ROWS, ORDER = range(4)
"""The tables of a convolution: where each patch of a group starts; where each tap lies from there; the
multiples of `outputs`; and each tap's place in torch's weights. Taps go by row, column and then channel."""

# `weight` and `bias` are offsets in the weights, and the fields from `input` on are offsets in `values`.
# `run` is the number of taps in a row of a patch. Sizes are per image.
CONVOLUTION = np.dtype(
    [
        (field, np.int64)
        for field in (
            *("taps", "run", "outputs", "patches", "input_size", "weight", "bias"),
            *("input", "output", "input_gradient", "output_gradient", "by_tap", "by_output", "tap_gradient"),
        )
    ]
)


class Front(NamedTuple):
    images: ndarray
    """Bytes [samples, channels·height·width]."""
    convolutions: ndarray
    tables: ndarray
    """[convolutions, 4, entries]."""
    values: ndarray
    """Float32 room for activations, which have their channels last, and for rearranged weights."""
    dense: ndarray
    """The one dense layer. Its output is a part of the input of both the critic and the actor."""
    gradient_rows: tuple[int, int]
    """The rows of `work` where those two leave their gradients for that part."""


@fast_kernel
def _add_product(
    a: ndarray, a_rows: ndarray, a_depths: ndarray,
    b: ndarray, b_stride: int, columns: int, c: ndarray, c_rows: ndarray,
) -> None:  # fmt: skip
    for column in range(0, columns, INDEXED_COLUMNS):
        for row in range(0, len(a_rows), INDEXED_ROWS):
            valid = len(a_rows) - row
            indexed_tile(a, a_rows, a_depths, len(a_depths), b, b_stride, c, c_rows, row, valid, column)


@fast_kernel
def _part(values: ndarray, start: int, rows: int, columns: int) -> ndarray:
    return values[start : start + rows * columns].reshape(rows, columns)


@fast_kernel
def _by_output_stride(layer: np.void) -> int:
    return layer["taps"] + INDEXED_COLUMNS  # Rows a power of two apart would share their cache lines' places.


@fast_kernel
def _convolve(
    layer: np.void, tables: ndarray, weights: ndarray, values: ndarray, first: int, count: int
) -> None:
    outputs, patches = layer["outputs"], count * layer["patches"]
    out = values[layer["output"] + first * layer["patches"] * outputs :][: patches * outputs]
    by_patch, bias = out.reshape(patches, outputs), weights[layer["bias"] :]
    for patch in range(patches):
        for k in range(outputs):
            by_patch[patch, k] = bias[k]
    x, corners = values[layer["input"] + first * layer["input_size"] :], tables[CORNERS][:patches]
    taps = tables[TAPS][: layer["taps"]]
    _add_product(x, corners, taps, values[layer["by_tap"] :], outputs, outputs, out, tables[ROWS])
    for i in range(len(out)):
        out[i] = float32(0) if out[i] < float32(0) else out[i]


@fast_kernel
def forward(front: Front, weights: ndarray, work: ndarray, chunk: ndarray) -> None:
    """Put the features of the images numbered `chunk` into the first columns of `work`."""
    values, layers = front.values, front.convolutions
    for index, layer in enumerate(layers):
        by_tap = _part(values, layer["by_tap"], layer["taps"], layer["outputs"])
        theirs = _part(weights, layer["weight"], layer["outputs"], layer["taps"])
        for tap in range(layer["taps"]):
            place = front.tables[index, ORDER, tap]
            for k in range(layer["outputs"]):
                by_tap[tap, k] = theirs[k, place]
    pixels = _part(values, layers[0]["input"], len(chunk), layers[0]["input_size"])
    for first in range(0, len(chunk), GROUP):
        count = min(GROUP, len(chunk) - first)
        for column in range(first, first + count):
            image, scaled = front.images[chunk[column]], pixels[column]
            for i in range(len(image)):
                scaled[i] = float32(image[i]) / float32(255)
        for index, layer in enumerate(layers):
            _convolve(layer, front.tables[index], weights, values, first, count)
    patches, outputs, row = layers[-1]["patches"], layers[-1]["outputs"], front.dense[0]["input"]
    last = _part(values, layers[-1]["output"], len(chunk), patches * outputs)
    for patch in range(patches):
        for k in range(outputs):
            for column in range(len(chunk)):
                work[row + k * patches + patch, column] = last[column, patch * outputs + k]
    mlp.forward(weights, front.dense, work)


@fast_kernel
def _convolve_backward(
    layer: np.void, tables: ndarray, values: ndarray, gradient: ndarray, first: int, count: int
) -> None:
    outputs, patches = layer["outputs"], count * layer["patches"]
    out = _part(values, layer["output"] + first * layer["patches"] * outputs, patches, outputs)
    deltas, bias = values[layer["output_gradient"] :], gradient[layer["bias"] :]
    by_patch = _part(deltas, 0, patches, outputs)
    for patch in range(patches):
        for k in range(outputs):
            by_patch[patch, k] = by_patch[patch, k] if out[patch, k] > float32(0) else float32(0)
        for k in range(outputs):
            bias[k] += by_patch[patch, k]
    x, corners = values[layer["input"] + first * layer["input_size"] :], tables[CORNERS][:patches]
    taps, rows = tables[TAPS][: layer["taps"]], tables[ROWS]
    _add_product(x, taps, corners, deltas, outputs, outputs, values[layer["tap_gradient"] :], rows)
    if layer["input_gradient"] >= 0:
        before = values[layer["input_gradient"] :][: count * layer["input_size"]]
        before[:] = 0
        each_output, stride = np.arange(outputs), _by_output_stride(layer)
        for tap in range(0, layer["taps"], layer["run"]):  # A row of a patch is contiguous.
            by_output, target = values[layer["by_output"] + tap :], before[taps[tap] :]
            _add_product(
                deltas, rows[:patches], each_output, by_output, stride, layer["run"], target, corners
            )


@fast_kernel
def backward(front: Front, weights: ndarray, work: ndarray, gradient: ndarray, samples: int) -> None:
    """Add to `gradient`, after `forward` on that many samples and the backward pass of the later layers."""
    values, layers, dense = front.values, front.convolutions, front.dense[0]
    critic, actor = front.gradient_rows
    for k in range(dense["outputs"]):
        for column in range(work.shape[1]):
            work[dense["output_gradient"] + k, column] = work[critic + k, column] + work[actor + k, column]
    mlp.backward(weights, front.dense, work, gradient)
    for index, layer in enumerate(layers):
        _part(values, layer["tap_gradient"], layer["taps"], layer["outputs"])[:] = 0
        if layer["input_gradient"] >= 0:
            by_output = _part(values, layer["by_output"], layer["outputs"], _by_output_stride(layer))
            theirs = _part(weights, layer["weight"], layer["outputs"], layer["taps"])
            for k in range(layer["outputs"]):
                for tap in range(layer["taps"]):
                    by_output[k, tap] = theirs[k, front.tables[index, ORDER, tap]]
    patches, outputs, row = layers[-1]["patches"], layers[-1]["outputs"], dense["input_gradient"]
    last = _part(values, layers[-1]["output_gradient"], GROUP, patches * outputs)
    for first in range(0, samples, GROUP):
        count = min(GROUP, samples - first)
        for patch in range(patches):
            for k in range(outputs):
                for member in range(count):
                    last[member, patch * outputs + k] = work[row + k * patches + patch, first + member]
        for index in range(len(layers) - 1, -1, -1):
            _convolve_backward(layers[index], front.tables[index], values, gradient, first, count)
    for index, layer in enumerate(layers):
        by_tap = _part(values, layer["tap_gradient"], layer["taps"], layer["outputs"])
        theirs = _part(gradient, layer["weight"], layer["outputs"], layer["taps"])
        for tap in range(layer["taps"]):
            place = front.tables[index, ORDER, tap]
            for k in range(layer["outputs"]):
                theirs[k, place] += by_tap[tap, k]
