"""From a suite to the list of its runs. Whatever can be refused is refused here, before any training."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym

from benchmark import conditions
from benchmark.keys import AgentKey, Protocol, RunKey, canonical
from benchmark.plugins import building
from benchmark.plugins.sources import Source, describe_error, find_source
from benchmark.running.job import Job
from benchmark.suite import MAX_RUNS, Entry, Group, Suite, combinations
from distractor_envs import NOISE_REVISION
from distractor_envs.catalogue import TASKS
from distractor_envs.checks import check_choice, check_integer
from distractor_envs.factory import add_noise, make_raw_env
from distractor_envs.options import OPTION_NAMES

DEFAULT_EVALUATIONS = 10


class CannotBuildError(ValueError):
    """An agent's constructor refused its spaces or settings, or failed."""


@dataclass(frozen=True)
class Setting:
    """A setting from the command line, for one agent or, with no `agent`, for all."""

    agent: str
    name: str
    value: Any


def plan(suite: Suite, settings: tuple[Setting, ...] = ()) -> list[Job]:
    """The suite's distinct runs, seed by seed, so that a study cut short has whole tables."""
    if (size := suite.size) > MAX_RUNS:
        raise ValueError(f"this plan has {size:,} runs, and the limit is {MAX_RUNS:,}.")
    names = {name: None for group in suite.groups for entry in group.agents for name in _names(entry)}
    for setting in settings:
        if setting.agent:
            check_choice("agent in --set", setting.agent, names)
    jobs: dict[RunKey, Job] = {}
    with contextlib.closing(_Planner(suite.folder, settings)) as planner:
        for group in suite.groups:
            for job in planner.jobs(group):
                jobs.setdefault(job.key, job)
    return sorted(jobs.values(), key=lambda job: job.key.seed)


def _names(entry: Entry) -> list[str]:
    return [name for name in (entry.name, entry.agent, Path(entry.agent).name) if name]


class _Planner:
    """Remembers what it has checked, so that planning grows with the distinct choices, not with the runs."""

    def __init__(self, folder: Path, settings: tuple[Setting, ...]) -> None:
        self._folder, self._settings = folder, settings
        self._raw_envs: dict[str, gym.Env] = {}
        self._sources: dict[str, Source] = {}
        self._tried: set[tuple[str, ...]] = set()

    def close(self) -> None:
        for env in self._raw_envs.values():
            env.close()

    def jobs(self, group: Group) -> Iterator[Job]:
        envs = dict(self._protocols(group))
        for entry in group.agents:
            if entry.agent not in self._sources:
                self._sources[entry.agent] = find_source(entry.agent, self._folder)
            source = self._sources[entry.agent]
            kind = source.load()
            for agent in self._agent_keys(entry, source, kind):
                for protocol, env in envs.items():
                    self._try_building(kind, agent, protocol, env)
                    for seed in range(group.seeds):
                        yield Job(RunKey(protocol, agent, seed), source, group.time_limit)

    def _protocols(self, group: Group) -> Iterator[tuple[Protocol, gym.Env]]:
        eval_every = min(group.eval_every or math.ceil(group.steps / DEFAULT_EVALUATIONS), group.steps)
        rest = (
            group.action_repeat,
            group.steps,
            eval_every,
            group.eval_episodes,
            group.eval_actions,
            group.tuning,
        )
        for env_id in group.envs:
            for sweep in group.condition_sweeps():
                for given in combinations(sweep):
                    resolved_id, options = conditions.resolve(env_id, given)
                    protocol = Protocol(resolved_id, options, NOISE_REVISION, *rest)
                    try:
                        yield protocol, self._make_env(protocol)
                    except ValueError as error:
                        raise ValueError(f"{env_id}: {error}") from error

    def _make_env(self, protocol: Protocol) -> gym.Env:
        task, kwargs = TASKS[protocol.task], dict(protocol.options)
        noise = {name: kwargs.pop(name) for name in OPTION_NAMES}
        check_integer("max_episode_steps", kwargs.pop("max_episode_steps", 1), 1)
        identity = _plain([task.name, kwargs], "options")
        if identity not in self._raw_envs:
            self._raw_envs[identity] = env = make_raw_env(task, **kwargs)
            if kwargs:  # Gymnasium's tasks take any value, and fail only when they use it.
                try:
                    env.reset(seed=0)
                    env.step(env.action_space.sample())
                except Exception as error:
                    raise ValueError(f"the task fails with {kwargs}: {describe_error(error)}") from error
        return add_noise(task, self._raw_envs[identity], **noise)

    def _agent_keys(self, entry: Entry, source: Source, kind: type) -> Iterator[AgentKey]:
        flags = {one.name: one.value for one in self._settings if not one.agent or one.agent in _names(entry)}
        revision = building.revision(source, kind)
        for swept in combinations(entry.sweep):
            try:
                settings = building.changed_settings(kind, entry.settings | swept | flags)
                _plain(settings, "settings")
            except ValueError as error:
                raise ValueError(f"{entry.name or source.label}: {error}") from error
            # A name of the user's own stands for the entry's fixed settings.
            shown = {
                name: value for name, value in settings.items() if not entry.name or name in swept | flags
            }
            suffix = " ".join(
                f"{name}={canonical(value).replace(chr(34), '')}" for name, value in shown.items()
            )
            name = (entry.name or source.label) + f" ({suffix})" * bool(suffix)
            yield AgentKey(name, source.label, revision, settings)

    def _try_building(self, kind: type, agent: AgentKey, protocol: Protocol, env: gym.Env) -> None:
        """Build the agent if a value of a setting, or the kind of its spaces, is new for it."""
        spaces = (
            type(env.observation_space).__name__,
            str(env.observation_space.dtype),
            type(env.action_space).__name__,
        )
        features = [spaces, *((name, repr(value)) for name, value in agent.settings.items())]
        untried = {(agent.source, agent.revision, *feature) for feature in features} - self._tried
        if not untried:
            return
        self._tried |= untried
        try:
            building.build(kind, env.observation_space, env.action_space, 0, agent.settings)
        except (Exception, SystemExit) as error:
            cause = describe_error(error).removeprefix("ValueError: ")
            raise CannotBuildError(f"cannot build {agent.name} for {protocol.env}: {cause}") from error


def _plain(value: Any, what: str) -> str:
    try:
        return canonical(value)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{what} must be finite numbers, text, true, false, lists or tables, not {value}."
        ) from error
