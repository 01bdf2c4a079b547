"""RE3, from "State Entropy Maximization with Random Encoders for Efficient Exploration" (Seo et al. 2021)."""

import torch
from torch import Tensor

from agents.bonuses.base import Bonus, Rollout
from agents.bonuses.encoding import ActionEncoding, ObservationEncoding
from distractor_envs.checks import check_integer

_QUERIES_AT_ONCE = 128  # Keeps the distances in the processor's cache.


class RE3Bonus(Bonus):
    """log(1 + the distance from the next state to its k-th nearest past state), in frozen random features.

    The paper searches its whole replay buffer. We keep a uniform sample of `memory_size` past states,
    so that a step costs the same however long training runs.
    """

    memory: Tensor
    seen: Tensor

    def __init__(
        self,
        observations: ObservationEncoding,
        actions: ActionEncoding,
        features: int = 32,
        k: int = 3,
        memory_size: int = 2048,
    ) -> None:
        super().__init__(observations, actions)
        self.encoder = observations.encoder(check_integer("features", features, 1)).requires_grad_(False)
        self.k = check_integer("k", k, 1)
        self.register_buffer("memory", torch.zeros(check_integer("memory_size", memory_size, k), features))
        self.register_buffer("seen", torch.tensor(0))

    def forward(self, rollout: Rollout) -> Tensor:
        states = self.encoder(rollout.next_obs).flatten(0, 1)
        if self.seen >= self.k:
            distances = kth_distance(states, self.memory[: int(self.seen)], self.k)
        else:  # With no past yet, the rollout is its own memory, in which each state also finds itself.
            distances = kth_distance(states, states, min(self.k + 1, len(states)))
        self._remember(states)
        return distances.log1p().view(rollout.terminated.shape)

    def _remember(self, states: Tensor) -> None:
        """Reservoir sampling: every state so far is kept with the same probability."""
        seen, size = int(self.seen), len(self.memory)
        chosen = torch.arange(seen, seen + len(states))
        chosen = torch.where(
            chosen < size, chosen, (torch.rand(len(states), dtype=torch.float64) * (chosen + 1)).long()
        )
        # Of the states that draw one slot, the latest wins.
        winners = torch.full((size + 1,), -1).scatter_reduce(
            0, chosen.clamp(max=size), torch.arange(len(states)), "amax"
        )[:size]
        self.memory[winners >= 0] = states[winners[winners >= 0]]
        self.seen += len(states)


def kth_distance(queries: Tensor, points: Tensor, k: int) -> Tensor:
    """For queries [n, d], the Euclidean distance [n] to the k-th nearest of points [m, d]."""
    # Random features share a large offset, which would cost the squared norms their precision.
    centre = points.mean(dim=0)
    queries, points = queries - centre, points - centre
    norms = points.square().sum(dim=1)
    nearest = [
        torch.addmm(norms, chunk, points.T, alpha=-2).topk(k, largest=False).indices[:, -1]
        for chunk in queries.split(_QUERIES_AT_ONCE)
    ]
    return (queries - points[torch.cat(nearest)]).norm(dim=1)
