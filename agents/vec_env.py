"""A Gymnasium vector env as a Stable-Baselines3 VecEnv."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

_FINAL_KEYS = ("final_obs", "final_info")


class GymVecEnv(VecEnv):
    """Follows SB3's conventions in every autoreset mode, and reports episodes as its Monitor does."""

    def __init__(self, env: VectorEnv) -> None:
        self.env = env
        mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._same_step = mode == AutoresetMode.SAME_STEP
        resets_singly = isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv) or env.metadata.get(
            "reset_mask"
        )
        if not self._same_step and not resets_singly:
            raise ValueError(
                f"{env} cannot reset one env alone, so its resets would pass for transitions. "
                "Make it with vectorization_mode='sync'."
            )
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._returns = np.zeros(env.num_envs)
        self._started = np.zeros(env.num_envs, int)
        self._clock = 0
        self._created = time.time()

    def reset(self) -> Any:
        obs, info = self.env.reset(seed=self._seeds[0], options=self._options[0] or None)
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._started[:] = 0, self._clock
        self.reset_infos = _split(info, self.num_envs)
        return obs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        return self.step(self._actions)

    def step(self, actions: np.ndarray) -> Any:
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        dones = terminated | truncated
        infos = _split(info, self.num_envs)
        self._returns += rewards
        self._clock += 1
        if np.count_nonzero(dones):
            final_infos = _split(info.get("final_info", {}), self.num_envs) if self._same_step else infos
            for index in dones.nonzero()[0].tolist():
                infos[index] = {
                    **final_infos[index],
                    "terminal_observation": info["final_obs"][index] if self._same_step else _row(obs, index),
                    "TimeLimit.truncated": not terminated[index],
                    "episode": self._end_episode(index),
                }
            if not self._same_step:
                obs, _ = self.env.reset(options={"reset_mask": dones.copy()})
        return obs, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Sequence[Any]:
        return self.env.render() or ()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        base: Any = self.env.unwrapped
        values = (
            base.get_attr(attr_name)
            if hasattr(base, "get_attr")
            else [getattr(base, attr_name)] * self.num_envs
        )
        return [values[index] for index in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._separate_envs(indices).set_attr(attr_name, [value] * self.num_envs)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return list(self._separate_envs(indices).call(method_name, *args, **kwargs))

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _separate_envs(self, indices: Any) -> SyncVectorEnv | AsyncVectorEnv:
        base = self.env.unwrapped
        if indices is not None or not isinstance(base, SyncVectorEnv | AsyncVectorEnv):
            raise NotImplementedError(
                "reaching into envs needs vectorization_mode='sync' or 'async', and no indices."
            )
        return base

    def _end_episode(self, index: int) -> dict[str, float]:
        episode = {
            "r": float(self._returns[index]),
            "l": self._clock - int(self._started[index]),
            "t": time.time() - self._created,
        }
        self._returns[index], self._started[index] = 0, self._clock
        return episode


def _row(batch: Any, index: int) -> Any:
    return (
        {key: part[index].copy() for key, part in batch.items()}
        if isinstance(batch, dict)
        else batch[index].copy()
    )


def _split(info: dict[str, Any], count: int) -> list[dict[str, Any]]:
    """Gymnasium's dict of masked arrays as a dict for each env."""
    infos: list[dict[str, Any]] = [{} for _ in range(count)]
    for key, values in info.items():
        mask = info.get(f"_{key}")
        if mask is None or key in _FINAL_KEYS:
            continue
        values = (
            _split(values, count)
            if isinstance(values, dict)
            else values.tolist()
            if values.ndim == 1
            else values
        )
        for one, value, present in zip(infos, values, mask.tolist(), strict=True):
            if present:
                one[key] = value
    return infos
