"""An exploration bonus. It runs on the benchmark's compiled PPO, like the built-in ones.

benchmark check FILE
benchmark run-all --agents FILE,ppo,pilot
"""

import torch
from torch.nn.functional import mse_loss

from agents import Bonus, Rollout
from agents.bonuses.encoding import ActionEncoding, ObservationEncoding, mlp


class Disagreement(Bonus):
    """Pays where several forward models disagree about the next observation."""

    # Keyword arguments are settings: --set members=5, or `sweep` in a suite.
    def __init__(self, observations: ObservationEncoding, actions: ActionEncoding, members: int = 3) -> None:
        super().__init__(observations, actions)
        inputs, outputs = observations.size + actions.size, observations.size
        self.models = torch.nn.ModuleList(mlp(inputs, 64, outputs) for _ in range(members))
        self.adam = self.optimizer(self.models)

    def forward(self, rollout: Rollout) -> torch.Tensor:
        # obs, actions and next_obs are float32 [steps, envs, size], whatever the task.
        inputs = torch.cat([rollout.obs, rollout.actions], dim=-1)
        predictions = torch.stack([model(inputs) for model in self.models])
        self.fit(self.adam, self.loss, inputs, rollout.next_obs)  # Gradients are on only in here.
        # One number for each step, [steps, envs]. PPO standardises it, so its scale does not matter.
        return predictions.var(dim=0).mean(dim=-1)

    def loss(self, inputs: torch.Tensor, next_obs: torch.Tensor) -> torch.Tensor:
        return torch.stack([mse_loss(model(inputs), next_obs) for model in self.models]).sum()
