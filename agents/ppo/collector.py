"""The one rollout collector, above either backend."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.vec_env import VecEnv

from agents.ppo.compiled_backend import CompiledBackend
from agents.ppo.torch_backend import TorchBackend
from agents.ppo.trace import EpisodeEnd, Trace, stack

if TYPE_CHECKING:
    from agents.ppo.algorithm import PPO

Backend = CompiledBackend | TorchBackend


def gather(model: PPO, backend: Backend, env: VecEnv, callback: BaseCallback, trace: Trace) -> bool:
    """Step `env` until the trace is full. Returns False if the callback stops training."""
    listening = not (type(callback) is ConvertCallback and callback.callback is None)
    observe = model.obs_normalizer.observe
    obs: Any = model._last_obs
    trace.obs.append(obs)
    for step in range(len(trace.rewards)):
        executed = backend.act(obs, step)
        new_obs, rewards, dones, infos = env.step(executed)
        model.num_timesteps += env.num_envs
        # Kept current, so that training can go on after a stop in mid-rollout.
        model._last_obs = obs = observe(new_obs)
        model._last_episode_starts = dones
        if listening:
            callback.update_locals(
                {
                    "n_steps": step,
                    "obs_tensor": _as_tensor(trace.obs[-1]),
                    "actions": trace.actions[step].reshape(executed.shape).astype(executed.dtype),
                    "clipped_actions": executed,
                    "values": torch.from_numpy(trace.values[step, :, None]),
                    "log_probs": torch.from_numpy(trace.log_probs[step]),
                    "new_obs": new_obs,
                    "rewards": rewards,
                    "dones": dones,
                    "infos": infos,
                }
            )
            if not callback.on_step():
                return False
        trace.obs.append(obs)
        trace.executed.append(executed)
        trace.rewards[step], trace.dones[step] = rewards, dones
        if np.count_nonzero(dones):
            model._update_info_buffer(infos, dones)
            for index in dones.nonzero()[0].tolist():
                final_obs = observe(infos[index]["terminal_observation"], learn=False)
                trace.ends.append(
                    EpisodeEnd(step, index, final_obs, infos[index].get("TimeLimit.truncated", False))
                )
    return True


def finish(model: PPO, backend: Backend, trace: Trace, first_starts: np.ndarray, bonus_weight: float) -> None:
    """Fill the rollout buffer. Its rewards get the bonus first, so that advantages carry it back in time."""
    obs = stack(trace.obs)
    for part in obs.values() if isinstance(obs, dict) else [obs]:
        require_finite("an observation", part)
    require_finite("a reward", trace.rewards)
    rewards = model.reward_normalizer.scale(trace.rewards, trace.dones, model.gamma)
    if bonus_weight:
        bonuses = model.score_bonus(obs, trace)
        model.logger.record("bonus/mean", float(bonuses.mean()))
        model.logger.record("bonus/std", float(bonuses.std()))
        rewards += bonus_weight * (bonuses - bonuses.mean()) / (bonuses.std() or 1)
    if timeouts := [end for end in trace.ends if end.timed_out]:
        steps, envs, final_obs, _ = map(list, zip(*timeouts, strict=True))
        rewards[steps, envs] += model.gamma * backend.values(stack(final_obs))
    backend.fill_buffer(obs, rewards, np.concatenate([first_starts[None], trace.dones[:-1]]))


def require_finite(what: str, values: np.ndarray) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise FloatingPointError(f"{what} is not finite.")


def _as_tensor(obs: Any) -> Any:
    return (
        {key: torch.from_numpy(part) for key, part in obs.items()}
        if isinstance(obs, dict)
        else torch.from_numpy(obs)
    )
