"""Actors, and their distributions over actions [..., size]. Discrete actions are one-hot."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from agents.dreamer import ops
from agents.dreamer.layers import Linear, mlp

MIN_STD, MAX_STD = 0.1, 1.0
_UNIT_ENTROPY = 0.5 * math.log(2 * math.pi * math.e)


class Gaussian(NamedTuple):
    mean: Tensor
    std: Tensor

    def mode(self) -> Tensor:
        return self.mean

    def sample(self, generator: torch.Generator) -> Tensor:
        noise = torch.randn(self.mean.shape, generator=generator, device=self.mean.device)
        return self.mean + self.std * noise

    def log_probability(self, action: Tensor) -> Tensor:
        distance = (action - self.mean) / self.std
        return (0.5 - _UNIT_ENTROPY - 0.5 * distance.square() - self.std.log()).sum(-1)

    def entropy(self) -> Tensor:
        return (self.std.log() + _UNIT_ENTROPY).sum(-1)

    def bounded_entropy(self) -> Tensor:
        """0 at the smallest std and 1 at the largest."""
        return (self.std / MIN_STD).log().mean(-1) / math.log(MAX_STD / MIN_STD)

    def symmetric_kl(self, other: Gaussian) -> Tensor:
        """The mean of the KL divergences in both directions."""
        ours, theirs, gap = self.std.square(), other.std.square(), (self.mean - other.mean).square()
        return ((ours + gap) / theirs + (theirs + gap) / ours - 2).sum(-1) / 4


class Categorical(NamedTuple):
    probabilities: Tensor

    def mode(self) -> Tensor:
        return self._one_hot(self.probabilities.argmax(-1, keepdim=True))

    def sample(self, generator: torch.Generator) -> Tensor:
        cumulative = self.probabilities.cumsum(-1)[..., :-1]
        uniform = torch.rand((*cumulative.shape[:-1], 1), generator=generator, device=cumulative.device)
        return self._one_hot((uniform >= cumulative).sum(-1, keepdim=True))

    def log_probability(self, action: Tensor) -> Tensor:
        return (self.probabilities.log() * action).sum(-1)

    def entropy(self) -> Tensor:
        return -self.log_probability(self.probabilities)

    def bounded_entropy(self) -> Tensor:
        """As a share of log n."""
        return self.entropy() / math.log(max(2, self.probabilities.shape[-1]))

    def symmetric_kl(self, other: Categorical) -> Tensor:
        """The mean of the KL divergences in both directions."""
        ours, theirs = self.probabilities, other.probabilities
        return ((ours - theirs) * (ours / theirs).log()).sum(-1) / 2

    def _one_hot(self, index: Tensor) -> Tensor:
        return torch.zeros_like(self.probabilities).scatter_(-1, index, 1)


Distribution = Gaussian | Categorical


class Actor(nn.Module):
    def __init__(self, inputs: int, units: int, action_size: int, discrete: bool) -> None:
        super().__init__()
        self.body = mlp(inputs, units, 3)
        self.choice = Linear(units, action_size, scale=0.01)
        self.spread = None if discrete else Linear(units, action_size, scale=0.01)

    def forward(self, features: Tensor) -> Distribution:
        x = self.body(features)
        if self.spread is None:
            # The uniform mix keeps the gate's KL finite. The official code configures it but omits it.
            return Categorical(ops.mixed_softmax(self.choice(x), -1))
        std = MIN_STD + (MAX_STD - MIN_STD) * torch.sigmoid(self.spread(x) + 2)
        return Gaussian(self.choice(x).tanh(), std)
