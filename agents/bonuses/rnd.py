"""RND, from "Exploration by Random Network Distillation" (Burda et al. 2019)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from agents.bonuses.base import Bonus, Rollout
from agents.bonuses.encoding import ActionEncoding, ObservationEncoding
from distractor_envs.checks import check_integer

CLIP = 5.0


class RNDBonus(Bonus):
    """The squared error in predicting a frozen random network on the whitened next observation."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(
        self, observations: ObservationEncoding, actions: ActionEncoding, features: int = 32, **training: Any
    ) -> None:
        super().__init__(observations, actions, **training)
        self.target = observations.encoder(check_integer("features", features, 1)).requires_grad_(False)
        self.predictor = observations.encoder(features)
        self.predictor_optimizer = self.optimizer(self.predictor)
        self.register_buffer("mean", torch.zeros(observations.size))
        self.register_buffer("variance", torch.zeros(observations.size))
        self.register_buffer("count", torch.tensor(0))

    def forward(self, rollout: Rollout) -> Tensor:
        inputs = self.whiten(rollout.next_obs)
        targets = self.target(inputs)
        error = (self.predictor(inputs) - targets).square().sum(dim=-1)
        self.fit(self.predictor_optimizer, lambda x, y: mse_loss(self.predictor(x), y), inputs, targets)
        return error

    def whiten(self, obs: Tensor) -> Tensor:
        """Standardise by the moments of all observations so far, these included, and clip."""
        samples = obs.flatten(0, 1)
        self.count += len(samples)
        share, batch_mean = len(samples) / self.count, samples.mean(dim=0)
        gap, batch_variance = batch_mean - self.mean, (samples - batch_mean).square_().mean(dim=0)
        self.variance += share * (batch_variance - self.variance + (1 - share) * gap.square())
        self.mean += share * gap
        return (obs - self.mean).div_((self.variance + 1e-8).sqrt()).clamp_(-CLIP, CLIP)
