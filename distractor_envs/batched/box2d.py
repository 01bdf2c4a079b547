"""Box2D tasks. Each copy needs a world of its own, so the batch saves only the wrappers' work."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Box2DSimulator:
    def __init__(self, copies: list[gym.Env]) -> None:
        self._copies = copies
        self.obs = np.zeros((len(copies), spaces.flatdim(copies[0].observation_space)), np.float32)

    def reset(self, index: int, seed: int | None, options: dict[str, Any] | None) -> None:
        self.obs[index] = self._copies[index].reset(seed=seed, options=options)[0]

    def step(
        self, actions: np.ndarray, rewards: np.ndarray, terminated: np.ndarray, restarting: np.ndarray | None
    ) -> int:
        for index, copy in enumerate(self._copies):
            # A step draws from the generator and stirs the world, which the next episode inherits.
            if restarting is None or not restarting[index]:
                self.obs[index], rewards[index], terminated[index], _, _ = copy.step(actions[index])
        return int(np.count_nonzero(terminated))
