"""Crafter as a Gymnasium env that is repeatable from its seed."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from distractor_envs.checks import check_flag
from distractor_envs.crafter.game import Game


class CrafterEnv(gym.Env):
    """`reset(seed=n)` starts the episodes of `crafter.Env(seed=n)`. Death terminates.

    `info` has "achievements" and "inventory" (counts by name), "semantic" (the map), and the
    player's position as "task_state". With `reward=False` every reward is zero.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012
    task_state_size = 2

    def __init__(self, reward: bool = True, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        # A given seed keeps Crafter off NumPy's global generator.
        unseeded = int(self.np_random.integers(2**31))
        self._game = Game(check_flag("reward", reward), unseeded)
        self.observation_space = spaces.Box(0, 255, self._game.observation_space.shape, np.uint8)
        self.action_space = spaces.Discrete(self._game.action_space.n)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._game._seed, self._game._episode = seed, 0
        self._frame = self._game.reset()
        return self._frame.copy(), self._info(self._game._sem_view())

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self._game.action_names):  # Crafter would read -1 as the last action.
            raise ValueError(f"the action {action!r} is outside {self.action_space}.")
        self._frame, reward, _, info = self._game.step(action)
        return self._frame.copy(), reward, info["discount"] == 0, False, self._info(info["semantic"])

    def render(self) -> Any:
        # Crafter's own render() draws from the world's generator at night, which would change the episode.
        return None if self.render_mode is None else self._frame.copy()

    def _info(self, semantic: np.ndarray) -> dict[str, Any]:
        player = self._game._player
        return {
            "achievements": dict(player.achievements),
            "inventory": dict(player.inventory),
            "semantic": semantic,
            "task_state": np.array(player.pos, np.float32),
        }
