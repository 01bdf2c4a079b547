"""Our own runs and imported ones in one form, cut at the step that a report scores."""

import bisect
import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from benchmark.conditions import describe, is_clean, resolve
from benchmark.importing.records import EVALUATION, TRAINING_EPISODES, ImportedRun
from benchmark.keys import AgentKey, Protocol, RunKey
from benchmark.records import Run
from distractor_envs.options import OPTION_NAMES

FINISHED, FAILED, MISSING = "finished", "failed", "missing"
# Crafter's own analysis also scores the episodes of the last tenth of training.
TRAINING_BINS = 10
_COUNTED_AS = {"action": "remote", "region": "region"}


def _condition(options: dict[str, Any]) -> str:
    """One name, in whatever order a file lists the options."""
    return describe({name: options[name] for name in (*OPTION_NAMES, *sorted(options)) if name in options})


class Entrant(NamedTuple):
    """Runs are pooled only under one entrant. An imported one has no key."""

    name: str
    key: AgentKey | None
    measure: str = EVALUATION

    @property
    def self_reported(self) -> bool:
        return self.key is None


@dataclass(frozen=True)
class Arena:
    """A task under a noise condition and, unless the results were imported, a protocol."""

    task: str
    condition: str
    protocol: Protocol | None
    options: dict[str, Any] = field(compare=False)

    @classmethod
    def of(cls, protocol: Protocol) -> Arena:
        return cls(protocol.task, _condition(protocol.options), protocol, protocol.options)

    @property
    def counter(self) -> str | None:
        """The name under which runs count the steps that set off this noise, if anything sets it off."""
        return None if is_clean(self.options) else _COUNTED_AS.get(self.options.get("noise_trigger", ""))

    def without_noise(self, same_trigger: bool) -> Arena:
        """The clean arena. With `same_trigger`, the one whose runs count a custom trigger too."""
        kept = ("noise_trigger", "noise_action", "noise_region") if same_trigger else ()
        own = {
            name: value for name, value in self.options.items() if name in kept or name not in OPTION_NAMES
        }
        options = own | {"noise_dims": 0, "noise_pixels": 0}
        if self.protocol is None:
            return Arena(self.task, _condition(options), None, options)
        env, options = resolve(f"Noisy-{self.task}", options)
        return Arena.of(replace(self.protocol, env=env, options=options))


@dataclass(frozen=True)
class Trial:
    """One seed of one entrant in one arena. Only a finished one has a curve."""

    entrant: Entrant
    arena: Arena
    seed: int | str
    status: str
    steps: list[int] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)
    """The mean return at each step."""
    diagnostics: list[dict[str, float]] = field(default_factory=list)
    bins: dict[str, list[int]] = field(default_factory=dict)
    """From `Run.training`: "step", "actions" and the triggers' counts."""
    achievements: dict[str, float] = field(default_factory=dict)
    """The percentage of training episodes that unlocked each."""

    def share(self, counter: str) -> float | None:
        """Of the training actions, those on which a trigger held."""
        if counter not in self.bins or not any(self.bins["actions"]):
            return None
        return sum(self.bins[counter]) / sum(self.bins["actions"])


def absent_trial(key: RunKey, status: str) -> Trial:
    return Trial(Entrant(key.agent.name, key.agent), Arena.of(key.protocol), key.seed, status)


def trial_of_run(run: Run, step: float = math.inf) -> Trial:
    evaluations = [one for one in run.evaluations if one.step <= step]
    if not evaluations:
        return absent_trial(run.key, MISSING if run.error is None else FAILED)
    training = run.training
    kept = bisect.bisect_right(training.get("step", []), step)
    episodes = sum(training.get("episodes", [])[:kept])
    unlocked = training.get("achievements", {}) if episodes else {}
    return replace(
        absent_trial(run.key, FINISHED),
        steps=[one.step for one in evaluations],
        returns=[math.fsum(one.returns) / len(one.returns) for one in evaluations],
        diagnostics=[one.diagnostics for one in evaluations],
        bins={
            name: training[name][:kept]
            for name in ("step", "actions", *_COUNTED_AS.values())
            if training.get(name)
        },
        achievements={name: 100 * sum(counts[:kept]) / episodes for name, counts in unlocked.items()},
    )


def trial_of_import(run: ImportedRun, step: float = math.inf) -> Trial:
    entrant = Entrant(run.agent, None, run.measure)
    arena = Arena(run.env, _condition(run.options), None, run.options)
    kept = bisect.bisect_right(run.steps, step)
    if not kept:
        return Trial(entrant, arena, run.seed, MISSING)
    steps = np.array(run.steps[:kept])
    if run.measure == TRAINING_EPISODES:  # One episode is too noisy a score.
        ends = np.ceil(np.arange(1, TRAINING_BINS + 1) * steps[-1] / TRAINING_BINS).astype(int)
        steps = ends[np.searchsorted(ends, steps)]
    points, which = np.unique(steps, return_inverse=True)
    returns = np.bincount(which, run.returns[:kept]) / np.bincount(which)
    rates = {name: 100 * sum(map(bool, counts[:kept])) / kept for name, counts in run.achievements.items()}
    return Trial(entrant, arena, run.seed, FINISHED, points.tolist(), returns.tolist(), achievements=rates)
