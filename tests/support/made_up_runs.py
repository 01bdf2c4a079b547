"""Stored runs with chosen numbers, for the tests of reports."""

import itertools

import numpy as np

from benchmark.conditions import resolve
from benchmark.keys import AgentKey, Protocol, RunKey
from benchmark.records import Evaluation, Run
from benchmark.store import Results
from distractor_envs import NOISE_REVISION

AWKWARD_NAMES = ["<script>", "=1+1", "a|b", "50%_x", "$x^2$ & {y} #1", "_[z](u)*~`\\"]
CLEAN, NOISY, TV = {"noise_dims": 0}, {"noise_dims": 5}, {"noise_dims": 5, "noise_trigger": "action"}


def made_up_run(
    agent, curve, seed=0, task="walker-walk-v0", options=CLEAN, *, steps=1000, remote=0, region=0,
    revision="1", settings=None, tuning=False, diagnostics=None, training=None,
):  # fmt: skip
    """`curve` has each evaluation's mean return, is the final one of two, or is None for a failed run."""
    means = [0, curve] if np.ndim(curve) == 0 else curve
    env, resolved = resolve(f"Noisy-{task}", options)
    protocol = Protocol(env, resolved, NOISE_REVISION, 1, steps, steps // len(means), 2, "mode", tuning)
    key = RunKey(protocol, AgentKey(agent, "agent.py", revision, settings or {}), seed)
    if curve is None:
        return Run(key, "RuntimeError: it broke")
    evaluations = [
        Evaluation(step, [float(mean) - 1, float(mean) + 1], [10, 10], diagnostics or {})
        for step, mean in zip(protocol.eval_steps, means, strict=True)
    ]
    # `remote` and `region` are counts of 100 actions, in each bin or in all alike.
    bins = {"step": protocol.eval_steps, "actions": [100] * len(means), "episodes": [10] * len(means)}
    for name, counts in (("remote", remote), ("region", region)):
        bins[name] = np.broadcast_to(counts, len(means)).tolist()
    return Run(key, None, evaluations, bins | (training or {}))


def seeds_of(agent, curves, task="walker-walk-v0", options=CLEAN, **others):
    return [made_up_run(agent, curve, seed, task, options, **others) for seed, curve in enumerate(curves)]


def made_up_study(agents, tasks=("walker-walk-v0", "reacher-easy-v0"), conditions=(CLEAN, TV), seeds=3):
    """Later agents learn more, and are more distracted."""
    rng, runs = np.random.default_rng(0), []
    for (index, agent), task, options, seed in itertools.product(
        enumerate(agents), tasks, conditions, range(seeds)
    ):
        skill = (index + 1) / len(agents)
        level = 900 * skill / (1 + options["noise_dims"] / 20) * (1 - np.exp(-np.arange(1, 6) / 2))
        remote = 25 + int(50 * skill) * (options == TV) + rng.integers(5, size=5)
        runs.append(made_up_run(agent, level + rng.normal(0, 20, 5), seed, task, options, remote=remote))
    return runs


def stored(folder, runs):
    for run in runs:
        Results(folder).store(run)
    return folder
