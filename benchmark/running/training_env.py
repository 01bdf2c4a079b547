"""The vector env that an agent trains on. It counts steps, pauses for evaluations and stops at the budget."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv

from benchmark.keys import Protocol
from benchmark.running.envs import check_observations, checked_actions, make_envs
from benchmark.running.tally import Tally


class BudgetSpent(BaseException):
    """Ends `Agent.train`. It is no Exception, so that `except Exception` lets it through."""


class TrainingEnv(VectorEnv):
    """Infos hold only "final_obs" and its mask, because `noise_on` and the like would give the noise away."""

    def __init__(self, protocol: Protocol, seeds: list[int], evaluate: Callable[[int], None]) -> None:
        self._env = env = make_envs(protocol, len(seeds), AutoresetMode.SAME_STEP)
        self.num_envs, self.metadata = env.num_envs, {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.observation_space, self.single_observation_space = (
            env.observation_space,
            env.single_observation_space,
        )
        self.action_space, self.single_action_space = env.action_space, env.single_action_space
        self.action_space.seed(seeds[0] + 1)
        self.single_action_space.seed(seeds[0] + 2)
        self._action_shape = env.action_space.shape
        self._seeds: Any = seeds
        self._evaluate = evaluate
        self.steps, self.stride = 0, env.num_envs * protocol.action_repeat
        self.tally = Tally(protocol, env)
        self.history: list[np.ndarray | None] | None = None
        """If set to a list, it gets every step's actions, and None for each reset."""
        self.fault: Exception | None = None
        """The first error that the agent was given. Catching it does not save the run."""
        self._pending = protocol.eval_steps[::-1]
        self._next_pause = self._pending[-1]

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start new episodes. The harness chooses the seeds, so both arguments are ignored."""
        obs, _ = self._env.reset(seed=self._seeds)
        self._seeds = None
        self.tally.drop_episodes()
        if self.history is not None:
            self.history.append(None)
        return obs, {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        try:
            steps = self.steps + self.stride
            if steps > self._next_pause:
                self._pause(steps)
            if self._seeds is not None:
                raise ResetNeeded("call env.reset() before env.step().")
            actions = checked_actions(actions, self._action_shape)
            obs, rewards, terminated, truncated, info = self._env.step(actions)
            self.steps = steps
            check_observations(obs)
            self.tally.add(steps, actions, obs, rewards, terminated, truncated, info)
            if self.history is not None:
                self.history.append(actions.copy())
            if "final_obs" not in info:
                return obs, rewards, terminated, truncated, {}
            for final_obs in info["final_obs"][info["_final_obs"]]:
                check_observations(final_obs)
            return (
                obs,
                rewards,
                terminated,
                truncated,
                {key: info[key] for key in ("final_obs", "_final_obs")},
            )
        except Exception as error:
            self.fault = self.fault or error
            raise

    def evaluate_before(self, steps: float) -> None:
        """Run the evaluations that must not have seen this many steps."""
        while self._pending and steps > self._pending[-1]:
            self._evaluate(self._pending.pop())
        self._next_pause = self._pending[-1] if self._pending else -1

    def release(self) -> None:
        """Close the envs. `close`, which agents may call, leaves them open."""
        self._env.close()

    def _pause(self, steps: int) -> None:
        if not self._pending:
            raise RuntimeError(
                "the agent stepped on after the stop; let the exception from env.step end train()."
            )
        self.evaluate_before(steps)
        if not self._pending:
            raise BudgetSpent
