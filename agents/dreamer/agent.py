"""Dreamer and the gated Dreamer under the benchmark's agent contract."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from gymnasium.vector import VectorEnv

from agents.archive import write_archive
from agents.contract import Policy, ResumableAgent
from agents.dreamer.learner import PREDICTING
from agents.dreamer.settings import GatedSettings, Settings
from agents.dreamer.trainer import Trainer, read_dreamer
from agents.vec_env import GymVecEnv


class DreamerAgent(ResumableAgent):
    """DreamerV3. Its settings are the fields of `Settings`."""

    settings_class: ClassVar[type[Settings]] = Settings
    default_settings: ClassVar[dict[str, Any]] = Settings.defaults()

    def __init__(self, observation_space: Space, action_space: Space, seed: int, **settings: Any) -> None:
        super().__init__(observation_space, action_space, seed)
        if settings.get("preset") in (None, "auto"):
            settings["preset"] = "cpu"  # A run key must name the same networks on every machine.
        self.settings = self.settings_class.resolve(**settings)
        self.num_envs = self.settings.num_envs
        self.trainer = Trainer(observation_space, action_space, seed, self.settings)
        self._resuming = False

    def train(self, env: VectorEnv, budget: int) -> None:
        envs = GymVecEnv(env)
        self.trainer.prepare(max(0, budget - self.trainer.steps))
        if not self._resuming:
            self.trainer.begin(envs.reset())
        self._resuming = False
        while True:
            self.between_steps()
            self.trainer.step(envs)
            self.trainer.update_as_due()

    def policy(self, deterministic: bool, seed: int) -> Policy:
        learner = self.trainer.learner
        generator, state = learner.new_generator(seed, PREDICTING), None

        def act(obs: Any) -> np.ndarray:
            nonlocal state
            gathered = learner.observations.gather(obs)
            if state is None:
                state = learner.model.initial_state(len(next(iter(gathered.values()))))
            state, _ = learner.act(state, gathered, generator, deterministic)
            return learner.actions.for_env(state.action.cpu().numpy())

        return act

    def diagnostics(self) -> dict[str, float]:
        return self.trainer.take_means()

    def save(self, path: Path) -> None:
        """The file also loads with `Dreamer.load`, or `GatedDreamer.load`."""
        write_archive(path, self.trainer.saved_agent())

    def load(self, path: Path) -> None:
        self.trainer.learner.restore(read_dreamer(path)["learner"])

    def save_checkpoint(self, path: Path) -> None:
        write_archive(path, self.trainer.checkpoint())

    def load_checkpoint(self, path: Path) -> None:
        saved = read_dreamer(path)
        if "replay" not in saved:
            raise ValueError(f"{path} is a saved agent without its replay, not a checkpoint.")
        for name, value in dataclasses.asdict(self.settings).items():
            theirs = saved["learner"]["settings"].get(name)
            if name not in ("device", "precision", "max_threads") and theirs != value:
                raise ValueError(f"the checkpoint {path} has {name}={theirs!r}, and this run has {value!r}.")
        self.trainer.restore(saved)
        self._resuming = self.trainer.has_begun


class GatedDreamerAgent(DreamerAgent):
    """DreamerV3 with an AWAC actor and a gate. Its settings are the fields of `GatedSettings`."""

    settings_class = GatedSettings
    default_settings = GatedSettings.defaults()
