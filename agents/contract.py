"""What the harness asks of every agent, built-in or not."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from gymnasium.vector import VectorEnv

Policy = Callable[[Any], np.ndarray]
"""Maps a batch of observations to a batch of actions. Each row is one episode, from its first step on."""


class Agent(ABC):
    """A learner over NumPy arrays.

    Its settings are the further keyword arguments of its constructor. One that takes `**settings`
    lists them in a class attribute, `default_settings`.
    """

    revision: ClassVar[int] = 1
    """Raised whenever the same settings and seed would train differently. A plug-in's source counts too."""

    num_envs: int = 1
    """How many copies of the task `train` steps at once."""

    def __init__(self, observation_space: Space, action_space: Space, seed: int) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.seed = seed

    @abstractmethod
    def train(self, env: VectorEnv, budget: int) -> None:
        """Learn from `env` until its `step` raises, which it does after `budget` steps over all copies.

        The env resets within the step that ends an episode, and puts that episode's last observation
        in `info["final_obs"]`. The harness seeds it, so call `env.reset()` with no seed.
        """

    @abstractmethod
    def policy(self, deterministic: bool, seed: int) -> Policy:
        """The policy as of the last completed update. Using it must not change the agent.

        The harness asks for it from within `env.step` and has finished with it before that returns.
        `deterministic` asks for the most likely action; otherwise sample, with `seed`.
        """

    def diagnostics(self) -> dict[str, float]:
        """Numbers to store beside each evaluation, such as means since the last call."""
        return {}

    def save(self, path: Path) -> None:  # noqa: B027
        """Write the trained agent to a file, if it can be saved."""

    def load(self, path: Path) -> None:
        """Take over what `save` wrote, so that `policy` acts as the trained agent did."""
        raise NotImplementedError(f"{type(self).__name__} cannot load a saved agent.")


class ResumableAgent(Agent):
    """An agent whose runs are long enough to be worth continuing after an interruption."""

    between_steps: Callable[[], None] = staticmethod(lambda: None)
    """Set by the harness, and may save a checkpoint. `train` calls it before it chooses each action."""

    @abstractmethod
    def save_checkpoint(self, path: Path) -> None:
        """Write all that training depends on: weights, optimisers, replay, generators, observations."""

    @abstractmethod
    def load_checkpoint(self, path: Path) -> None:
        """The next `train` goes on from here without a reset, on an env that the harness has restored."""
