"""Small tasks with known answers."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Match(gym.Env):
    """Each step shows a target, and pays for an action that matches it. The best return is 0."""

    def __init__(self, action_space):
        self.action_space = action_space
        self.observation_space = spaces.Box(-1, 1, (spaces.flatdim(action_space),))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._show(), {}

    def step(self, action):
        assert action in self.action_space
        reward = -float(np.square(spaces.flatten(self.action_space, action) - self.target).mean())
        self.steps += 1
        return self._show(), reward, False, self.steps == 8, {}

    def _show(self):
        size = self.observation_space.shape[0]
        discrete = isinstance(self.action_space, spaces.Discrete)
        self.target = (
            np.eye(size)[self.np_random.integers(size)] if discrete else self.np_random.uniform(-1, 1, size)
        )
        return self.target.astype(np.float32)


class Counter(gym.Env):
    """Shows the step number and pays 1. Episodes last `length` steps, and end as `ending` says."""

    observation_space = spaces.Box(0, np.inf, (1,))
    action_space = spaces.Box(-0.5, 0.5, (1,))

    def __init__(self, length, ending):
        self.length, self.ending = length, ending

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        over = self.steps == self.length
        obs = np.full(1, self.steps, np.float32)
        return obs, 1.0, over and self.ending != "truncated", over and self.ending != "terminated", {}


class Spaces(gym.Env):
    """Random observations from any space."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        terminated, truncated = self.np_random.random(2) < 0.1
        return self.observation_space.sample(), float(np.sum(action)), bool(terminated), bool(truncated), {}
