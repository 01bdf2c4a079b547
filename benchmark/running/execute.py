"""One run, from its key to its record."""

import contextlib
import math
import tempfile
from pathlib import Path

import torch
from gymnasium import Space

from agents import Agent, ResumableAgent
from benchmark.plugins import building
from benchmark.plugins.sources import describe_error
from benchmark.records import Evaluation, Run
from benchmark.running import memory, provenance
from benchmark.running.checkpoints import Checkpoints, Clock
from benchmark.running.evaluation import Evaluator
from benchmark.running.job import Job, Outcome, Progress
from benchmark.running.seeds import Seeds, seed_global_generators
from benchmark.running.training_env import BudgetSpent, TrainingEnv
from distractor_envs import NOISE_REVISION
from distractor_envs.catalogue import TASKS
from distractor_envs.checks import check_integer
from distractor_envs.factory import MAX_ENVS

LEAST_SHARE_OF_BUDGET = 0.5


class Execution:
    """Trains and evaluates. `progress` may be called from another thread meanwhile."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._env: TrainingEnv | None = None
        self._evaluations: list[Evaluation] = []

    def progress(self) -> Progress:
        if self._env is None:
            return Progress()
        fault = self._env.fault
        return Progress(self._env.steps, list(self._evaluations), describe_error(fault) if fault else None)

    def run(self) -> Outcome:
        """Raises whatever makes the run fail."""
        job, key, protocol = self._job, self._job.key, self._job.key.protocol
        clock, seeds = Clock(), Seeds.of(key)
        torch.set_num_threads(1)  # Sums split over threads round differently.
        memory.reuse_large_blocks()
        seed_global_generators(seeds.agent)
        kind = job.source.load()
        if (building.revision(job.source, kind), NOISE_REVISION) != (
            key.agent.revision,
            protocol.noise_revision,
        ):
            raise RuntimeError(
                f"this worker has another version of {key.agent.source} or of the envs than was planned."
            )

        with contextlib.ExitStack() as cleanup:
            evaluator = Evaluator(protocol, seeds)
            cleanup.callback(evaluator.env.close)
            spaces = evaluator.env.single_observation_space, evaluator.env.single_action_space
            agent = self._build(kind, *spaces, seeds.agent)

            def evaluate(step: int) -> None:
                if (
                    not self._evaluations or step > self._evaluations[-1].step
                ):  # A checkpoint has the earlier ones.
                    self._evaluations.append(evaluator.evaluate(agent, step))

            count = check_integer("num_envs", agent.num_envs, 1, MAX_ENVS)
            self._env = env = TrainingEnv(protocol, seeds.training_envs(count), evaluate)
            cleanup.callback(env.release)
            if isinstance(agent, ResumableAgent) and job.checkpoint is not None:
                Checkpoints(
                    job.checkpoint, job.checkpoint_seconds, agent, env, self._evaluations, clock
                ).restore()
            self._train(agent, env)

        versions = provenance.versions(TASKS[protocol.task].family)
        wall_seconds, cpu_seconds = clock.seconds()
        run = Run(
            key,
            None,
            self._evaluations,
            env.tally.to_json(),
            wall_seconds,
            cpu_seconds,
            versions,
            provenance.machine(),
        )
        return Outcome(run, _saved(agent))

    def _build(self, kind: type, observation_space: Space, action_space: Space, seed: int) -> Agent:
        return building.build(kind, observation_space, action_space, seed, self._job.key.agent.settings)

    def _train(self, agent: Agent, env: TrainingEnv) -> None:
        protocol = self._job.key.protocol
        with contextlib.suppress(BudgetSpent):
            agent.train(env, max(1, protocol.steps // protocol.action_repeat))
        if env.fault is not None:
            raise env.fault
        # An agent may stop at its last whole rollout, but one that stops much sooner has a fault.
        if env.steps + env.stride <= LEAST_SHARE_OF_BUDGET * protocol.steps:
            raise RuntimeError(
                f"train() returned after {env.steps:,} of {protocol.steps:,} steps; "
                "step until env.step raises."
            )
        env.evaluate_before(math.inf)


def _saved(agent: Agent) -> bytes | None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "agent.zip")
        agent.save(path)
        return path.read_bytes() if path.is_file() else None
