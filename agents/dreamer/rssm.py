"""The recurrent state-space model. A state is h [N, D] and one-hot latents z [N, classes·LATENTS]."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from agents.dreamer import ops
from agents.dreamer.kernels.constants import LATENTS
from agents.dreamer.layers import BlockLinear, Layer, Linear, add_blocks, block_product, mlp


class Products(NamedTuple):
    """The matrix products of one step, before their biases. The backward pass through time needs them."""

    h_in: Tensor
    z_in: Tensor
    hidden: Tensor
    gates: Tensor


class RSSM(nn.Module):
    def __init__(self, h_size: int, units: int, classes: int, action_size: int, embedding_size: int) -> None:
        super().__init__()
        self.h_size, self.z_size, self.classes = h_size, classes * LATENTS, classes
        self.h_in = Layer(h_size, units)
        self.z_in = Layer(self.z_size, units)
        self.action_in = Layer(action_size, units)
        self.hidden = BlockLinear(h_size, h_size, shared=3 * units)
        self.hidden_gain = nn.Parameter(torch.ones(h_size))
        self.gates = BlockLinear(h_size, 3 * h_size)
        self.posterior_in = Layer(h_size + embedding_size, units)
        self.posterior_out = Linear(units, self.z_size)
        self.prior_in = mlp(h_size, units, 2)
        self.prior_out = Linear(units, self.z_size)

    def embed_action(self, action: Tensor) -> Tensor:
        # The official a / max(1, |a|). No gradient ever reaches an action, so it is a plain clip.
        return self.action_in(action.clamp(-1, 1))

    def embed_evidence(self, embedding: Tensor) -> Tensor:
        """The observation's part of the posterior's first product, which needs no recurrence."""
        return embedding @ self.posterior_in.weight[self.h_size :].to(embedding.dtype)

    def prior_logits(self, h: Tensor) -> Tensor:
        return self.prior_out(self.prior_in(h))


class Step:
    """One step of an RSSM. It casts and slices the weights once, as a loop would do so at every step."""

    def __init__(self, rssm: RSSM, dtype: torch.dtype) -> None:
        self.rssm = rssm
        self.h_in, self.z_in = rssm.h_in.weight.to(dtype), rssm.z_in.weight.to(dtype)
        self.hidden_blocks, self.hidden_shared = rssm.hidden.blocks(dtype), rssm.hidden.shared(dtype)
        self.gate_blocks = rssm.gates.blocks(dtype)
        self.posterior_in = rssm.posterior_in.weight[: rssm.h_size].to(dtype)
        self.posterior_out = rssm.posterior_out.weight.to(dtype)
        self.h_norm = rssm.h_in.bias, rssm.h_in.gain
        self.z_norm = rssm.z_in.bias, rssm.z_in.gain
        self.hidden_norm = rssm.hidden.bias, rssm.hidden_gain
        self.posterior_norm = rssm.posterior_in.bias, rssm.posterior_in.gain
        self.gate_bias, self.posterior_bias = rssm.gates.bias, rssm.posterior_out.bias

    def advance(self, h: Tensor, z: Tensor, embedded_action: Tensor) -> tuple[Tensor, Products]:
        """The next h."""
        h_in, z_in = h @ self.h_in, z @ self.z_in
        shared = [ops.norm_silu(h_in, *self.h_norm), ops.norm_silu(z_in, *self.z_norm), embedded_action]
        hidden = add_blocks(torch.cat(shared, 1) @ self.hidden_shared, block_product(h, self.hidden_blocks))
        gates = block_product(ops.norm_silu(hidden, *self.hidden_norm), self.gate_blocks)
        return ops.gru_gate(gates, self.gate_bias, h), Products(h_in, z_in, hidden, gates)

    def posterior(self, h: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of z, and the product in the layer before them."""
        product = torch.addmm(evidence, h, self.posterior_in)
        logits = ops.norm_silu(product, *self.posterior_norm) @ self.posterior_out + self.posterior_bias
        return logits, product
