"""The base class of bonuses."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from agents.adam import Adam
from agents.bonuses.encoding import ActionEncoding, ObservationEncoding
from distractor_envs.checks import check_integer, check_number


class Rollout(NamedTuple):
    """Real transitions, never resets. Each tensor starts with the axes [steps, envs]."""

    obs: Tensor
    """Float32 [steps, envs, observations.size], normalised as the policy sees it."""
    actions: Tensor
    """Float32 [steps, envs, actions.size]: what the env executed, after clipping."""
    next_obs: Tensor
    """Like `obs`. At an episode's end it is that episode's last observation."""
    terminated: Tensor
    truncated: Tensor


class Bonus(nn.Module):
    """Subclass this, build networks in `__init__`, and write `forward`.

    PPO standardises the result over the rollout, so its offset and scale do not matter. Draws from
    torch's generator are seeded for you. Parameters, buffers and optimisers held as attributes are
    saved with the agent.

    Args:
        learning_rate, batch_size, epochs: How `optimizer` and `fit` train.
    """

    def __init__(
        self,
        observations: ObservationEncoding,
        actions: ActionEncoding,
        learning_rate: float = 1e-3,
        batch_size: int = 256,
        epochs: int = 1,
    ) -> None:
        super().__init__()
        self.observations, self.actions = observations, actions
        self.learning_rate = check_number("learning_rate", learning_rate, 0)
        self.batch_size = check_integer("batch_size", batch_size, 1)
        self.epochs = check_integer("epochs", epochs, 1)

    def forward(self, rollout: Rollout) -> Tensor:
        """Learn from the rollout, and return a bonus [steps, envs]. Gradients are off outside `fit`."""
        raise NotImplementedError(f"{type(self).__name__} needs a method forward(self, rollout).")

    def optimizer(self, *networks: nn.Module) -> torch.optim.Optimizer:
        return Adam(nn.ModuleList(networks).parameters(), self.learning_rate, fused=True)

    def fit(self, optimizer: torch.optim.Optimizer, loss: Callable[..., Tensor], *tensors: Tensor) -> None:
        """Minimise `loss(*minibatch)` over shuffled minibatches of [steps, envs, ...] tensors."""
        samples = [tensor.flatten(0, 1) for tensor in tensors]
        with torch.enable_grad():
            for _ in range(self.epochs):
                for rows in torch.randperm(len(samples[0])).to(samples[0].device).split(self.batch_size):
                    optimizer.zero_grad()
                    loss(*(tensor.index_select(0, rows) for tensor in samples)).backward()
                    optimizer.step()

    def score(self, rollout: Rollout) -> np.ndarray:
        """`forward`, checked, as a float64 array."""
        with torch.no_grad():
            bonuses = torch.as_tensor(self(rollout)).detach().cpu().double().numpy()
        name, shape = type(self).__name__, tuple(rollout.terminated.shape)
        if bonuses.shape != shape:
            raise ValueError(
                f"{name} must return one number per step, shape {shape}, not shape {bonuses.shape}."
            )
        if not np.isfinite(bonuses).all():
            raise FloatingPointError(f"a bonus from {name} is not finite.")
        return bonuses

    def get_extra_state(self) -> dict[str, Any]:
        return {
            name: value.state_dict()
            for name, value in vars(self).items()
            if isinstance(value, torch.optim.Optimizer)
        }

    def set_extra_state(self, state: dict[str, Any]) -> None:
        for name, optimizer_state in state.items():
            getattr(self, name).load_state_dict(optimizer_state)
