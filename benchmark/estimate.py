"""How long a run should take, going by stored runs."""

import collections
import contextlib
import functools
import statistics
import time

from gymnasium.vector import AutoresetMode

from agents import Bonus
from benchmark.conditions import describe
from benchmark.keys import Protocol, RunKey, canonical
from benchmark.records import Run
from benchmark.running.envs import make_envs
from benchmark.running.job import Job
from benchmark.store import PUBLISHED, Results, published_suites
from distractor_envs.catalogue import BATCHED_TASKS, IMAGE_TASKS, TASKS

_TIMING_SECONDS = 0.02
_LONGEST_USUAL_EPISODE = 1000

Likeness = tuple[str, ...]


class Costs:
    """Uses the most similar stored runs, and the user's own before the published ones."""

    def __init__(self, results: Results) -> None:
        own = results.read_all()[0] if results.folder.is_dir() else []
        published = [run for name in published_suites() for run in Results(PUBLISHED / name).read_all()[0]]
        self._typical = _typical_runs(published) | _typical_runs(own)
        self._is_bonus: dict[str, bool] = {}
        self._env_seconds: dict[tuple[str, ...], float] = {}

    def seconds(self, job: Job) -> float | None:
        """None for an agent that no stored run is like."""
        protocol, source = job.key.protocol, job.key.agent.source
        likenesses = _likenesses(job.key)
        if likenesses[-1] not in self._typical:
            if source not in self._is_bonus:
                self._is_bonus[source] = issubclass(job.source.load(), Bonus)
            if self._is_bonus[source]:
                likenesses.append(("pilot", *likenesses[-1][1:]))
        similar = next((self._typical[one] for one in likenesses if one in self._typical), None)
        if similar is None:
            return None
        theirs = similar.key.protocol
        if _task(theirs) == _task(protocol):
            return similar.cpu_seconds * protocol.steps / theirs.steps
        # From another task, only the agent's own share carries over.
        agent_seconds = max(0.0, similar.cpu_seconds - self._simulating(theirs))
        scale = protocol.steps / protocol.action_repeat * theirs.action_repeat / theirs.steps
        return agent_seconds * scale + self._simulating(protocol)

    def _simulating(self, protocol: Protocol) -> float:
        if _task(protocol) not in self._env_seconds:
            self._env_seconds[_task(protocol)] = _time_one_step(protocol)
        episode = min(
            TASKS[protocol.task].max_episode_steps or _LONGEST_USUAL_EPISODE, _LONGEST_USUAL_EPISODE
        )
        steps = protocol.steps + len(protocol.eval_steps) * protocol.eval_episodes * episode
        return steps * self._env_seconds[_task(protocol)]


def _time_one_step(protocol: Protocol) -> float:
    count = 8 if protocol.task in BATCHED_TASKS else 1
    with contextlib.closing(make_envs(protocol, count, AutoresetMode.SAME_STEP)) as envs:
        envs.reset(seed=0)
        step = functools.partial(envs.step, envs.action_space.sample())
        step()
        calls, started = 0, time.process_time()
        while (spent := time.process_time() - started) < _TIMING_SECONDS:
            step()
            calls += 1
    return spent / calls / count / protocol.action_repeat


def _task(protocol: Protocol) -> tuple[str, ...]:
    return protocol.task, protocol.options.get("obs_type", "state"), str(protocol.action_repeat)


def _likenesses(key: RunKey) -> list[Likeness]:
    """From the closest to the loosest."""
    protocol, agent = key.protocol, key.agent
    images = protocol.task in IMAGE_TASKS or protocol.options.get("obs_type") == "pixels"
    # Rates and weights hardly change a run's cost. Sizes, counts and presets can, a hundredfold.
    sizes = canonical({name: value for name, value in agent.settings.items() if not isinstance(value, float)})
    return [
        (agent.text, *_task(protocol), describe(protocol.options)),
        (agent.text, *_task(protocol)),
        (agent.source, sizes, *_task(protocol)),
        (agent.source, sizes, "images" if images else "vectors"),
    ]


def _typical_runs(runs: list[Run]) -> dict[Likeness, Run]:
    """The run of median cost among the longest, since start-up inflates short ones."""
    alike = collections.defaultdict(list)
    for run in runs:
        if run.error is None:
            for likeness in _likenesses(run.key):
                alike[likeness].append(run)
    typical = {}
    for likeness, group in alike.items():
        most_steps = max(run.key.protocol.steps for run in group)
        longest = {run.cpu_seconds: run for run in group if run.key.protocol.steps == most_steps}
        typical[likeness] = longest[statistics.median_low(longest)]
    return typical
