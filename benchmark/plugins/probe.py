"""A short run for `benchmark check`, watched from inside its worker."""

import copy
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from gymnasium import Space
from gymnasium.utils.env_checker import data_equivalence

from agents import Agent, Rollout
from benchmark.running.execute import Execution
from benchmark.running.job import Job, Outcome
from benchmark.running.training_env import TrainingEnv


@dataclass(frozen=True)
class ProbeJob(Job):
    seed_shift: int = 0
    """Added to the agent's seed alone; the envs and the global generators keep theirs."""

    def execution(self) -> Execution:
        return _Probe(self)


class _Probe(Execution):
    """Finds "actions" (a digest of them all), "seconds" of training, and inputs "changed" in place."""

    def __init__(self, job: ProbeJob) -> None:
        super().__init__(job)
        self._seed_shift = job.seed_shift
        self._actions = hashlib.sha256()
        self._changed: set[str] = set()
        self._step_times: list[float] = []

    def run(self) -> Outcome:
        outcome = super().run()
        seconds = self._step_times[-1] - self._step_times[0] if self._step_times else 0.0
        findings = {
            "actions": self._actions.hexdigest(),
            "seconds": seconds,
            "changed": sorted(self._changed),
        }
        return replace(outcome, weights=None, findings=findings)

    def _build(self, kind: type, observation_space: Space, action_space: Space, seed: int) -> Agent:
        agent: Any = super()._build(kind, observation_space, action_space, seed + self._seed_shift)
        make_policy = agent.policy
        agent.policy = lambda *arguments: self._watch_policy(make_policy(*arguments))
        if (bonus := getattr(getattr(agent, "model", None), "bonus", None)) is not None:
            bonus.score = self._watch_bonus(bonus.score)
        return agent

    def _train(self, agent: Agent, env: TrainingEnv) -> None:
        env.history = []
        lent: list[Any] = []

        def watched(method: Callable[..., Any]) -> Callable[..., Any]:
            def call(*arguments: Any, **keywords: Any) -> Any:
                if lent and not data_equivalence(lent[0], lent[1], exact=True):
                    self._changed.add("train() changes the observations or rewards that the env returned")
                self._step_times += [time.process_time()] * (env.steps > 0)
                result = method(*arguments, **keywords)
                lent[:] = result[:-1], copy.deepcopy(result[:-1])
                return result

            return call

        env.reset, env.step = watched(env.reset), watched(env.step)  # type: ignore[method-assign]
        super()._train(agent, env)
        for actions in env.history:
            self._actions.update(b"" if actions is None else actions.tobytes())

    def _watch_policy(self, policy: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def act(obs: Any) -> Any:
            before, actions = copy.deepcopy(obs), policy(obs)
            if not data_equivalence(before, obs, exact=True):
                self._changed.add("the policy changes its observations")
            return actions

        return act

    def _watch_bonus(self, score: Callable[[Rollout], Any]) -> Callable[[Rollout], Any]:
        def scored(rollout: Rollout) -> Any:
            before, bonuses = [tensor.clone() for tensor in rollout], score(rollout)
            for name, old, new in zip(rollout._fields, before, rollout, strict=True):
                if not torch.equal(old, new):
                    self._changed.add(f"forward() changes rollout.{name}")
            return bonuses

        return scored
