"""The "L2" baseline of the PILOT paper, which does not define it. This is our reading."""

from typing import Any

from torch import Tensor

from agents.bonuses.base import Bonus, Rollout
from agents.bonuses.dynamics import ForwardModel
from agents.bonuses.encoding import ActionEncoding, ObservationEncoding


class L2Bonus(Bonus):
    """The squared error of a forward model in observation space, before it has seen the rollout."""

    def __init__(self, observations: ObservationEncoding, actions: ActionEncoding, **training: Any) -> None:
        super().__init__(observations, actions, **training)
        self.forward_model = ForwardModel(observations.size, actions.size)
        self.forward_optimizer = self.optimizer(self.forward_model)

    def forward(self, rollout: Rollout) -> Tensor:
        transitions = rollout.obs, rollout.actions, rollout.next_obs
        error = self.forward_model.error(*transitions)
        self.fit(self.forward_optimizer, self.forward_model.loss, *transitions)
        return error
