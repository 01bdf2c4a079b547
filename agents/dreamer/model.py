"""All of DreamerV3's networks, how they act, and their one loss."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from agents.dreamer.actor import Actor, Distribution
from agents.dreamer.filtering import Posterior
from agents.dreamer.layers import TwoHotHead, initialise
from agents.dreamer.maths import lambda_returns
from agents.dreamer.settings import Settings
from agents.dreamer.spaces import Actions, Observations
from agents.dreamer.world_model import Batch, State, WorldModel, draw_uniform

REPLAY_CRITIC_WEIGHT = 0.3
SLOW_CRITIC_RATE = 0.02
PERCENTILE_RATE = 0.01


class Replayed(NamedTuple):
    """The steps [T - 1, B, ...] of a batch that have a return."""

    features: Tensor
    actions: Tensor
    returns: Tensor
    slow_values: Tensor
    weights: Tensor
    """0 on an episode's last step, where no action was taken, else 1."""


class Outcome(NamedTuple):
    losses: dict[str, Tensor]
    states: Posterior
    percentiles: Tensor
    """What the model's `percentiles` become if the update goes ahead."""


def return_scale(percentiles: Tensor) -> Tensor:
    return (percentiles[1] - percentiles[0]).clamp(min=1)


class Model(nn.Module):
    percentiles: Tensor
    """Running 5th and 95th percentiles of imagined returns."""

    def __init__(self, observations: Observations, actions: Actions, settings: Settings) -> None:
        super().__init__()
        self.settings, self.action_size = settings, actions.size
        self.world = WorldModel(observations.shapes, actions.size, settings)
        self.actor = Actor(self.world.feature_size, settings.units, actions.size, actions.discrete)
        self.critic = TwoHotHead(self.world.feature_size, settings.units, 3)
        self.slow_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.register_buffer("percentiles", torch.zeros(2))

    def initialise(self, generator: torch.Generator) -> None:
        initialise(self, generator)
        self.slow_critic.load_state_dict(self.critic.state_dict())

    def trainable(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def initial_state(self, count: int) -> State:
        sizes = self.world.rssm.h_size, self.world.rssm.z_size, self.action_size
        return State(*(self.percentiles.new_zeros(count, size) for size in sizes))

    @torch.no_grad()
    def act(
        self, state: State, obs: dict[str, Tensor], generator: torch.Generator, deterministic: bool
    ) -> tuple[State, dict[str, Tensor]]:
        """The next state, which holds the action, and numbers to log for each env."""
        count = len(state.h)
        h, z = self.world.observe(state, obs, None if deterministic else draw_uniform(generator, count))
        # Drawn with or without a gate, so that under one seed the gate is all that parts the two agents.
        coins = torch.rand(count, generator=generator, device=generator.device)
        policy, logs = self.policy(torch.cat([h, z], 1), coins)
        return State(h, z, policy.mode() if deterministic else policy.sample(generator)), logs

    def policy(self, features: Tensor, coins: Tensor) -> tuple[Distribution, dict[str, Tensor]]:
        """The distribution to act from. `coins` [N] are uniform, for a choice between actors."""
        return self.actor(features), {}

    def losses(self, batch: Batch, generator: torch.Generator, dtype: torch.dtype) -> Outcome:
        """The weighted terms whose sum is minimised. Changes nothing but the generator."""
        states = self.world.replay(batch, draw_uniform(generator, *batch["reward"][1:].shape), dtype)
        features = torch.cat([states.h, states.z], -1)
        losses = self.world.losses(batch, states, features)
        imagined, actions = self.world.imagine(features.detach().flatten(0, 1), self.actor, generator)
        behaviour, returns, slow_values, percentiles = self._imagination_losses(imagined, actions)
        # Each rollout starts at a replayed state, so its first entries are that state's.
        bootstraps, slow_values = (part[0].view(features.shape[:2]) for part in (returns, slow_values))
        replayed = Replayed(
            features=features[:-1],
            actions=batch["action"][1:-1],
            returns=self._replay_returns(batch, bootstraps),
            slow_values=slow_values[:-1],
            weights=(~batch["is_last"][1:-1]).to(returns.dtype),
        )
        from_replay = self.replay_losses(replayed, return_scale(percentiles))
        return Outcome(losses | behaviour | from_replay, states, percentiles)

    def replay_losses(self, replayed: Replayed, scale: Tensor) -> dict[str, Tensor]:
        """The critic on real steps. Its gradient reaches the world model too."""
        targets = [replayed.returns, replayed.slow_values]
        weights = REPLAY_CRITIC_WEIGHT * replayed.weights
        return {"replay_critic": self.critic.loss(self.critic(replayed.features), targets, weights)}

    @torch.no_grad()
    def finish_update(self, outcome: Outcome) -> None:
        self.percentiles.copy_(outcome.percentiles)
        slow, fast = list(self.slow_critic.parameters()), list(self.critic.parameters())
        torch._foreach_lerp_(slow, fast, SLOW_CRITIC_RATE)  # type: ignore[arg-type]

    def _imagination_losses(
        self, imagined: Tensor, actions: Tensor
    ) -> tuple[dict[str, Tensor], Tensor, Tensor, Tensor]:
        """The losses; the returns and the slow critic's values [H, N]; and the new percentiles."""
        visited = imagined[:-1]  # The last state only bootstraps.
        logits = self.critic(visited)
        with torch.no_grad():
            values = torch.cat([self.critic.mean(logits), self.critic.predict(imagined[-1:])])
            slow_values = self.slow_critic.predict(visited)
            discounts = self.world.continuation(imagined).squeeze(-1).sigmoid()
            rewards = self.world.reward.predict(imagined)
            returns = lambda_returns(rewards, discounts, values, self.settings.return_lambda)
            latest = returns.flatten().quantile(returns.new_tensor([0.05, 0.95]))
            percentiles = self.percentiles.lerp(latest, PERCENTILE_RATE)
            advantages = (returns - values[:-1]) / return_scale(percentiles)
            weights = discounts[:-1].cumprod(0)
        policy = self.actor(visited)
        gain = policy.log_probability(actions) * advantages + self.settings.entropy_weight * policy.entropy()
        losses = {
            "actor": -(weights * gain).mean(),
            "critic": self.critic.loss(logits, [returns, slow_values], weights),
        }
        return losses, returns, slow_values, percentiles

    def _replay_returns(self, batch: Batch, bootstraps: Tensor) -> Tensor:
        """A time limit stops the sum of rewards at its step and keeps the bootstrap; death removes both."""
        discounts = (~batch["is_terminal"][1:]).to(bootstraps.dtype) * self.settings.discount
        lambdas = (~batch["is_last"][1:]).to(bootstraps.dtype) * self.settings.return_lambda
        return lambda_returns(batch["reward"][1:], discounts, bootstraps, lambdas)
