"""PPO as a Stable-Baselines3 algorithm, with built-in normalisation and an optional bonus."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import HumanOutputFormat, Logger
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv

from agents.adam import Adam
from agents.archive import File, read_archive
from agents.bonuses.base import Bonus
from agents.bonuses.encoding import ActionEncoding, ObservationEncoding
from agents.contract import Policy
from agents.ppo import collector, saving
from agents.ppo.bonus_input import make_rollout
from agents.ppo.compiled_backend import CompiledBackend, can_compile
from agents.ppo.normalizer import ObservationNormalizer, RewardNormalizer
from agents.ppo.torch_backend import TorchBackend
from agents.ppo.trace import Trace
from agents.vec_env import GymVecEnv
from distractor_envs.checks import check_flag, check_integer, check_number

_ACTING, _SHUFFLING, _BONUS = range(3)


class PPO(stable_baselines3.PPO):
    """Stable-Baselines3's PPO, on compiled kernels wherever they compute the same thing.

    It takes all of SB3's arguments, and Gymnasium vector envs too.

    Args:
        n_steps: Steps per env in a rollout. By default a rollout has about 2048 steps over all envs.
        normalize_obs, normalize_reward: Running normalisation inside the agent, so that `predict` takes
            raw observations. On by default, unless the env is wrapped in VecNormalize.
        bonus, bonus_kwargs: A subclass of `Bonus` and its settings.
        bonus_weight: The weight of the standardised bonus in the normalised reward, at the start.
        bonus_final_weight, bonus_fade: The weight moves linearly to `bonus_final_weight` over the
            first `bonus_fade` of the steps given to `learn`.
        device: "auto" takes a GPU only for images.
        compiled: False keeps to SB3's code.
    """

    revision: ClassVar[int] = 1
    """Raised whenever the same settings and seed would train differently."""
    default_bonus: ClassVar[type[Bonus] | None] = None

    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: Any = 3e-4,
        n_steps: int | None = None,
        *args: Any,
        normalize_obs: bool | None = None,
        normalize_reward: bool | None = None,
        bonus: type[Bonus] | None = None,
        bonus_kwargs: dict[str, Any] | None = None,
        bonus_weight: float = 0.05,
        bonus_final_weight: float = 0.0,
        bonus_fade: float = 0.5,
        compiled: bool = True,
        _init_setup_model: bool = True,
        **kwargs: Any,
    ) -> None:
        if n_steps is None:
            n_steps = 64 * max(1, round(32 / getattr(env, "num_envs", 1)))  # Whole minibatches of 64.
        n_steps = check_integer("n_steps", n_steps, 1)
        super().__init__(policy, env, learning_rate, n_steps, *args, _init_setup_model=False, **kwargs)  # type: ignore[misc]
        self._chooses_device = kwargs.get("device", "auto") == "auto"
        by_default = self._vec_normalize_env is None
        self.normalize_obs = (
            by_default if normalize_obs is None else check_flag("normalize_obs", normalize_obs)
        )
        self.normalize_reward = (
            by_default if normalize_reward is None else check_flag("normalize_reward", normalize_reward)
        )
        self.bonus_class, self.bonus_kwargs = bonus or self.default_bonus, bonus_kwargs or {}
        self.bonus_weight = check_number("bonus_weight", bonus_weight, 0)
        self.bonus_final_weight = check_number("bonus_final_weight", bonus_final_weight, 0)
        self.bonus_fade = check_number("bonus_fade", bonus_fade, 1e-6, 1)
        self.compiled = check_flag("compiled", compiled)
        self._rollouts = 0
        self._check_settings()
        if _init_setup_model:
            self._setup_model()

    @property
    def uses_compiled_path(self) -> bool:
        return self.compiled and can_compile(self)

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.update_locals(
            {"env": env, "rollout_buffer": rollout_buffer, "n_rollout_steps": n_rollout_steps}
        )
        callback.on_rollout_start()
        self._rollouts += 1
        weight, first_starts = self.current_bonus_weight(), np.array(self._last_episode_starts)
        trace, backend = Trace(n_rollout_steps, env.num_envs, self.action_space), self._backend()
        backend.start_rollout(trace, self._generator(_ACTING))
        if not collector.gather(self, backend, env, callback, trace):
            return False
        collector.finish(self, backend, trace, first_starts, weight)
        if self.bonus is not None:
            self.logger.record("bonus/weight", weight)
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        self._backend().update(self._generator(_SHUFFLING))
        for parameter in self.policy.parameters():
            collector.require_finite("after the update, a weight", parameter.detach().cpu().numpy())
        self.obs_normalizer.settle()

    def current_bonus_weight(self) -> float:
        if self.bonus is None:
            return 0.0
        faded = min(1.0, self.num_timesteps / max(self._total_timesteps, 1) / self.bonus_fade)
        return self.bonus_weight * (1 - faded) + self.bonus_final_weight * faded

    def score_bonus(self, obs: Any, trace: Trace) -> np.ndarray:
        """Let the bonus score a rollout and learn from it. Returns float64 [steps, envs]."""
        assert self.bonus is not None
        with self._bonus_randomness():
            return self.bonus.score(make_rollout(self.bonus, obs, trace, self.device))

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> Any:
        """SB3's `predict`, on raw observations."""
        if not isinstance(observation, tuple):  # SB3 explains a tuple from `reset` better than we could.
            observation = self.obs_normalizer.apply(observation)
        return super().predict(observation, state, episode_start, deterministic)

    def frozen_policy(self, deterministic: bool, seed: int) -> Policy:
        """A quick `predict` for batches, valid until training goes on. It draws on no shared generator."""
        policy, normalize = self._backend().frozen_policy(deterministic, seed), self.obs_normalizer.apply
        return lambda obs: policy(normalize(obs))

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        self._entropy = int(np.random.randint(2**31)) if seed is None else seed

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        """Write settings, weights, optimisers, normalisers and the bonus as JSON and plain arrays."""
        if exclude or include:
            raise ValueError(
                "save() always writes the whole agent and nothing else; drop exclude and include."
            )
        saving.save(self, path)

    @classmethod
    def load(
        cls,
        path: File,
        env: Any = None,
        device: torch.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Read a file that `save` wrote, running no code from it.

        Keywords and `custom_objects` replace saved settings. Your own classes must be imported first,
        and functions, such as schedules, must be passed again in order to train on.
        """
        if print_system_info:
            stable_baselines3.get_system_info()
        return saving.load(cls, path, env, device, force_reset, {**(custom_objects or {}), **kwargs})

    def get_parameters(self) -> dict[str, dict]:
        return {**super().get_parameters(), "normalizers": saving.normalizer_state(self)}

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: torch.device | str = "auto"
    ) -> None:
        is_dict = isinstance(load_path_or_dict, dict)
        parameters = dict(load_path_or_dict if is_dict else read_archive(load_path_or_dict)["parameters"])
        normalizers = parameters.pop("normalizers", None)
        super().set_parameters(parameters, exact_match, device)
        if normalizers is not None:
            saving.set_normalizer_state(self, normalizers)

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        env = GymVecEnv(env) if isinstance(env, VectorEnv) else env
        return stable_baselines3.PPO._wrap_env(env, verbose, monitor_wrapper)

    def _check_settings(self) -> None:
        for name in ("batch_size", "n_epochs"):
            check_integer(name, getattr(self, name), 1)
        for name in ("gamma", "gae_lambda"):
            check_number(name, getattr(self, name), 0, 1)
        check_number("ent_coef", self.ent_coef)
        for name in ("learning_rate", "clip_range", "clip_range_vf", "target_kl", "vf_coef"):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                check_number(name, getattr(self, name), 0)
        if self.max_grad_norm != np.inf:
            check_number("max_grad_norm", self.max_grad_norm, 0)
        if self.bonus_kwargs and self.bonus_class is None:
            raise ValueError("bonus_kwargs needs a bonus.")

    def _setup_model(self) -> None:
        if isinstance(self.action_space, spaces.Discrete | spaces.MultiDiscrete) and np.any(
            self.action_space.start
        ):
            raise ValueError(f"Stable-Baselines3 numbers actions from 0, but {self.action_space} does not.")
        space = self.observation_space
        parts = space.values() if isinstance(space, spaces.Dict) else [space]
        if self._chooses_device and not any(map(is_image_space, parts)):
            self.device = torch.device("cpu")  # The compiled path is many times faster than a GPU.
        given = self.policy_kwargs
        if self.policy_class in self.policy_aliases.values() and "optimizer_class" not in given:
            options = given.get("optimizer_kwargs")
            options = {"eps": 1e-5} if options is None else options  # SB3's default, for torch's class alone.
            self.policy_kwargs = given | {"optimizer_class": Adam, "optimizer_kwargs": options}
        super()._setup_model()
        self.policy_kwargs = given
        self.obs_normalizer = ObservationNormalizer(self.observation_space, self.normalize_obs)
        self.reward_normalizer = RewardNormalizer(self.n_envs, self.normalize_reward)
        self.bonus: Bonus | None = None
        if self.bonus_class is not None:
            encodings = ObservationEncoding(self.observation_space), ActionEncoding(self.action_space)
            with self._bonus_randomness():
                self.bonus = self.bonus_class(*encodings, **self.bonus_kwargs).to(self.device)

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        reset_num_timesteps: bool = True,
        tb_log_name: str = "run",
        progress_bar: bool = False,
    ) -> tuple[int, BaseCallback]:
        saving.require_schedules(self)
        resets, has_logger = reset_num_timesteps or self._last_obs is None, self._custom_logger
        if not has_logger and self.tensorboard_log is None:
            # SB3's default logger leaves a folder in the temporary directory on every call.
            self.set_logger(Logger(None, [HumanOutputFormat(sys.stdout)] if self.verbose else []))
        try:
            setup = super()._setup_learn(
                total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
            )
        finally:
            self._custom_logger = has_logger
        if resets:
            self._last_obs = self.obs_normalizer.observe(self._last_obs)
            self.reward_normalizer.returns[:] = 0
        return setup

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        modules, variables = super()._get_torch_save_params()
        return modules + ["bonus"] * (self.bonus is not None), variables

    def _backend(self) -> collector.Backend:
        # Chosen anew each time, because users and callbacks may edit the policy or the optimiser.
        return CompiledBackend(self) if self.uses_compiled_path else TorchBackend(self)

    def _generator(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng(
            np.random.SeedSequence(self._entropy, spawn_key=(purpose, self._rollouts))
        )

    @contextlib.contextmanager
    def _bonus_randomness(self) -> Iterator[None]:
        """Seed torch for the bonus alone, so that its draws do not shift the policy's."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self._generator(_BONUS).integers(2**63)))
            yield
