"""PILOT, from "Predictive Improvement through Latent space OpTimisation"."""

from torch import Tensor

from agents.bonuses.base import Rollout
from agents.bonuses.dynamics import LatentDynamicsBonus


class PILOTBonus(LatentDynamicsBonus):
    """The forward model's squared error before its update on this rollout, minus its error after.

    The paper gives no formula. Both errors use the same φ, so that a change of features does not pass
    for progress. The difference keeps its sign: clipping it at zero would pay for noise, on which the
    error rises as often as it falls.
    """

    def forward(self, rollout: Rollout) -> Tensor:
        self.train_features(rollout)
        transitions = self.transitions(rollout)
        before = self.forward_model.error(*transitions)
        self.train_forward_model(transitions)
        return before - self.forward_model.error(*transitions)
