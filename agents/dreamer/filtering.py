"""Posterior states along replayed sequences, with gradients through time.

Autograd through a loop spends its time on small products and their bookkeeping. On the CPU, therefore:
1. A loop without gradients finds the states.
2. One batched step, from all those states at once, gives autograd its graph to the weights.
3. A hand-written loop carries gradients from each state to the one before, and touches no weight's gradient.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from agents.dreamer import fused, ops
from agents.dreamer.kernels.constants import LATENTS, UNIFORM_MIX
from agents.dreamer.layers import add_blocks, block_product
from agents.dreamer.rssm import RSSM, Products, Step


class Sequence(NamedTuple):
    """What drives the RSSM from a start state [B, ...]. All else is [T, B, ...]."""

    start_h: Tensor
    start_z: Tensor
    embedded_actions: Tensor
    evidence: Tensor
    keep: Tensor
    """[T, B, 1]: 0 at the first step of an episode, where the state before is forgotten, else 1."""
    uniform: Tensor


class Posterior(NamedTuple):
    h: Tensor
    z: Tensor
    probabilities: Tensor


def filter_states(rssm: RSSM, sequence: Sequence) -> Posterior:
    """[T, B, ...] each. Samples pass gradients straight through to their probabilities."""
    dtype = sequence.evidence.dtype
    if not fused.supports(sequence.evidence):
        return _unroll(Step(rssm, dtype), sequence)
    with torch.no_grad():
        # For so few rows, float32 products are as fast as bfloat16 ones and cheaper to call.
        exact = Step(rssm, torch.float32)
        h, z = _find_states(exact, Sequence(*(part.float() for part in sequence)))
        keep = sequence.keep.float()
        h_before = torch.cat([sequence.start_h[None], h[:-1]]) * keep
        z_before = torch.cat([sequence.start_z[None], z[:-1]]) * keep
    step = Step(rssm, dtype)
    inputs = (part.flatten(0, 1).to(dtype) for part in (h_before, z_before, sequence.embedded_actions))
    batched_h, products = step.advance(*inputs)
    logits, posterior_product = step.posterior(batched_h, sequence.evidence.flatten(0, 1))
    probabilities = ops.latent_probabilities(logits).view(z.shape)
    record = _Record(exact, products, posterior_product, h_before, keep)
    return Posterior(*_ThroughTime.apply(batched_h.view(h.shape), probabilities, z.to(dtype), record))


def _steps(step: Step, sequence: Sequence) -> Any:
    """Yields h, z and the logits of z. With gradients on, z is straight-through."""
    h, z = sequence.start_h, sequence.start_z
    for action, evidence, keep, uniform in zip(*sequence[2:], strict=True):
        h, _ = step.advance(h * keep, z * keep, action)
        logits, _ = step.posterior(h, evidence)
        z = ops.sample_latents(logits, uniform).to(h.dtype)
        if logits.requires_grad:
            probabilities = ops.latent_probabilities(logits)
            z = z + (probabilities - probabilities.detach()).to(h.dtype)
        yield h, z, logits


def _unroll(step: Step, sequence: Sequence) -> Posterior:
    h, z, logits = map(torch.stack, zip(*_steps(step, sequence), strict=True))
    return Posterior(h, z, ops.latent_probabilities(logits))


def _find_states(step: Step, sequence: Sequence) -> tuple[Tensor, Tensor]:
    h, z, _ = zip(*_steps(step, sequence), strict=True)
    return torch.stack(h), torch.stack(z)


class _Record(NamedTuple):
    step: Step
    products: Products
    posterior_product: Tensor
    h_before: Tensor
    keep: Tensor


class _ThroughTime(torch.autograd.Function):
    """The identity, whose backward pass adds to each step's gradient what later steps send back to it."""

    @staticmethod
    def forward(context: Any, h: Tensor, probabilities: Tensor, z: Tensor, record: _Record) -> Any:
        context.record = record
        context.save_for_backward(probabilities)
        return h.clone(), z.clone(), probabilities.clone()

    @staticmethod
    def backward(context: Any, d_h: Tensor, d_z: Tensor, d_probabilities: Tensor) -> Any:
        total_h, total_probabilities = d_h.to(torch.float32, copy=True), d_probabilities + d_z
        _carry_back(context.record, context.saved_tensors[0], total_h, total_probabilities)
        return total_h.to(d_h.dtype), total_probabilities, None, None


def _carry_back(record: _Record, probabilities: Tensor, d_h: Tensor, d_probabilities: Tensor) -> None:
    """Adds, in place and from the last step to the first, the gradient that arrives through the next step."""
    step, (length, batch) = record.step, d_h.shape[:2]
    h_in, z_in, hidden, posterior = (
        product.float().view(length, batch, -1).unbind()
        for product in (*record.products[:3], record.posterior_product)
    )
    gates = record.products.gates.unflatten(1, (length, batch)).transpose(0, 1).contiguous().float().unbind()
    by_class = probabilities.view(length, batch, -1, LATENTS)
    unmixed = by_class - UNIFORM_MIX / by_class.shape[2]
    softmax = unmixed / (1 - UNIFORM_MIX)
    units = step.h_in.shape[1]
    # Transposed once: products with contiguous weights are much faster.
    to_posterior, to_new_h, to_shared, to_h, to_z, to_hidden, to_own = (
        weight.mT.contiguous()
        for weight in (
            step.posterior_out,
            step.posterior_in,
            step.hidden_shared[: 2 * units],
            step.h_in,
            step.z_in,
            step.gate_blocks,
            step.hidden_blocks,
        )
    )
    for t in range(length - 1, 0, -1):
        d_mixed = d_probabilities[t].view(batch, -1, LATENTS)
        d_logits = unmixed[t] * (d_mixed - (softmax[t] * d_mixed).sum(1, keepdim=True))
        d_posterior = _through_norm(posterior[t], step.posterior_norm, d_logits.flatten(1) @ to_posterior)
        d_new_h = torch.addmm(d_h[t], d_posterior, to_new_h)
        d_gates, _, d_old_h = fused.gru_gate_backward(gates[t], step.gate_bias, record.h_before[t], d_new_h)
        d_activated = torch.bmm(d_gates, to_hidden).transpose(0, 1).flatten(1)
        d_hidden = _through_norm(hidden[t], step.hidden_norm, d_activated)
        d_from_h, d_from_z = (d_hidden @ to_shared).chunk(2, 1)
        d_old_h = add_blocks(d_old_h, block_product(d_hidden, to_own))
        d_old_h.addmm_(_through_norm(h_in[t], step.h_norm, d_from_h), to_h)
        d_old_z = _through_norm(z_in[t], step.z_norm, d_from_z) @ to_z
        d_h[t - 1].addcmul_(d_old_h, record.keep[t])
        d_probabilities[t - 1].addcmul_(d_old_z, record.keep[t])


def _through_norm(product: Tensor, norm: tuple[Tensor, Tensor], d_out: Tensor) -> Tensor:
    return fused.norm_silu_backward(product, *norm, d_out)[0]
