"""Kernels for the networks' outputs: latent samples, two-hot means and losses, the pixel loss.

A loss returns its value and writes its gradient in the same pass.
"""

import numpy as np

from agents.dreamer.kernels.constants import BINS, LATENTS, UNIFORM_MIX
from agents.dreamer.kernels.lanes import (
    LANES,
    at_least,
    exp,
    full,
    largest,
    load,
    maximum,
    reverse,
    sigmoid,
    store,
    total,
)
from distractor_envs.jit import exact_kernel

Array = np.ndarray

# Two runs of whole vectors cover the bins, and overlap in the middle one.
_MIDDLE = BINS // 2


@exact_kernel
def sample_latents(logits: Array, uniform: Array, out: Array) -> None:
    rows, width = logits.shape
    classes = width // LATENTS
    weights = np.empty((classes, LANES), np.float32)
    for row in range(rows):
        for j in range(0, LATENTS, LANES):
            at = row * width + j
            top = load(logits, at, LANES)
            for k in range(1, classes):
                top = maximum(top, load(logits, at + k * LATENTS, LANES))
            mass = full(0)
            for k in range(classes):
                weight = exp(load(logits, at + k * LATENTS, LANES) - top)
                store(weights, k * LANES, LANES, weight)
                mass += weight
            scale = (1 - UNIFORM_MIX) / mass
            draw = load(uniform, row * LATENTS + j, LANES)
            cumulative, reached = full(0), full(1)
            for k in range(classes - 1):
                cumulative += load(weights, k * LANES, LANES) * scale + UNIFORM_MIX / classes
                passed = at_least(draw, cumulative)
                store(out, at + k * LATENTS, LANES, reached - passed)
                reached = passed
            store(out, at + (classes - 1) * LATENTS, LANES, reached)


@exact_kernel
def _largest_logits(x: Array, bias: Array) -> Array:
    tops = np.empty(len(x), np.float32)
    for row in range(len(x)):
        top = full(-np.inf)
        for j in range(0, _MIDDLE, LANES):
            low = load(x, row * BINS + j, LANES) + load(bias, j, LANES)
            high = load(x, row * BINS + _MIDDLE + j, LANES) + load(bias, _MIDDLE + j, LANES)
            top = maximum(top, maximum(low, high))
        tops[row] = largest(top)
    return tops


@exact_kernel
def two_hot_mean(x: Array, bias: Array, bins: Array, out: Array) -> None:
    tops = _largest_logits(x, bias)
    for row in range(len(x)):
        mass, moment = full(0), full(0)
        for j in range(0, _MIDDLE, LANES):
            up, down = _MIDDLE + j, _MIDDLE + 1 - LANES - j
            high = exp(load(x, row * BINS + up, LANES) + load(bias, up, LANES) - tops[row])
            low = reverse(exp(load(x, row * BINS + down, LANES) + load(bias, down, LANES) - tops[row]))
            value = load(bins, up, LANES)
            # This rounds both weights before they cancel; a fused multiply-add would round only one.
            high, low = maximum(high, 0), maximum(low, 0)
            mass += high + low * at_least(value, 1e-6)  # The middle bin, of value 0, counts once.
            moment += (high - low) * value
        out[row] = total(moment) / total(mass)


@exact_kernel
def cross_entropy(x: Array, bias: Array, indices: Array, weights: Array, d_x: Array, d_bias: Array) -> float:
    tops = _largest_logits(x, bias)
    logits, gradient = np.empty(BINS + 1, np.float32), np.empty(BINS + 1, np.float32)
    in_range = np.ones(BINS + 1, np.float32)
    in_range[BINS] = 0
    loss = 0.0
    for row in range(len(x)):
        masses = full(0)
        for j in range(0, BINS, LANES):
            logit = load(x, row * BINS + j, BINS - j) + load(bias, j, BINS - j) - tops[row]
            weight = exp(logit) * load(in_range, j, LANES)
            store(logits, j, LANES, logit)
            store(gradient, j, LANES, weight)
            masses += weight
        mass, row_weight = total(masses), np.float32(0)
        for k in range(indices.shape[1]):
            row_weight += weights[row, k]
            loss -= weights[row, k] * logits[indices[row, k]]
        loss += row_weight * np.log(mass)
        for j in range(0, BINS, LANES):
            store(gradient, j, LANES, load(gradient, j, LANES) * (row_weight / mass))
        for k in range(indices.shape[1]):
            gradient[indices[row, k]] -= weights[row, k]
        for j in range(0, BINS, LANES):
            store(d_x, row * BINS + j, BINS - j, load(gradient, j, LANES))
            store(d_bias, j, LANES, load(d_bias, j, LANES) + load(gradient, j, LANES))
    return loss


@exact_kernel
def pixel_error(x: Array, bias: Array, pixels: Array, d_x: Array, d_bias: Array) -> float:
    """Rows are a whole number of vectors long."""
    rows, width = x.shape
    targets = np.empty(width, np.float32)
    loss = 0.0
    for row in range(rows):
        for j in range(width):
            targets[j] = np.float32(pixels[row, j]) * np.float32(1 / 255)
        squares = full(0)
        for j in range(0, width, LANES):
            shade = sigmoid(load(x, row * width + j, LANES) + load(bias, j, LANES))
            error = shade - load(targets, j, LANES)
            squares += error * error
            gradient = 2 * error * shade * (1 - shade)
            store(d_x, row * width + j, LANES, gradient)
            store(d_bias, j, LANES, load(d_bias, j, LANES) + gradient)
        loss += total(squares)
    return loss
