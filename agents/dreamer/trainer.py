"""The training loop: act, store, update. Both of Dreamer's interfaces drive this one."""

import functools
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from stable_baselines3.common.vec_env import VecEnv

from agents.archive import File, read_archive
from agents.dreamer import memory
from agents.dreamer.learner import ACTING, REPLAY, Learner, restore_generator, seed_for, stored_state
from agents.dreamer.replay import Replay, columns_for, row_bytes
from agents.dreamer.settings import GatedSettings, Settings
from agents.dreamer.spaces import Actions, Observations
from agents.dreamer.world_model import State


def read_dreamer(file: File) -> dict[str, Any]:
    """What `Trainer.saved_agent` or `Trainer.checkpoint` gave."""
    saved = read_archive(file)
    if saved.get("algorithm") not in ("dreamer", "gated-dreamer"):
        raise ValueError(f"{file} holds another kind of agent than Dreamer.")
    return saved


def batch_of_one(obs: Any) -> Any:
    return {key: [part] for key, part in obs.items()} if isinstance(obs, dict) else [obs]


class Trainer:
    """Cheap to make: the networks are built on first use, once they are known to fit."""

    def __init__(self, observation_space: Space, action_space: Space, seed: int, settings: Settings) -> None:
        self._spaces, self.seed, self.settings = (observation_space, action_space), seed, settings
        self.observations, self.actions = Observations(observation_space), Actions(action_space)
        self._columns = columns_for(self.observations.shapes, self.actions.size, settings.h_size)
        self.replay = Replay(self._columns, settings, np.random.default_rng(seed_for(seed, REPLAY)))
        self.steps = 0
        self._arrival: dict[str, np.ndarray] = {}
        """The newest observation and its reward. They enter replay once the next action is known."""
        self._owed_steps = 0.0
        self._totals: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0])

    @functools.cached_property
    def learner(self) -> Learner:
        memory.require_room(self.settings.device, self._network_bytes(), update=0)
        return Learner(*self._spaces, self.seed, self.settings)

    @functools.cached_property
    def _generator(self) -> torch.Generator:
        return self.learner.new_generator(self.seed, ACTING)

    @property
    def has_begun(self) -> bool:
        return bool(self._arrival)

    def prepare(self, steps: int) -> None:
        """Make room for that many more steps, or raise MemoryError with the sizes."""
        rows, size = self.replay.rows_after(steps), row_bytes(self._columns)
        memory.require_room(
            self.settings.device,
            networks=0 if "learner" in vars(self) else self._network_bytes(),
            update=memory.update_bytes(self.observations, self.settings),
            replay=max(0, rows * size - self.replay.nbytes),
            replay_note=f"{rows:,} steps of {size:,} bytes",
        )
        self.replay.reserve(rows)

    def begin(self, obs: Any) -> None:
        """Start from freshly reset envs. Episodes that were under way end as at a time limit."""
        count = self.settings.num_envs
        if self.has_begun:
            self.replay.add(np.arange(count), {**self._arrival, "is_last": True})
        self._state = self.learner.model.initial_state(count)
        self._arrive(obs, np.zeros(count), np.ones(count, bool))

    def step(self, env: VecEnv) -> dict[str, Any]:
        """Step every env once. Returns what happened, under the names that SB3's callbacks know."""
        obs = {name: self._arrival[name] for name in self.observations.shapes}
        state, logs = self.learner.act(self._state, obs, self._generator)
        chosen = state.action.cpu().numpy()
        actions = self.actions.for_env(chosen)
        new_obs, rewards, dones, infos = env.step(actions)
        self.steps += len(actions)
        self._record({name: values.mean().item() for name, values in logs.items()})
        row = {**self._arrival, **stored_state(state.h, state.z), "action": chosen}
        self.replay.add(np.arange(len(actions)), row)
        for index in dones.nonzero()[0].tolist():
            self._end_episode(index, rewards[index], infos[index])
            for part in state:
                part[index] = 0
        self._state = state
        self._arrive(new_obs, np.where(dones, 0, rewards), dones)
        if len(self.replay) >= self.settings.batch_steps:
            self._owed_steps += len(actions) * self.settings.train_ratio
        return {"actions": actions, "new_obs": new_obs, "rewards": rewards, "dones": dones, "infos": infos}

    def update_as_due(self) -> None:
        while self._owed_steps >= self.settings.batch_steps:
            self.update()
            self._owed_steps -= self.settings.batch_steps

    def update(self) -> None:
        batch, windows = self.replay.sample()
        losses, states = self.learner.update(batch)
        self.replay.refresh(windows, **states)
        self._record({f"loss/{name}": value for name, value in losses.items()})

    def take_means(self) -> dict[str, float]:
        """The means of the losses and of the gate's numbers since the last call."""
        means = {name: total / count for name, (total, count) in sorted(self._totals.items())}
        self._totals.clear()
        return means

    def saved_agent(self) -> dict[str, Any]:
        """Enough to act, and to train on with an empty replay."""
        return {
            "algorithm": "gated-dreamer" if isinstance(self.settings, GatedSettings) else "dreamer",
            "observation_space": self._spaces[0],
            "action_space": self._spaces[1],
            "seed": self.seed,
            "steps": self.steps,
            "learner": self.learner.state(),
        }

    def checkpoint(self) -> dict[str, Any]:
        """All that further training depends on."""
        return self.saved_agent() | {
            "replay": self.replay.state(),
            "arrival": self._arrival,
            "recurrent": tuple(self._state) if self.has_begun else None,
            "generator": self._generator.get_state(),
            "owed_steps": self._owed_steps,
            "totals": dict(self._totals),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.learner.restore(state["learner"])
        self.replay.restore(state["replay"])
        restore_generator(self._generator, state["generator"])
        self._arrival, self.steps, self._owed_steps = state["arrival"], state["steps"], state["owed_steps"]
        if self.has_begun:
            self._state = State(*(part.to(self.learner.device) for part in state["recurrent"]))
        self._totals.clear()
        self._totals.update(state["totals"])

    def _network_bytes(self) -> int:
        return memory.network_bytes(self.observations, self.actions, self.settings)

    def _arrive(self, obs: Any, rewards: np.ndarray, is_first: np.ndarray) -> None:
        self._arrival = {**self.observations.gather(obs), "reward": rewards, "is_first": is_first.copy()}

    def _end_episode(self, index: int, reward: float, info: dict[str, Any]) -> None:
        # This row needs no state: whatever follows it starts an episode and forgets the state before.
        batch = batch_of_one(info["terminal_observation"])
        ending = {
            "reward": reward,
            "is_last": True,
            "is_terminal": not info.get("TimeLimit.truncated", False),
        }
        self.replay.add(np.array([index]), self.observations.gather(batch) | ending)

    def _record(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            self._totals[name][0] += value
            self._totals[name][1] += 1
