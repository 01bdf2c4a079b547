"""The three kinds of agent class, each built into the one contract."""

import copy
import inspect
from typing import Any

import torch
from gymnasium import Space
from stable_baselines3.common.base_class import BaseAlgorithm

from agents import PPO, Agent, Bonus
from agents.sb3 import SB3Agent
from benchmark.plugins.sources import Source
from distractor_envs.checks import check_choice

# Arguments that the harness supplies, or that would only make files or noise.
_NOT_SETTINGS = {"env", "seed", "bonus", "tensorboard_log", "_init_setup_model"}


def revision(source: Source, kind: type) -> str:
    """The declared revision of whatever of ours the agent runs on, and a digest of a plug-in's source."""
    declared = getattr(PPO if issubclass(kind, Bonus) else kind, "revision", None)
    return "-".join(str(part) for part in (declared, source.source_digest()) if part is not None)


def default_settings(kind: type) -> dict[str, Any]:
    if issubclass(kind, Agent):
        return getattr(kind, "default_settings", None) or _keyword_defaults(kind, positional=3)
    algorithm, bonus = _algorithm_and_bonus(kind)
    settings = {"num_envs": None, "policy": None} | _keyword_defaults(algorithm, positional=2)
    return (_keyword_defaults(bonus, positional=2) if bonus else {}) | settings


def changed_settings(kind: type, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that differ from the defaults. Raises ValueError for one that the agent does not take."""
    defaults = default_settings(kind)
    if not defaults and settings:
        raise ValueError(f"unknown setting {next(iter(settings))!r}; this agent has none.")
    return {
        name: value
        for name, value in sorted(settings.items())
        if value != defaults[check_choice("setting", name, defaults)]
    }


def build(
    kind: type, observation_space: Space, action_space: Space, seed: int, settings: dict[str, Any]
) -> Agent:
    observation_space, action_space, settings = copy.deepcopy((observation_space, action_space, settings))
    action_space.seed(seed)
    if issubclass(kind, Agent):
        return kind(observation_space, action_space, seed, **settings)
    algorithm, bonus = _algorithm_and_bonus(kind)
    if bonus is not None:
        own = _keyword_defaults(bonus, 2).keys() - _keyword_defaults(algorithm, 2).keys()
        chosen = {name: settings.pop(name) for name in own if name in settings}
        settings |= {"bonus": bonus, "bonus_kwargs": settings.get("bonus_kwargs", {}) | chosen}
    policy_kwargs = settings.get("policy_kwargs")
    if isinstance(policy_kwargs, dict) and "activation_fn" in policy_kwargs:
        name = check_choice(
            "activation_fn", policy_kwargs["activation_fn"], torch.nn.modules.activation.__all__
        )
        policy_kwargs["activation_fn"] = getattr(torch.nn, name)
    return SB3Agent(algorithm, observation_space, action_space, seed, **settings)


def _algorithm_and_bonus(kind: Any) -> tuple[type[BaseAlgorithm], type[Bonus] | None]:
    if issubclass(kind, Bonus):
        return PPO, kind
    return kind, kind.default_bonus if issubclass(kind, PPO) else None


def _keyword_defaults(kind: type, positional: int) -> dict[str, Any]:
    """The constructor's arguments after the first few, following **kwargs up into base classes."""
    defaults: dict[str, Any] = {}
    for base in kind.__mro__[:-1]:
        if "__init__" not in vars(base):
            continue
        parameters = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        for index, one in enumerate(parameters):
            named = one.kind == one.KEYWORD_ONLY or (
                one.kind == one.POSITIONAL_OR_KEYWORD and index >= positional
            )
            if named and one.name not in _NOT_SETTINGS:
                defaults.setdefault(one.name, one.default)
        if not any(one.kind == one.VAR_KEYWORD for one in parameters):
            break
    return defaults
