"""Scoring an agent's frozen policy, on envs of its own and with no effect on training."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from agents import Agent
from benchmark.keys import Protocol
from benchmark.records import Evaluation
from benchmark.running.envs import all_finite, check_observations, checked_actions, make_envs
from benchmark.running.seeds import Seeds, separate_global_generators
from distractor_envs.catalogue import TASKS


class _OneEpisode(gym.Wrapper):
    """Stands still from its episode's end to the next seeded reset, and so waits for the others for free."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self._obs, self._ended = self.env.reset(seed=seed)[0], False
        return self._obs, {}

    def step(self, action: Any) -> Any:
        if self._ended:
            return self._obs, 0.0, False, False, {}
        self._obs, reward, terminated, truncated, _ = self.env.step(action)
        self._ended = terminated or truncated
        return self._obs, reward, terminated, truncated, {}


class Evaluator:
    """Each env plays one episode, the same ones at every evaluation and for every agent."""

    def __init__(self, protocol: Protocol, seeds: Seeds) -> None:
        self._protocol, self._seeds = protocol, seeds
        # A batch plays on until its longest episode ends, which on Box2D costs more than it saves.
        batched = TASKS[protocol.task].family != "box2d"
        self.env = make_envs(protocol, protocol.eval_episodes, AutoresetMode.NEXT_STEP, batched)
        if isinstance(self.env, SyncVectorEnv):
            self.env.envs = [_OneEpisode(env) for env in self.env.envs]

    def evaluate(self, agent: Agent, step: int) -> Evaluation:
        env, seed = self.env, self._seeds.evaluation_policy(step)
        returns, lengths = np.zeros(env.num_envs), np.zeros(env.num_envs, int)
        playing, shape, length = np.ones(env.num_envs, bool), env.action_space.shape, 0
        with separate_global_generators(seed):
            policy = agent.policy(self._protocol.eval_actions == "mode", seed)
            obs, _ = env.reset(seed=self._seeds.evaluation_envs(env.num_envs))  # type: ignore[arg-type]
            while np.count_nonzero(playing):
                check_observations(obs)
                obs, rewards, terminated, truncated, _ = env.step(checked_actions(policy(obs), shape))
                np.add(returns, rewards, out=returns, where=playing)
                length += 1
                if np.count_nonzero(terminated) or np.count_nonzero(truncated):
                    ended = playing & (terminated | truncated)
                    lengths[ended], playing[ended] = length, False
        diagnostics = {str(name): float(value) for name, value in agent.diagnostics().items()}
        if not all_finite(returns):
            raise FloatingPointError("a reward is not finite.")
        if not np.isfinite(list(diagnostics.values())).all():
            raise FloatingPointError(f"a diagnostic is not finite: {diagnostics}")
        return Evaluation(step, returns.tolist(), lengths.tolist(), diagnostics)
