"""Short trials that find the usual mistakes in an agent, and the advice for each."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmark.plan import CannotBuildError, Setting, plan
from benchmark.plugins.probe import ProbeJob
from benchmark.running.job import Job
from benchmark.running.worker import Worker
from benchmark.suite import Entry, Group, Suite

_TRIAL_STEPS = (384, 1536, 6144)  # The last covers two updates of PPO and what follows them.
_QUICK_SECONDS = 0.4
_ADVICE = {
    "the actions have shape": "Give a row for each env: [envs, size] if continuous, and [envs] if discrete.",
    "one number per step": "Sum or average over the last axis, and keep [steps, envs].",
    "is not finite": (
        "Look for a division by zero, or a log or root of a negative number. A switched-off TV gives "
        "columns that never vary, so add 1e-8 to a spread before dividing by it."
    ),
    "stepped on after the stop": "Around env.step, catch Exception, never BaseException or a bare `except:`.",
    "time limit": "Look for a loop that never calls env.step. If the agent is just slow, raise --time-limit.",
}


@dataclass
class Verdict:
    env: str
    note: str
    mistakes: list[tuple[str, str]] = field(default_factory=list)
    """What is wrong, and how to mend it."""

    def __str__(self) -> str:
        lines = [f"  MISTAKE  {what}\n  Mend     {how}" for what, how in self.mistakes]
        return "\n".join([f"{self.env}: {self.note}", *lines])


class _TrialFailedError(Exception):
    pass


def check_agent(
    reference: str, env_ids: list[str], settings: tuple[Setting, ...], steps: int | None, time_limit: float
) -> Iterator[Verdict]:
    """A verdict for each env. An agent may refuse some envs, but not all."""
    jobs: dict[str, Job | CannotBuildError] = {}
    for env_id in env_ids:
        group = Group(
            [env_id], [Entry(reference)], 1 if steps is None else steps, seeds=1, time_limit=time_limit
        )
        try:
            jobs[env_id] = plan(Suite("check", "", [group], Path.cwd()), settings)[0]
        except CannotBuildError as error:
            jobs[env_id] = error
    refuses_all = not any(isinstance(job, Job) for job in jobs.values())
    with contextlib.closing(Worker()) as worker:
        for env_id, job in jobs.items():
            if isinstance(job, Job):
                yield _check_on(worker, job, (steps,) if steps else _TRIAL_STEPS)
            elif refuses_all:
                advice = "Mend the constructor, or choose envs that it suits with --envs."
                yield Verdict(env_id, "not built", [(str(job), advice)])
            else:
                yield Verdict(env_id, f"skipped; {job}")


def _check_on(worker: Worker, job: Job, sizes: tuple[int, ...]) -> Verdict:
    def trial(steps: int, evaluations: int = 1, seed_shift: int = 0) -> dict[str, Any]:
        protocol = replace(
            job.key.protocol, steps=steps, eval_every=max(1, steps // evaluations), eval_episodes=2
        )
        protocol = replace(protocol, eval_actions="sample" if evaluations > 1 else "mode")
        probe = ProbeJob(
            replace(job.key, protocol=protocol), job.source, job.time_limit, seed_shift=seed_shift
        )
        outcome = worker.run(probe, lambda progress: None)
        if outcome.run.error is not None:
            raise _TrialFailedError(outcome.run.error)
        return outcome.findings

    try:
        for steps in sizes:
            first = trial(steps)
            if first["seconds"] > _QUICK_SECONDS:
                break
        mistakes = [
            (f"{what} in place.", "Work on a copy: x = x - mean, not x -= mean.") for what in first["changed"]
        ]
        if trial(steps)["actions"] != first["actions"]:
            advice = (
                "Seed every generator from `seed`: np.random.default_rng(seed). In a bonus, draw from torch."
            )
            mistakes.append(("two runs with the same seed took different actions.", advice))
        else:
            if trial(steps, seed_shift=1)["actions"] == first["actions"]:
                advice = "Seed your generators, and your framework's, with the constructor's `seed`."
                mistakes.append(("the seed is ignored: another one gave the same actions.", advice))
            if trial(steps, evaluations=3)["actions"] != first["actions"]:
                advice = (
                    "In policy(), draw from a new generator made from its `seed`, and update no statistics."
                )
                mistakes.append(("evaluating the policy changed the training.", advice))
    except _TrialFailedError as failure:
        advice = next(
            (how for sign, how in _ADVICE.items() if sign in str(failure)), "Mend this error in the agent."
        )
        return Verdict(job.key.protocol.env, "a trial failed", [(str(failure), advice)])
    checked = "shapes, finite values, inputs, seeds, evaluation and stopping"
    return Verdict(job.key.protocol.env, f"checked {checked} over {steps:,} steps", mistakes)
