"""Noise, time limits and autoreset around a batched simulator."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from distractor_envs.checks import check_integer
from distractor_envs.layouts import VectorLayout
from distractor_envs.streams import NoiseStream, rows_per_block
from distractor_envs.wrapper import AddNoise


class Simulator(Protocol):
    """Copies of one task. `obs` is float32 [envs, size], and is overwritten in place."""

    obs: np.ndarray

    def reset(self, index: int, seed: int | None, options: dict[str, Any] | None) -> None: ...

    def step(
        self, actions: np.ndarray, rewards: np.ndarray, terminated: np.ndarray, restarting: np.ndarray | None
    ) -> int:
        """Step the copies, fill `rewards`, set `terminated` where it holds, and count those.

        The copies marked in `restarting` are reset next, so they need no step.
        """


class BatchedEnv(VectorEnv):
    """Gives what a SyncVectorEnv over the single envs gives, in each autoreset mode."""

    def __init__(
        self,
        simulator: Simulator,
        single: AddNoise,
        max_episode_steps: int | None,
        autoreset_mode: AutoresetMode,
    ) -> None:
        assert isinstance(single.noise_layout, VectorLayout)
        self.num_envs = count = len(simulator.obs)
        self.metadata = {"autoreset_mode": autoreset_mode, "render_modes": [], "reset_mask": True}
        self.single_observation_space = single.observation_space
        self.single_action_space = single.action_space
        self.observation_space = batch_space(single.observation_space, count)
        self.action_space = batch_space(single.action_space, count)
        self._action_shape = self.action_space.shape
        self._simulator, self._single, self._layout = simulator, single, single.noise_layout
        self._same_step = autoreset_mode == AutoresetMode.SAME_STEP
        self._autoreset = autoreset_mode != AutoresetMode.DISABLED

        unlimited = max_episode_steps in (None, -1)
        self._time_limit = math.inf if unlimited else check_integer("max_episode_steps", max_episode_steps, 1)
        self._clock = 0
        self._deadlines = np.zeros(count)
        self._first_deadline = 0.0
        self._never_reset = True
        self._ended: np.ndarray | None = None

        dims = single.noise_options.noise_dims
        self._remote = single.noise_remote if dims else None
        self._region = single.noise_region if dims else None
        self._triggered = self._remote is not None or self._region is not None
        self._everyone = np.ones(count, bool)
        self._noise_on = np.full(count, dims > 0)
        self._streams = [
            NoiseStream(single.noise_options, None, self._layout.task_size) for _ in range(count)
        ]
        # Row `_row` is in the current observations, and later rows await later steps.
        self._block = np.empty((rows_per_block(dims * math.ceil(count / 64)), count, dims), np.float32)
        self._draw_block()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is None or isinstance(seed, int):
            seed = [None if seed is None else seed + index for index in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} seeds, one for each env, not {len(seed)}.")
        options = dict(options or {})
        mask = np.array(options.pop("reset_mask", self._everyone))
        if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, at least one true, not {mask!r}.")
        if self._never_reset and not mask.all():
            raise ResetNeeded("the first reset must include every env.")
        self._never_reset = False
        for index in mask.nonzero()[0].tolist():
            self._advance_noise(index, seed[index])
            self._reset_task(index, seed[index], options or None)
        if self._ended is not None:
            self._ended &= ~mask
            self._ended = self._ended if self._ended.any() else None
        return self._observe(), {"noise_on": self._noise_on & mask, "_noise_on": mask}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions = np.asarray(actions)
        if actions.shape != self._action_shape:
            raise ValueError(f"expected actions of shape {self._action_shape}, not {actions.shape}.")
        restarting = self._ended
        if self._never_reset or (restarting is not None and not self._autoreset):
            raise ResetNeeded("call reset() before step(), and after each episode if autoreset is disabled.")
        if restarting is not None:
            actions = actions.copy()
            actions[restarting] = 0  # These actions are ignored, so even a NaN must do no harm.

        count = self.num_envs
        rewards, terminated, truncated = np.empty(count), np.zeros(count, bool), np.zeros(count, bool)
        terminations = self._simulator.step(actions, rewards, terminated, restarting)
        self._clock += 1
        self._row += 1
        if self._row == len(self._block):
            self._draw_block()
        if self._remote is not None:
            self._noise_on = self._remote.holds_for_each(actions)
        elif self._region is not None:
            self._noise_on = self._region.holds_for_each(self._simulator.obs)

        info: dict[str, Any] = {"_noise_on": self._everyone.copy()}
        if restarting is not None:
            self._ended = None
            rewards[restarting], terminated[restarting] = 0, False
            for index in restarting.nonzero()[0].tolist():
                self._reset_task(index)
        if terminations or self._clock >= self._first_deadline:
            np.less_equal(self._deadlines, self._clock, out=truncated)
            self._end_episodes(terminated | truncated, info)
            self._first_deadline = float(self._deadlines.min())
        info["noise_on"] = self._noise_on.copy()
        return self._observe(), rewards, terminated, truncated, info

    def unmix(self, obs: np.ndarray) -> np.ndarray:
        """Undo `noise_mix`, as `AddNoise.unmix` does."""
        return self._layout.unmix(obs)

    def close_extras(self, **kwargs: Any) -> None:
        self._single.close()

    def _observe(self) -> np.ndarray:
        noise = self._block[self._row]
        if self._triggered:
            noise = np.where(self._noise_on[:, None], noise, np.float32(0))
        return self._layout.join(self._simulator.obs, noise)

    def _end_episodes(self, ended: np.ndarray, info: dict[str, Any]) -> None:
        indices = ended.nonzero()[0].tolist()
        if not indices:
            return
        if not self._same_step:
            self._ended = ended
            return
        obs, final_obs = self._observe(), np.empty(self.num_envs, object)
        info["final_obs"], info["_final_obs"] = final_obs, ended.copy()
        info["final_info"] = {"noise_on": self._noise_on & ended, "_noise_on": ended.copy()}
        info["_final_info"] = ended
        for index in indices:
            final_obs[index] = obs[index]
            self._advance_noise(index)
            self._reset_task(index)

    def _reset_task(self, index: int, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._simulator.reset(index, seed, options)
        self._deadlines[index] = self._clock + self._time_limit
        if self._triggered:
            self._noise_on[index] = self._region is not None and self._region.holds(
                self._simulator.obs[index]
            )

    def _advance_noise(self, index: int, seed: int | None = None) -> None:
        """Give one env its next row of noise while the others keep theirs."""
        rows = self._block[self._row :, index]
        if seed is None:
            rows[:-1] = rows[1:]
            rows[-1:] = self._streams[index].draw(1)
        else:
            self._streams[index] = NoiseStream(self._single.noise_options, seed, self._layout.task_size)
            rows[:] = self._streams[index].draw(len(rows))

    def _draw_block(self) -> None:
        for index, stream in enumerate(self._streams):
            self._block[:, index] = stream.draw(len(self._block))
        self._row = 0
