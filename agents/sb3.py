"""Any Stable-Baselines3 algorithm under the agent contract."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space

from agents.archive import read_archive, write_archive
from agents.contract import Agent, Policy
from agents.ppo.algorithm import PPO
from agents.vec_env import GymVecEnv
from distractor_envs.checks import check_integer

ON_POLICY_ENVS = 8


class _Spaces(VectorEnv):
    """SB3 builds a model from an env, and the contract gives one only later."""

    def __init__(self, observation_space: Space, action_space: Space, num_envs: int) -> None:
        self.single_observation_space, self.single_action_space = observation_space, action_space
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}


class SB3Agent(Agent):
    """Settings go to the algorithm. By default the policy suits the observations, and `num_envs` is 8 for
    on-policy algorithms and 1 for the rest.
    """

    def __init__(
        self,
        algorithm: type[BaseAlgorithm],
        observation_space: Space,
        action_space: Space,
        seed: int,
        num_envs: int | None = None,
        policy: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        if num_envs is None:
            num_envs = ON_POLICY_ENVS if issubclass(algorithm, OnPolicyAlgorithm) else 1
        self.num_envs = check_integer("num_envs", num_envs, 1, 4096)
        policy = policy or suitable_policy(algorithm, observation_space)
        if "device" in inspect.signature(algorithm).parameters:
            settings.setdefault("device", "cpu" if policy.startswith("Mlp") else "auto")  # As SB3 advises.
        env = GymVecEnv(_Spaces(observation_space, action_space, self.num_envs))
        self.model = algorithm(policy, env, seed=seed, **settings)
        self.model.set_logger(Logger(None, []))

    def train(self, env: VectorEnv, budget: int) -> None:
        self.model.set_env(GymVecEnv(env))
        self.model.learn(budget)

    def policy(self, deterministic: bool, seed: int) -> Policy:
        if isinstance(self.model, PPO):
            return self.model.frozen_policy(deterministic, seed)
        state = None

        def act(obs: Any) -> np.ndarray:
            nonlocal state
            was_training = self.model.policy.training
            actions, state = self.model.predict(obs, state, deterministic=deterministic)
            self.model.policy.train(was_training)
            return actions

        return act

    def save(self, path: Path) -> None:
        if isinstance(self.model, PPO):
            self.model.save(path)
        else:  # Weights alone, because SB3's own files are pickles.
            write_archive(
                path, {"algorithm": "sb3", "parameters": {"policy": self.model.policy.state_dict()}}
            )

    def load(self, path: Path) -> None:
        self.model.set_parameters(read_archive(path)["parameters"], exact_match=False)


def suitable_policy(algorithm: type[BaseAlgorithm], space: Space) -> str:
    kind = "MultiInput" if isinstance(space, spaces.Dict) else "Cnn" if is_image_space(space) else "Mlp"
    # Recurrent algorithms call theirs MlpLstmPolicy and so on.
    return next((name for name in algorithm.policy_aliases if name.startswith(kind)), f"{kind}Policy")
