"""ICM, from "Curiosity-driven Exploration by Self-supervised Prediction" (Pathak et al. 2017)."""

from torch import Tensor

from agents.bonuses.base import Rollout
from agents.bonuses.dynamics import LatentDynamicsBonus


class ICMBonus(LatentDynamicsBonus):
    """The forward model's squared error in inverse-dynamics features, before it has seen the rollout."""

    def forward(self, rollout: Rollout) -> Tensor:
        transitions = self.transitions(rollout)
        error = self.forward_model.error(*transitions)
        self.train_forward_model(transitions)
        self.train_features(rollout)
        return error
