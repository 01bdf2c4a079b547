"""The wrapper that adds noise to one env."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from distractor_envs.checks import check_integer
from distractor_envs.layouts import ImageLayout, VectorLayout, has_image
from distractor_envs.options import NoiseOptions
from distractor_envs.streams import NoiseStream, rows_per_block
from distractor_envs.triggers import Interval, remote_control


class AddNoise(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Add task-irrelevant noise to the observations of any Gymnasium env.

    For the same seed and actions, rewards, ends and the task's own observation stay as they were.
    `info["noise_on"]` says whether the observation shows noise.

    Args:
        task_mean, task_std: The constants by which `noise_mix` standardises the flattened observation.
        **options: The fields of `NoiseOptions`.

    Raises:
        ValueError: An option is unknown, out of range or meaningless for this env.
    """

    def __init__(
        self, env: gym.Env, *, task_mean: ArrayLike = 0.0, task_std: ArrayLike = 1.0, **options: Any
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, task_mean=task_mean, task_std=task_std, **options)
        gym.Wrapper.__init__(self, env)
        self.noise_options = noise = NoiseOptions.from_keywords(options)
        self.noise_layout: ImageLayout | VectorLayout
        if has_image(env.observation_space):
            self.noise_layout = ImageLayout(env.observation_space, noise)
        else:
            self.noise_layout = VectorLayout(env.observation_space, noise, task_mean, task_std)
        self.observation_space = self.noise_layout.space
        by_action, by_region = noise.noise_trigger == "action", noise.noise_trigger == "region"
        self.noise_remote = remote_control(env.action_space, noise.noise_action) if by_action else None
        self.noise_region = self._checked_region() if by_region else None
        self._has_noise = not noise.clean
        self._silence = np.zeros(noise.noise_dims, np.float32)
        self._block: np.ndarray
        self._next_row: int
        self._restart_stream(None)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        task_obs, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._restart_stream(seed)
        return self._observe(task_obs, info, self.noise_remote is None)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        pressed = self.noise_remote is None or self.noise_remote.holds(action)
        task_obs, reward, terminated, truncated, info = self.env.step(action)
        obs, info = self._observe(task_obs, info, pressed)
        return obs, reward, terminated, truncated, info

    def unmix(self, obs: Any) -> Any:
        """Undo `noise_mix`, to rounding: the task's own observation, then the noise."""
        return self.noise_layout.unmix(obs) if isinstance(self.noise_layout, VectorLayout) else obs

    def _observe(self, task_obs: Any, info: dict[str, Any], pressed: bool) -> tuple[Any, dict[str, Any]]:
        if self._next_row == len(self._block):
            self._block = self._stream.draw(rows_per_block(self.noise_options.noise_dims))
            self._next_row = 0
        noise = self._block[self._next_row]
        self._next_row += 1
        layout, region = self.noise_layout, self.noise_region
        noise_on = pressed and self._has_noise
        if isinstance(layout, VectorLayout):
            state = task_obs if layout.is_flat else layout.flatten(task_obs)
            noise_on = noise_on and (region is None or region.holds(state))
            obs = layout.join(state, noise if noise_on else self._silence)
        else:
            noise_on = noise_on and (region is None or region.holds(info["task_state"]))
            obs = layout.join(task_obs, noise if noise_on else self._silence, self._stream, noise_on)
        return obs, {**info, "noise_on": noise_on}

    def _restart_stream(self, seed: int | None) -> None:
        self._stream = NoiseStream(self.noise_options, seed, self.noise_layout.task_size)
        self._block = self._stream.draw(0)
        self._next_row = 0

    def _checked_region(self) -> Interval:
        if isinstance(self.noise_layout, VectorLayout):
            size = self.noise_layout.task_size
        elif self.env.has_wrapper_attr("task_state_size"):
            size = self.env.get_wrapper_attr("task_state_size")
        else:
            raise ValueError(
                "noise_trigger='region' needs coordinates, which this image task lacks: "
                "give it the attribute task_state_size and info['task_state'], or use 'always' or 'action'."
            )
        if self.noise_options.noise_region is None:
            raise ValueError("noise_trigger='region' needs noise_region=(coordinate, low, high) on this env.")
        region = Interval(*self.noise_options.noise_region)
        check_integer("noise_region's coordinate", region.coordinate, 0, size - 1)
        return region
