"""An agent over NumPy arrays. Use any framework inside it.

benchmark check FILE
benchmark run-all --agents FILE,ppo
"""

from pathlib import Path

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector import VectorEnv

from agents import Agent, Policy


class RandomSearch(Agent):
    """Improves a linear policy by trying perturbations of it, one in each env."""

    num_envs = 16

    # Keyword arguments are settings: --set spread=0.2, or `sweep` in a suite.
    def __init__(self, observation_space: Space, action_space: Space, seed: int, spread: float = 0.5) -> None:
        super().__init__(observation_space, action_space, seed)
        if not isinstance(observation_space, spaces.Box) or len(observation_space.shape) != 1:
            raise ValueError("RandomSearch needs vector observations.")
        self.spread = spread
        self.generator = np.random.default_rng(seed)  # Draw every random number from the seed.
        self.weights = np.zeros((spaces.flatdim(action_space), spaces.flatdim(observation_space)))

    def train(self, env: VectorEnv, budget: int) -> None:
        while True:  # At the budget, env.step raises and so ends this loop. Do not catch that.
            trials = self.weights + self.spread * self.generator.standard_normal(
                (self.num_envs, *self.weights.shape)
            )
            obs, _ = env.reset()
            returns, playing = np.zeros(self.num_envs), np.ones(self.num_envs, bool)
            while playing.any():
                # An env that ends starts again at once; its last observation is in info["final_obs"].
                obs, rewards, terminated, truncated, _ = env.step(self.act(trials, obs))
                returns += rewards * playing
                playing &= ~(terminated | truncated)
            self.weights = trials[np.argsort(returns)[-self.num_envs // 4 :]].mean(axis=0)

    def policy(self, deterministic: bool, seed: int) -> Policy:
        # The harness scores this function. It must leave the agent as it is, generator included.
        return lambda obs: self.act(self.weights, obs)

    def act(self, weights: np.ndarray, obs: np.ndarray) -> np.ndarray:
        """Observations [envs, size] to actions: [envs, size] if continuous, [envs] if discrete."""
        outputs = (weights @ obs[:, :, None])[:, :, 0]
        if isinstance(self.action_space, spaces.Box):
            return np.clip(outputs, self.action_space.low, self.action_space.high)
        return outputs.argmax(axis=1)

    # These two are optional. `benchmark watch` needs them.
    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.save(file, self.weights)

    def load(self, path: Path) -> None:
        self.weights = np.load(path)
