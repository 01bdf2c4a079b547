"""Inference, advantages and the update on Numba kernels, in place on the policy's own weights."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import stable_baselines3
from gymnasium import spaces
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.utils import explained_variance

from agents.ppo.flat_policy import FlatPolicy, can_flatten
from agents.ppo.kernels import epoch
from agents.ppo.kernels.policy import act, estimate_advantages
from agents.ppo.trace import Trace, select


def can_compile(model: stable_baselines3.PPO) -> bool:
    return type(model.rollout_buffer) in (RolloutBuffer, DictRolloutBuffer) and can_flatten(model.policy)


def _parts(obs: Any) -> list[np.ndarray]:
    return [obs[key] for key in sorted(obs)] if isinstance(obs, dict) else [obs]


def _count(batch: Any) -> int:
    return len(_parts(batch)[0])


def _as_one_batch(obs: Any, shape: Any) -> Any:
    if isinstance(obs, dict):
        return {key: _as_one_batch(part, shape[key]) for key, part in obs.items()}
    return obs.reshape(-1, *shape)


class _Actor:
    """The `act` kernel, bound to a policy and to the trace that it fills."""

    def __init__(self, flat: FlatPolicy, space: spaces.Space, trace: Trace) -> None:
        steps, envs, size = trace.actions.shape
        self._gaussian = isinstance(space, spaces.Box)
        bounds = (
            np.array([space.low, space.high]).reshape(2, -1)
            if isinstance(space, spaces.Box)
            else np.zeros((2, 1))
        )
        work = flat.workspace(envs)
        self._network = flat.weights, flat.layers, flat.critic, flat.log_std, work, bounds
        self._outputs = trace.actions, trace.values, trace.log_probs
        self._noise = np.zeros((steps, envs, flat.layers[-1]["outputs"]), np.float32)
        self._read = flat.reader(work)
        self._flat_shape, self._action_shape = (envs, size), (envs, *(space.shape or ()))
        self._dtype = np.result_type(np.float32, bounds) if self._gaussian else np.dtype(np.int64)

    def draw_noise(self, generator: np.random.Generator) -> None:
        draw = generator.standard_normal if self._gaussian else generator.gumbel
        self._noise[:] = draw(size=self._noise.shape)

    def act(self, obs: Any, step: int) -> np.ndarray:
        vectors, front = self._read(obs)
        if len(vectors) != self._flat_shape[0]:
            raise ValueError(f"got {len(vectors)} observations for {self._flat_shape[0]} envs.")
        executed = np.empty(self._flat_shape, self._dtype)
        act(*self._network, vectors, front, self._noise, step, *self._outputs, executed)
        return executed if self._flat_shape == self._action_shape else executed.reshape(self._action_shape)


class CompiledBackend:
    def __init__(self, model: stable_baselines3.PPO) -> None:
        self._model, self._flat = model, FlatPolicy(model.policy)

    def start_rollout(self, trace: Trace, generator: np.random.Generator) -> None:
        self._trace = trace
        self._actor = _Actor(self._flat, self._model.action_space, trace)
        self._actor.draw_noise(generator)

    def act(self, obs: Any, step: int) -> np.ndarray:
        return self._actor.act(obs, step)

    def values(self, obs: Any) -> np.ndarray:
        trace = Trace(1, _count(obs), self._model.action_space)
        _Actor(self._flat, self._model.action_space, trace).act(obs, 0)
        return trace.values[0]

    def fill_buffer(self, obs: Any, rewards: np.ndarray, starts: np.ndarray) -> None:
        trace, buffer = self._trace, self._model.rollout_buffer
        for stored, seen in zip(_parts(buffer.observations), _parts(obs), strict=True):
            stored[:] = seen[:-1]
        buffer.actions[:], buffer.rewards[:] = trace.actions, rewards
        buffer.episode_starts[:], buffer.values[:], buffer.log_probs[:] = (
            starts,
            trace.values,
            trace.log_probs,
        )
        buffer.pos, buffer.full = buffer.buffer_size, True
        discounts = float(buffer.gamma), float(buffer.gae_lambda)
        last_values = self.values(select(obs, -1))
        estimate_advantages(
            buffer.rewards, buffer.values, trace.dones, last_values, *discounts, buffer.advantages
        )
        buffer.returns = buffer.advantages + buffer.values

    def update(self, generator: np.random.Generator) -> None:
        model, flat, buffer = self._model, self._flat, self._model.rollout_buffer
        model._update_learning_rate(model.policy.optimizer)
        settings, size = self._settings(), buffer.values.size
        vectors = (buffer.values, buffer.log_probs, buffer.advantages, buffer.returns)
        work = flat.workspace(settings.batch_size)
        obs, front = flat.reader(work)(_as_one_batch(buffer.observations, buffer.obs_shape))
        samples = epoch.Samples(
            *(np.ascontiguousarray(part, np.float32).reshape(size, -1) for part in (obs, buffer.actions)),
            *(np.ascontiguousarray(part, np.float32).reshape(size) for part in vectors),
        )
        network = flat.weights, flat.layers, flat.critic, flat.log_std, work
        adam = flat.gradient, flat.first_moment, flat.second_moment
        steps = flat.adopt_optimizer_state()
        epochs = []
        for _ in range(model.n_epochs):
            statistics = np.zeros((math.ceil(size / settings.batch_size), len(epoch.STATISTICS)))
            taken = epoch.run_epoch(
                *network, *adam, steps, samples, front, generator.permutation(size), settings, statistics
            )
            steps += taken
            model._n_updates += 1
            epochs.append(statistics[: taken + 1])
            if taken < len(statistics):
                break
        flat.set_optimizer_steps(steps)
        self._log(epochs, settings)

    def frozen_policy(self, deterministic: bool, seed: int) -> Callable[[Any], np.ndarray]:
        generator, space = np.random.default_rng(seed), self._model.action_space
        actors: dict[int, _Actor] = {}

        def policy(obs: Any) -> np.ndarray:
            count = _count(obs)
            if count not in actors:
                actors[count] = _Actor(self._flat, space, Trace(1, count, space))
            if not deterministic:
                actors[count].draw_noise(generator)
            return actors[count].act(obs, 0)

        return policy

    def _settings(self) -> epoch.Settings:
        model: Any = self._model
        progress, adam = model._current_progress_remaining, model.policy.optimizer.param_groups[0]
        numbers = (
            model.clip_range(progress),
            math.inf if model.clip_range_vf is None else model.clip_range_vf(progress),
            model.ent_coef,
            model.vf_coef,
            math.inf if model.target_kl is None else model.target_kl,
            model.max_grad_norm,
            adam["lr"],
            *adam["betas"],
            adam["eps"],
        )
        return epoch.Settings(int(model.batch_size), bool(model.normalize_advantage), *map(float, numbers))

    def _log(self, epochs: list[np.ndarray], settings: epoch.Settings) -> None:
        """Record what SB3's update records."""
        model, buffer, last = self._model, self._model.rollout_buffer, epochs[-1][-1]
        records = dict(zip(epoch.STATISTICS, np.concatenate(epochs).mean(axis=0), strict=True))
        records["approx_kl"] = epochs[-1][:, epoch.APPROX_KL].mean()
        records["loss"] = (
            last[epoch.POLICY_LOSS]
            + settings.ent_coef * last[epoch.ENTROPY_LOSS]
            + settings.vf_coef * last[epoch.VALUE_LOSS]
        )
        records["explained_variance"] = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        records["clip_range"] = settings.clip_range
        if model.clip_range_vf is not None:
            records["clip_range_vf"] = settings.clip_range_vf
        if self._flat.log_std >= 0:
            records["std"] = np.exp(model.policy.log_std.detach().numpy()).mean()
        for name, value in records.items():
            model.logger.record(f"train/{name}", float(value))
        model.logger.record("train/n_updates", model._n_updates, exclude="tensorboard")
