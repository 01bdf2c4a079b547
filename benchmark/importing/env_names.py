"""Other projects' names for our tasks."""

import json
import re
from dataclasses import asdict
from typing import Any

from benchmark.conditions import resolve
from distractor_envs.catalogue import TASKS
from distractor_envs.checks import check_choice
from distractor_envs.options import OPTION_NAMES, NoiseOptions

_PREFIXES = {"noisy": "Noisy", "noisytv": "NoisyTV"}


def _squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _spellings() -> dict[str, str]:
    names = {name: name for name in TASKS}
    names |= dict.fromkeys(("crafter", "crafter_reward", "CrafterReward-v1"), "Crafter-v1")
    for name in (name for name, task in TASKS.items() if task.family == "dmc"):
        short = name.removesuffix("-v0")
        for stem in (name, short, short.removeprefix("ball_in_")):
            names |= {f"{prefix}{stem}": name for prefix in ("", "dmc_", "dm_control/")}
    return {_squashed(spelling): name for spelling, name in names.items()}


_TASK_BY_SPELLING = _spellings()


def resolve_env(env: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The task and its full options. Only our own IDs have noise by default; an unknown name is kept."""
    env = env.removeprefix("distractor_envs:")
    start, _, rest = env.partition("-")
    prefix = _PREFIXES.get(start.lower())
    task = _TASK_BY_SPELLING.get(_squashed(rest if prefix else env))
    if task is None or prefix is None:
        options = {"noise_dims": 0} | options
    for name in options:
        if name.startswith("noise_"):
            check_choice("option", name, OPTION_NAMES)
    if task is None:
        resolved = options | asdict(
            NoiseOptions(**{name: options[name] for name in OPTION_NAMES if name in options})
        )
    else:
        resolved = resolve(f"{prefix or 'Noisy'}-{task}", options)[1]
    return task or env, json.loads(json.dumps(resolved, allow_nan=False))  # As it will be read back.
