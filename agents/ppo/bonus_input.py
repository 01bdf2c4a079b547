"""From the collector's trace to the tensors that a bonus gets."""

from typing import Any

import numpy as np
import torch

from agents.bonuses.base import Bonus, Rollout
from agents.ppo.trace import Trace, stack


def make_rollout(bonus: Bonus, obs: Any, trace: Trace, device: torch.device) -> Rollout:
    """`obs` is [steps + 1, envs, ...]. Where an episode ended, its final observation replaces the reset."""
    encoded = bonus.observations.encode(obs)
    next_obs, truncated = encoded[1:].clone(), torch.zeros(trace.dones.shape, dtype=torch.bool)
    if trace.ends:
        steps, envs, final_obs, timed_out = map(list, zip(*trace.ends, strict=True))
        next_obs[steps, envs] = bonus.observations.encode(stack(final_obs))
        truncated[steps, envs] = torch.from_numpy(np.array(timed_out, bool))
    actions = bonus.actions.encode(np.array(trace.executed))
    terminated = torch.from_numpy(trace.dones) & ~truncated
    # A copy, because `obs` goes on to train the policy whatever the bonus does to its input.
    return Rollout(
        *(part.to(device) for part in (encoded[:-1].clone(), actions, next_obs, terminated, truncated))
    )
