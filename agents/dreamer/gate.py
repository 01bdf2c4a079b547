"""The AWAC actor, and the gate that picks between it and Dreamer's.

From Huang and Chiang, "Reinforcing Good Experiences: AWAC-DreamerV3 with Confidence-Aware Policy Gating".
"""

from typing import Any

import torch
from torch import Tensor

from agents.dreamer.actor import Actor, Distribution
from agents.dreamer.maths import awac_weight
from agents.dreamer.model import Model, Replayed
from agents.dreamer.settings import GatedSettings
from agents.dreamer.spaces import Actions, Observations


def gate_probability(entropy_gap: Tensor, divergence: Tensor, settings: GatedSettings) -> Tensor:
    """Algorithm 1: the chance that AWAC's actor acts.

    `entropy_gap` is Dreamer's bounded entropy less AWAC's, and `divergence` their symmetric KL. The paper
    draws from the probability before its clip, which would leave p_max idle; p_max=1 gives that reading.
    """
    if settings.gate != "confidence":
        fixed = {"dreamer": 0.0, "awac": 1.0, "coin": settings.coin_p}
        return torch.full_like(entropy_gap, fixed[settings.gate])
    excess = (divergence - settings.divergence_tolerance).clamp(min=0)
    penalty = torch.tanh(excess / settings.divergence_scale)
    score = entropy_gap - settings.divergence_weight * penalty - settings.gate_bias
    return torch.sigmoid(settings.gate_alpha * score).clamp(settings.p_min, settings.p_max)


class GatedModel(Model):
    settings: GatedSettings

    def __init__(self, observations: Observations, actions: Actions, settings: GatedSettings) -> None:
        super().__init__(observations, actions, settings)
        self.awac_actor = Actor(self.world.feature_size, settings.units, actions.size, actions.discrete)

    def policy(self, features: Tensor, coins: Tensor) -> tuple[Distribution, dict[str, Tensor]]:
        dreamer: Any = self.actor(features)
        awac = self.awac_actor(features)
        entropy_gap = dreamer.bounded_entropy() - awac.bounded_entropy()
        divergence = dreamer.symmetric_kl(awac)
        p = gate_probability(entropy_gap, divergence, self.settings)
        use_awac = coins < p
        # Picking a distribution and then sampling equals sampling both and then picking.
        chosen = (torch.where(use_awac[:, None], *pair) for pair in zip(awac, dreamer, strict=True))
        logs = {
            "gate/p": p,
            "gate/awac_share": use_awac.to(p.dtype),
            "gate/entropy_gap": entropy_gap,
            "gate/divergence": divergence,
        }
        return type(dreamer)(*chosen), logs

    def replay_losses(self, replayed: Replayed, scale: Tensor) -> dict[str, Tensor]:
        """Adds equation 5: the weighted likelihood of the actions really taken."""
        advantages = (replayed.returns - replayed.slow_values) / scale
        weights = awac_weight(advantages, self.settings.awac_beta, self.settings.awac_max_weight)
        likelihood = self.awac_actor(replayed.features.detach()).log_probability(replayed.actions)
        return super().replay_losses(replayed, scale) | {
            "awac": -(replayed.weights * weights * likelihood).mean()
        }
