"""Noise conditions: one spelling for each, and a short name."""

from dataclasses import asdict
from typing import Any

import gymnasium as gym

from distractor_envs import ENV_IDS, NoiseOptions
from distractor_envs.catalogue import TASKS
from distractor_envs.checks import check_choice
from distractor_envs.options import OPTION_NAMES

_DEFAULTS = asdict(NoiseOptions())


def resolve(env_id: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The ID and full options of an env, the same however the user wrote them.

    The ID is NoisyTV-… exactly when the action triggers the noise. Options that do nothing return to
    their defaults, so every way of asking for the clean task names one condition.
    """
    given = gym.spec(check_choice("env", env_id, ENV_IDS)).kwargs | options
    task = TASKS[given.pop("task")]
    if task.name != env_id.partition("-")[2]:
        raise ValueError("unknown option 'task'; the env ID names the task.")
    noise = NoiseOptions(**{name: given.pop(name) for name in OPTION_NAMES if name in given})
    resolved = asdict(noise)
    region = list(noise.noise_region or task.constants["region"])
    resolved["noise_region"] = None if region == task.constants["region"] else region
    resolved["noise_action"] = noise.noise_action or None
    if noise.noise_dims == 0:
        resolved |= {name: _DEFAULTS[name] for name in ("noise_scale", "noise_kind", "noise_mix")}
    # A clean run keeps a custom trigger, because it counts the steps on which that trigger holds.
    if noise.clean and resolved["noise_action"] is None and resolved["noise_region"] is None:
        resolved["noise_trigger"] = "always"
    prefix = "NoisyTV" if resolved["noise_trigger"] == "action" else "Noisy"
    return f"{prefix}-{task.name}", resolved | given


def is_clean(options: dict[str, Any]) -> bool:
    return options["noise_dims"] == 0 and options["noise_pixels"] == 0


def describe(options: dict[str, Any]) -> str:
    """Such as "clean", "5 dims" or "20 dims, drift, TV". Different options get different names."""
    sizes = [f"{options[f'noise_{unit}']} {unit}" for unit in ("dims", "pixels") if options[f"noise_{unit}"]]
    words = sizes or ["clean"]
    for name, value in options.items():
        if name in ("noise_dims", "noise_pixels") or (name in _DEFAULTS and value == _DEFAULTS[name]):
            continue
        if name in ("noise_kind", "noise_trigger"):
            words.append("TV" if value == "action" else value)
        else:
            words.append("mixed" if name == "noise_mix" else f"{name.removeprefix('noise_')}={value}")
    return ", ".join(words)
