"""The learnt models that PILOT, ICM and L2 share."""

from typing import Any

import torch
from torch import Tensor, nn

from agents.bonuses.base import Bonus, Rollout
from agents.bonuses.encoding import HIDDEN, ActionEncoding, ObservationEncoding, mlp
from distractor_envs.checks import check_integer


class ForwardModel(nn.Module):
    """Predicts the next state from a state and an action."""

    def __init__(self, state_size: int, action_size: int) -> None:
        super().__init__()
        self.network = mlp(state_size + action_size, HIDDEN, HIDDEN, state_size)

    def error(self, states: Tensor, actions: Tensor, next_states: Tensor) -> Tensor:
        """The squared error of each transition, summed over the state's dimensions."""
        return (self.network(torch.cat([states, actions], dim=-1)) - next_states).square().sum(dim=-1)

    def loss(self, states: Tensor, actions: Tensor, next_states: Tensor) -> Tensor:
        return nn.functional.mse_loss(self.network(torch.cat([states, actions], dim=-1)), next_states)


class LatentDynamicsBonus(Bonus):
    """Features φ that only the inverse-dynamics loss trains, and a forward model f on them."""

    def __init__(
        self, observations: ObservationEncoding, actions: ActionEncoding, features: int = 32, **training: Any
    ) -> None:
        super().__init__(observations, actions, **training)
        self.encoder = observations.encoder(check_integer("features", features, 1))
        self.inverse_model = mlp(2 * features, HIDDEN, actions.size)
        self.forward_model = ForwardModel(features, actions.size)
        self.inverse_optimizer = self.optimizer(self.encoder, self.inverse_model)
        self.forward_optimizer = self.optimizer(self.forward_model)

    def transitions(self, rollout: Rollout) -> tuple[Tensor, Tensor, Tensor]:
        """φ(s), a and φ(s')."""
        return self.encoder(rollout.obs), rollout.actions, self.encoder(rollout.next_obs)

    def train_features(self, rollout: Rollout) -> None:
        self.fit(self.inverse_optimizer, self._inverse_loss, rollout.obs, rollout.actions, rollout.next_obs)

    def train_forward_model(self, transitions: tuple[Tensor, Tensor, Tensor]) -> None:
        self.fit(self.forward_optimizer, self.forward_model.loss, *transitions)

    def _inverse_loss(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> Tensor:
        pairs = self.encoder(torch.stack([obs, next_obs], dim=1)).flatten(1)
        return self.actions.loss(self.inverse_model(pairs), actions)
