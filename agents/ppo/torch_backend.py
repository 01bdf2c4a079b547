"""Stable-Baselines3's own inference, advantages and update, for any policy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.utils import obs_as_tensor

from agents.ppo.trace import Trace, select


class TorchBackend:
    def __init__(self, model: stable_baselines3.PPO) -> None:
        self._model, self._policy = model, model.policy

    def start_rollout(self, trace: Trace, generator: np.random.Generator) -> None:
        self._trace = trace
        if self._model.use_sde:
            self._policy.reset_noise(self._model.n_envs)

    def act(self, obs: Any, step: int) -> np.ndarray:
        model, trace, space = self._model, self._trace, self._model.action_space
        if model.use_sde and model.sde_sample_freq > 0 and step % model.sde_sample_freq == 0:
            self._policy.reset_noise(model.n_envs)
        with torch.no_grad():
            actions, values, log_probs = (
                part.cpu().numpy() for part in self._policy(obs_as_tensor(obs, model.device))
            )
        trace.actions[step] = actions.reshape(model.n_envs, -1)
        trace.values[step], trace.log_probs[step] = values.ravel(), log_probs
        if not isinstance(space, spaces.Box):
            return actions
        return (
            self._policy.unscale_action(actions)
            if self._policy.squash_output
            else np.clip(actions, space.low, space.high)
        )

    def values(self, obs: Any) -> np.ndarray:
        with torch.no_grad():
            return self._policy.predict_values(obs_as_tensor(obs, self._model.device)).cpu().numpy().ravel()

    def fill_buffer(self, obs: Any, rewards: np.ndarray, starts: np.ndarray) -> None:
        trace, buffer = self._trace, self._model.rollout_buffer
        values, log_probs = torch.from_numpy(trace.values), torch.from_numpy(trace.log_probs)
        for step in range(len(rewards)):
            buffer.add(
                select(obs, step),
                trace.actions[step],
                rewards[step],
                starts[step],
                values[step],
                log_probs[step],
            )
        buffer.compute_returns_and_advantage(torch.from_numpy(self.values(select(obs, -1))), trace.dones[-1])

    def update(self, generator: np.random.Generator) -> None:
        stable_baselines3.PPO.train(self._model)

    def frozen_policy(self, deterministic: bool, seed: int) -> Callable[[Any], np.ndarray]:
        seeds = np.random.default_rng(seed)

        def policy(obs: Any) -> np.ndarray:
            with torch.random.fork_rng():
                torch.manual_seed(seeds.integers(2**63))
                return self._policy.predict(obs, deterministic=deterministic)[0]

        return policy
