"""The steps between matrix products, each defined in plain torch.

On the CPU a fused kernel stands in for each, in float32 and bfloat16. The definitions here run on other
devices and in float64, which is how the tests check the kernels. Biases are added here, in float32,
because that saves a pass over memory.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from agents.dreamer import fused
from agents.dreamer.kernels.constants import BINS, LATENTS, NORM_EPSILON, UNIFORM_MIX

Op = Callable[..., Tensor]


def _on_cpu(kernel: Op) -> Callable[[Op], Op]:
    def decorate(definition: Op) -> Op:
        @functools.wraps(definition)
        def op(x: Tensor, *others: Tensor) -> Tensor:
            return (kernel if fused.supports(x) else definition)(x, *others)

        return op

    return decorate


def widen(x: Tensor) -> Tensor:
    """At least float32, in which all distributions and losses are computed."""
    return x.float() if x.dtype is torch.bfloat16 else x


@_on_cpu(fused.norm_silu)
def norm_silu(x: Tensor, bias: Tensor, gain: Tensor) -> Tensor:
    """SiLU of the RMS norm of x + bias, over the last axis."""
    return functional.silu(functional.rms_norm(x + bias, gain.shape, gain, NORM_EPSILON)).to(x.dtype)


@_on_cpu(fused.gru_gate)
def gru_gate(x: Tensor, bias: Tensor, h: Tensor) -> Tensor:
    """The next h [N, D] from x [blocks, N, 3·D/blocks], which holds reset, candidate and update."""
    gates = x.transpose(0, 1) + bias.view(x.shape[0], -1)
    reset, candidate, update = (part.flatten(1) for part in gates.chunk(3, -1))
    candidate = torch.tanh(reset.sigmoid() * candidate)
    update = torch.sigmoid(update - 1)
    return (update * candidate + (1 - update) * h).to(h.dtype)


@_on_cpu(fused.pool)
def pool(x: Tensor) -> Tensor:
    """The maximum over the middle axis of [N, members, channels]."""
    return x.amax(1)


def mixed_softmax(logits: Tensor, axis: int) -> Tensor:
    """With 1% spread evenly, so that no class has probability zero."""
    return (1 - UNIFORM_MIX) * widen(logits).softmax(axis) + UNIFORM_MIX / logits.shape[axis]


def latent_probabilities(logits: Tensor) -> Tensor:
    """[..., classes·LATENTS] in and out. Classes are the outer axis, so that vectors run along latents."""
    return mixed_softmax(logits.unflatten(-1, (-1, LATENTS)), -2).flatten(-2)


@_on_cpu(fused.sample_latents)
def sample_latents(logits: Tensor, uniform: Tensor) -> Tensor:
    """One-hot samples like `logits` [N, classes·LATENTS], by inverting the CDF at `uniform` [N, LATENTS]."""
    cumulative = latent_probabilities(logits).unflatten(-1, (-1, LATENTS)).cumsum(-2)
    classes = (uniform[:, None] >= cumulative[:, :-1]).sum(-2)
    return one_hot_latents(classes, cumulative.shape[-2]).to(logits.dtype)


def one_hot_latents(classes: Tensor, count: int) -> Tensor:
    """Booleans [..., count·LATENTS] from class numbers [..., LATENTS]."""
    return (classes.unsqueeze(-2) == torch.arange(count, device=classes.device)[:, None]).flatten(-2)


def latent_classes(z: Tensor) -> Tensor:
    """The likeliest class of each latent: the inverse of `one_hot_latents`."""
    return z.unflatten(-1, (-1, LATENTS)).max(-2).indices


@_on_cpu(fused.two_hot_mean)
def two_hot_mean(x: Tensor, bias: Tensor, bins: Tensor) -> Tensor:
    """The mean bin under softmax(x + bias), without gradient.

    Mirrored bins cancel in pairs. The outer ones are worth ±5e8, so a plain sum would not start at 0.
    """
    probabilities = (x + bias).detach().softmax(-1)
    middle = BINS // 2
    excess = probabilities[..., middle:] - probabilities[..., : middle + 1].flip(-1)
    return (excess * bins[middle:]).sum(-1)


@_on_cpu(fused.cross_entropy)
def cross_entropy(x: Tensor, bias: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """-Σ weights · log softmax(x + bias)[indices], with x [..., BINS] and the last two [..., K]."""
    return -((x + bias).log_softmax(-1).gather(-1, indices) * weights).sum()


@_on_cpu(fused.pixel_error)
def pixel_error(x: Tensor, bias: Tensor, pixels: Tensor) -> Tensor:
    """Σ (σ(x + bias) - pixels/255)², over [..., channels]."""
    return ((x + bias).sigmoid() - pixels.to(bias.dtype) / 255).square().sum()
