"""What the collector records during one rollout."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_action_dim


class EpisodeEnd(NamedTuple):
    step: int
    env: int
    final_obs: Any
    timed_out: bool


class Trace:
    """Arrays are [steps, envs, ...]. `obs` ends with the observation after the last step."""

    def __init__(self, steps: int, envs: int, action_space: spaces.Space) -> None:
        self.obs: list[Any] = []
        self.executed: list[np.ndarray] = []
        self.ends: list[EpisodeEnd] = []
        self.actions = np.empty((steps, envs, get_action_dim(action_space)), np.float32)
        self.values, self.log_probs, self.rewards = np.empty((3, steps, envs), np.float32)
        self.dones = np.empty((steps, envs), bool)


def stack(observations: list[Any]) -> Any:
    """Arrays, or dicts of arrays, joined along a new first axis."""
    if isinstance(observations[0], dict):
        return {key: np.array([obs[key] for obs in observations]) for key in observations[0]}
    return np.array(observations)


def select(obs: Any, index: Any) -> Any:
    return {key: part[index] for key, part in obs.items()} if isinstance(obs, dict) else obs[index]
