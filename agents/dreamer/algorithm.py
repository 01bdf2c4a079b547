"""Dreamer and the gated Dreamer as Stable-Baselines3 algorithms."""

import secrets
import sys
import time
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import HumanOutputFormat, Logger
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.utils import check_for_correct_spaces, is_vectorized_observation, safe_mean
from stable_baselines3.common.vec_env import VecEnv, VecTransposeImage

from agents.archive import File, write_archive
from agents.dreamer.learner import PREDICTING
from agents.dreamer.settings import GatedSettings, Settings
from agents.dreamer.trainer import Trainer, batch_of_one, read_dreamer
from agents.dreamer.world_model import State
from agents.vec_env import GymVecEnv
from distractor_envs.checks import check_choice, check_integer

POLICIES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")


class Dreamer(BaseAlgorithm):
    """DreamerV3: Hafner et al., "Mastering diverse control tasks through world models".

    Args:
        policy: Any of SB3's three names. The networks follow the observation space whichever it is.
        env: An ID, a Gymnasium env or vector env, or a VecEnv.
        settings: Fields of `agents.dreamer.settings.Settings`, such as `preset="12m"` or `device`.
    """

    settings_class: ClassVar[type[Settings]] = Settings

    def __init__(
        self,
        policy: str,
        env: Any,
        *,
        seed: int | None = None,
        verbose: int = 0,
        tensorboard_log: str | None = None,
        stats_window_size: int = 100,
        _spaces: tuple[Any, Any] | None = None,
        **settings: Any,
    ) -> None:
        check_choice("policy", policy, POLICIES)
        if env is None and _spaces is None:
            raise ValueError(f"{type(self).__name__} needs an env.")
        resolved = self.settings_class.resolve(**settings)
        super().__init__(
            BasePolicy,
            env,
            resolved.learning_rate,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device=resolved.device,
            support_multi_env=True,
            seed=None if seed is None else check_integer("seed", seed, 0, 2**32 - 1),
        )
        if self.env is None:
            assert _spaces is not None
            (self.observation_space, self.action_space), self.n_envs = _spaces, resolved.num_envs
        elif _spaces is not None:
            check_for_correct_spaces(self.env, *_spaces)
        elif settings.get("num_envs") not in (None, self.n_envs):
            raise ValueError(
                f"num_envs is {settings['num_envs']}, but the env has {self.n_envs}; leave it out."
            )
        self.settings = self.settings_class.resolve(**settings | {"num_envs": self.n_envs})
        self._setup_model()

    def learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        log_interval: int | None = 4,
        tb_log_name: str = "Dreamer",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train for that many steps over all envs, logging every `log_interval` episodes."""
        if self.env is None:
            raise ValueError("learn() needs an env; pass one to load() or set_env().")
        self.trainer.prepare(check_integer("total_timesteps", _whole(total_timesteps), 0))
        resets, has_logger = reset_num_timesteps or self._last_obs is None, self._custom_logger
        if not has_logger and self.tensorboard_log is None:
            # SB3's default logger leaves a folder in the temporary directory on every call.
            self.set_logger(Logger(None, [HumanOutputFormat(sys.stdout)] if self.verbose else []))
        end, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        self._custom_logger = has_logger
        if resets:
            self.trainer.begin(self._last_obs)
        callback.on_training_start(locals(), globals())
        callback.on_rollout_start()
        while self.num_timesteps < end:
            step = self.trainer.step(self.env)
            self._last_obs = step["new_obs"]
            self.num_timesteps += self.n_envs
            self._update_info_buffer(step["infos"], step["dones"])
            callback.update_locals(step)
            if not callback.on_step():
                break
            self.trainer.update_as_due()
            before, self._episode_num = self._episode_num, self._episode_num + int(step["dones"].sum())
            if log_interval and self._episode_num // log_interval > before // log_interval:
                self.dump_logs()
        callback.on_rollout_end()
        callback.on_training_end()
        return self

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The action and the next state. As with RecurrentPPO, pass that state to the next call.

        `episode_start` marks the envs whose state to forget. With no state, all start afresh.
        """
        if isinstance(observation, tuple):
            raise ValueError(
                "predict() takes the observation alone, not the (observation, info) from reset()."
            )
        learner = self.trainer.learner
        observation = observation if isinstance(observation, dict) else np.asarray(observation)
        is_batch = is_vectorized_observation(observation, self.observation_space)
        obs = learner.observations.gather(observation if is_batch else batch_of_one(observation))
        memory = self._recall(state, episode_start, len(next(iter(obs.values()))))
        memory, _ = learner.act(memory, obs, self._predict_generator, deterministic)
        arrays = tuple(part.cpu().numpy() for part in memory)
        actions = learner.actions.for_env(arrays[-1])
        return actions if is_batch else actions.squeeze(0), arrays

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        """Write settings, weights and the optimiser as JSON and plain arrays. Replay is left out."""
        if exclude or include:
            raise ValueError(
                "save() always writes the whole agent and nothing else; drop exclude and include."
            )
        write_archive(path, self.trainer.saved_agent() | {"num_timesteps": self.num_timesteps})

    @classmethod
    def load(  # type: ignore[override]
        cls, path: File, env: Any = None, device: torch.device | str = "auto", **changes: Any
    ) -> Self:
        """Read a file that `save` wrote, running no code from it. Keywords replace saved settings."""
        saved = read_dreamer(path)
        owner = GatedDreamer if saved["algorithm"] == "gated-dreamer" else Dreamer
        if owner.settings_class is not cls.settings_class:
            raise ValueError(f"{path} holds a {owner.__name__}; use {owner.__name__}.load.")
        arguments = saved["learner"]["settings"] | {
            "seed": saved["seed"],
            "device": device,
            "precision": "auto",
        }
        spaces = saved["observation_space"], saved["action_space"]
        model = cls(POLICIES[0], env, _spaces=spaces, **arguments | changes)
        model.trainer.learner.restore(saved["learner"])
        model.trainer.steps = saved["steps"]
        model.num_timesteps = saved.get("num_timesteps", saved["steps"])
        return model

    def get_parameters(self) -> dict[str, dict]:
        return {"model": self.trainer.learner.model.state_dict()}

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: torch.device | str = "auto"
    ) -> None:
        is_dict = isinstance(load_path_or_dict, dict)
        weights = (
            load_path_or_dict["model"] if is_dict else read_dreamer(load_path_or_dict)["learner"]["weights"]
        )
        self.trainer.learner.model.load_state_dict(weights, strict=exact_match)

    def dump_logs(self) -> None:
        seconds = max((time.time_ns() - self.start_time) / 1e9, sys.float_info.epsilon)
        if self.ep_info_buffer:
            self.logger.record("rollout/ep_rew_mean", safe_mean([info["r"] for info in self.ep_info_buffer]))
            self.logger.record("rollout/ep_len_mean", safe_mean([info["l"] for info in self.ep_info_buffer]))
        self.logger.record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.record("train/n_updates", self.trainer.learner.optimiser.updates, exclude="tensorboard")
        for name, mean in self.trainer.take_means().items():
            self.logger.record(name, mean)
        self.logger.dump(self.num_timesteps)

    def _setup_model(self) -> None:
        self.set_random_seed(self.seed)
        seed = secrets.randbits(32) if self.seed is None else self.seed
        self.trainer = Trainer(self.observation_space, self.action_space, seed, self.settings)
        self._predict_generator = self.trainer.learner.new_generator(seed, PREDICTING)

    def _recall(self, state: Any, episode_start: Any, count: int) -> State:
        blank = self.trainer.learner.model.initial_state(count)
        if state is None:
            return blank
        if [np.shape(part) for part in state] != [part.shape for part in blank]:
            raise ValueError(f"state must be what predict() last returned for these {count} env(s), or None.")
        if episode_start is None:
            episode_start = np.zeros(count, bool)
        if np.size(episode_start) != count:
            raise ValueError(f"episode_start needs one flag for each of the {count} env(s).")
        goes_on = ~np.asarray(episode_start, bool).reshape(count, 1)
        return State(*(blank.h.new_tensor(part * goes_on) for part in state))

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        env = GymVecEnv(env) if isinstance(env, VectorEnv) else env
        wrapped = BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)
        # SB3 moves the channels of images to the front, and Dreamer would only move them back.
        return wrapped.venv if wrapped is not env and isinstance(wrapped, VecTransposeImage) else wrapped


class GatedDreamer(Dreamer):
    """Dreamer with an AWAC actor, and a gate that picks one of the two actors at each step.

    It also takes the fields of `agents.dreamer.settings.GatedSettings`. The gate draws its choice even
    when `predict` is deterministic.
    """

    settings_class = GatedSettings


def _whole(steps: Any) -> Any:
    """SB3's users write 1e5."""
    return int(steps) if isinstance(steps, float) and steps.is_integer() else steps
