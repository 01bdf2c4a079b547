"""What a saved PPO agent holds, and how it is rebuilt without running code from the file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import (
    ConstantSchedule,
    FloatSchedule,
    LinearSchedule,
    check_for_correct_spaces,
)

from agents.archive import Code, File, name_of, read_archive, write_archive
from agents.bonuses.base import Bonus

if TYPE_CHECKING:
    from agents.ppo.algorithm import PPO


_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf")
_SETTINGS = (
    "n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "normalize_advantage", "ent_coef", "vf_coef",
    "max_grad_norm", "use_sde", "sde_sample_freq", "rollout_buffer_class", "rollout_buffer_kwargs",
    "target_kl", "policy_kwargs", "verbose", "seed", "normalize_obs", "normalize_reward", "bonus_kwargs",
    "bonus_weight", "bonus_final_weight", "bonus_fade", "compiled",
)  # fmt: skip
_PROGRESS = (
    "num_timesteps",
    "_total_timesteps",
    "_current_progress_remaining",
    "_n_updates",
    "_rollouts",
    "_entropy",
)
# A file can name a class only under these keys, and only a subclass that is already imported.
_BASE_CLASSES: dict[str, type] = {
    "policy": ActorCriticPolicy,
    "bonus": Bonus,
    "rollout_buffer_class": RolloutBuffer,
    "activation_fn": torch.nn.Module,
    "features_extractor_class": BaseFeaturesExtractor,
    "optimizer_class": torch.optim.Optimizer,
}


@dataclass(frozen=True)
class UnsavedSchedule:
    """The last value of a schedule that was a function. It is enough for acting, but not for training."""

    value: float

    def __call__(self, progress_remaining: float) -> float:
        return self.value


def save(model: PPO, file: File) -> None:
    settings = {name: getattr(model, name) for name in _SETTINGS}
    settings |= {
        "policy": model.policy_class,
        "bonus": model.bonus_class,
        "stats_window_size": model._stats_window_size,
        "tensorboard_log": model.tensorboard_log and str(model.tensorboard_log),
    }
    progress = model._current_progress_remaining
    write_archive(
        file,
        {
            "algorithm": "ppo",
            "revision": model.revision,
            "observation_space": model.observation_space,
            "action_space": model.action_space,
            "n_envs": model.n_envs,
            "settings": settings,
            "schedules": {name: _describe_schedule(getattr(model, name), progress) for name in _SCHEDULES},
            "progress": {name: getattr(model, name) for name in _PROGRESS},
            "episodes": [model._last_obs, model._last_episode_starts, model.reward_normalizer.returns],
            "parameters": model.get_parameters(),
        },
    )


def load[Model: PPO](
    cls: type[Model], file: File, env: Any, device: Any, force_reset: bool, overrides: dict[str, Any]
) -> Model:
    saved = read_archive(file)
    settings = saved["settings"] | {
        name: _build_schedule(value) for name, value in saved["schedules"].items()
    }
    if cls.default_bonus is not None and settings["bonus"] != Code(name_of(cls.default_bonus)):
        raise ValueError(f"{file} does not hold a {cls.__name__} agent; PPO.load opens any of them.")
    settings = {key: _resolve(key, value) for key, value in (settings | overrides).items()}
    seed = settings.pop("seed")
    model = cls(env=env, device=device, _init_setup_model=False, **settings)
    if model.env is None:
        model.observation_space, model.action_space = saved["observation_space"], saved["action_space"]
        model.n_envs = saved["n_envs"]
    else:
        check_for_correct_spaces(model.env, saved["observation_space"], saved["action_space"])
        model.env.seed(seed)
    model._setup_model()
    model.set_parameters(saved["parameters"], device=device)
    model.seed = seed
    for name in _PROGRESS:
        setattr(model, name, saved["progress"][name])
    if "seed" in overrides:
        model.set_random_seed(seed)
    if not force_reset and model.n_envs == saved["n_envs"]:
        model._last_obs, model._last_episode_starts, model.reward_normalizer.returns = saved["episodes"]
    if model.use_sde:
        model.policy.reset_noise()
    return model


def normalizer_state(model: PPO) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(moments) for name, moments in _moments(model).items()}


def set_normalizer_state(model: PPO, state: dict[str, torch.Tensor]) -> None:
    moments = _moments(model)
    if moments.keys() != state.keys():
        raise ValueError("these weights were trained with another normalize_obs than this agent has.")
    for name, values in state.items():
        moments[name][:] = values.cpu().numpy()


def require_schedules(model: PPO) -> None:
    for name in _SCHEDULES:
        if isinstance(_unwrap(getattr(model, name)), UnsavedSchedule):
            raise ValueError(
                f"{name} was a function, which is not saved. To train on, use load(..., {name}=...)."
            )


def _moments(model: PPO) -> dict[str, np.ndarray]:
    return {
        "returns": model.reward_normalizer.moments,
        **{f"running/{key}": moments for key, moments in model.obs_normalizer.running.items()},
        **{f"settled/{key}": moments for key, moments in model.obs_normalizer.settled.items()},
    }


def _unwrap(schedule: Any) -> Any:
    return schedule.value_schedule if isinstance(schedule, FloatSchedule) else schedule


def _describe_schedule(schedule: Any, progress_remaining: float) -> Any:
    schedule = _unwrap(schedule)
    if type(schedule) is ConstantSchedule:
        return schedule.val
    if type(schedule) is LinearSchedule:
        return {"linear": [schedule.start, schedule.end, schedule.end_fraction]}
    return {"last_value": float(schedule(max(progress_remaining, 0)))} if callable(schedule) else schedule


def _build_schedule(description: Any) -> Any:
    match description:
        case {"linear": arguments}:
            return LinearSchedule(*arguments)
        case {"last_value": value}:
            return UnsavedSchedule(value)
    return description


def _resolve(setting: str, value: Any, key: str = "") -> Any:
    """Replace the names of classes in a setting by the classes."""
    if isinstance(value, dict):
        return {inner: _resolve(setting, item, inner) for inner, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_resolve(setting, item, key) for item in value)
    if not isinstance(value, Code):
        return value
    base = _BASE_CLASSES.get(key or setting)
    known = {name_of(subclass): subclass for subclass in _family(base)} if base else {}
    if value.name not in known:
        remedy = "import it first, or pass" if base else "pass"
        raise ValueError(
            f"the saved {setting} needs {value.name}, and code is not saved: "
            f"{remedy} load(..., {setting}=...)."
        )
    return known[value.name]


def _family(base: type) -> Iterator[type]:
    yield base
    subclasses: list[type] = base.__subclasses__()
    for subclass in subclasses:
        yield from _family(subclass)
