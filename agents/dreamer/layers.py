"""The layers of DreamerV3. Weights are float32, and each layer computes in the type of its input."""

import math

import torch
from torch import Tensor, nn

from agents.dreamer import ops
from agents.dreamer.kernels.constants import BINS
from agents.dreamer.maths import two_hot, two_hot_bins

BLOCKS = 8


class Weights(nn.Module):
    """A weight whose first axes are the fan-in, and a bias. `initialise` gives the weight its values."""

    def __init__(self, *shape: int, fan_in: int, outputs: int, scale: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(shape))
        self.bias = nn.Parameter(torch.zeros(outputs))
        # 1.1368 restores the variance that the cut at ±2 removes.
        self.initial_std = scale * 1.1368 / math.sqrt(fan_in)


@torch.no_grad()
def initialise(network: nn.Module, generator: torch.Generator) -> None:
    for module in network.modules():
        if isinstance(module, Weights):
            nn.init.trunc_normal_(module.weight, generator=generator).mul_(module.initial_std)


class Linear(Weights):
    def __init__(self, inputs: int, outputs: int, scale: float = 1.0) -> None:
        super().__init__(inputs, outputs, fan_in=inputs, outputs=outputs, scale=scale)

    def product(self, x: Tensor) -> Tensor:
        """Without the bias, which the next fused step adds."""
        return x @ self.weight.to(x.dtype)

    def forward(self, x: Tensor) -> Tensor:
        """In at least float32."""
        return self.product(x) + self.bias


class Layer(Linear):
    """Linear, RMS norm, SiLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.gain = nn.Parameter(torch.ones(outputs))

    def activate(self, product: Tensor) -> Tensor:
        return ops.norm_silu(product, self.bias, self.gain)

    def forward(self, x: Tensor) -> Tensor:
        return self.activate(self.product(x))


def mlp(inputs: int, units: int, layers: int) -> nn.Sequential:
    return nn.Sequential(*(Layer(units if index else inputs, units) for index in range(layers)))


class BlockLinear(Weights):
    """Block-diagonal. Each block may also see `shared` inputs that are the same for all."""

    def __init__(self, inputs: int, outputs: int, shared: int = 0) -> None:
        self.own = inputs // BLOCKS
        # The official code counts the inputs of all blocks as the fan-in.
        fan_in = inputs + BLOCKS * shared
        super().__init__(self.own + shared, BLOCKS, outputs // BLOCKS, fan_in=fan_in, outputs=outputs)

    def blocks(self, dtype: torch.dtype) -> Tensor:
        """[BLOCKS, a block's inputs, its outputs]."""
        return self.weight[: self.own].to(dtype).transpose(0, 1).contiguous()

    def shared(self, dtype: torch.dtype) -> Tensor:
        """[shared inputs, all outputs]."""
        return self.weight[self.own :].to(dtype).flatten(1)


def block_product(x: Tensor, blocks: Tensor) -> Tensor:
    """[N, BLOCKS·i] times [BLOCKS, i, o] gives [BLOCKS, N, o]."""
    return torch.bmm(x.view(x.shape[0], BLOCKS, -1).transpose(0, 1), blocks)


def add_blocks(total: Tensor, blocks: Tensor) -> Tensor:
    """[N, BLOCKS·o] plus [BLOCKS, N, o]."""
    return (total.view(total.shape[0], BLOCKS, -1) + blocks.transpose(0, 1)).flatten(1)


class TwoHotHead(nn.Module):
    """Predicts a number of any scale as a distribution over bins. It starts at exactly 0."""

    bins: Tensor

    def __init__(self, inputs: int, units: int, layers: int) -> None:
        super().__init__()
        self.body = mlp(inputs, units, layers)
        self.output = Linear(units, BINS, scale=0.0)
        self.register_buffer("bins", two_hot_bins(), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        """The logits less their bias, for `mean` and `loss`."""
        return self.output.product(self.body(features))

    def mean(self, logits: Tensor) -> Tensor:
        return ops.two_hot_mean(logits, self.output.bias, self.bins)

    @torch.no_grad()
    def predict(self, features: Tensor) -> Tensor:
        return self.mean(self(features))

    def loss(self, logits: Tensor, targets: list[Tensor], weight: Tensor) -> Tensor:
        """The weighted mean over rows of the cross-entropy, summed over the targets."""
        indices, shares = two_hot(torch.stack(targets, -1), self.bins)
        shares = shares.flatten(-2) * (weight / weight.numel()).unsqueeze(-1)
        return ops.cross_entropy(logits, self.output.bias, indices.flatten(-2), shares)
