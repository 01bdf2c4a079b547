"""Agents that follow the contract, and whose results can be worked out."""

import gc
import pickle
import sys
import time

import numpy as np

from agents import Agent, ResumableAgent


class Random(Agent):
    num_envs = 4

    def __init__(self, observation_space, action_space, seed):
        super().__init__(observation_space, action_space, seed)
        self.generator = np.random.default_rng(seed)
        self.steps = 0

    def train(self, env, budget):
        self.obs, _ = env.reset()
        while True:
            self.obs, *_ = env.step(self.explore())
            self.steps += self.num_envs

    def explore(self):
        return self.generator.uniform(-2, 2, (self.num_envs, 1))

    def policy(self, deterministic, seed):
        return lambda obs: np.zeros((len(obs), 1))

    def diagnostics(self):
        return {"steps": self.steps}


class Watcher(Random):
    """Presses the remote in one env of four."""

    def explore(self):
        return np.array([[-2.0], [0], [0], [2]])


class Long(Random, ResumableAgent):
    """Its policy depends on everything that it has seen."""

    total = 0.0
    resumed_at = None

    def train(self, env, budget):
        if self.resumed_at is None:
            self.obs, _ = env.reset()
        while True:
            self.between_steps()
            self.obs, *_ = env.step(self.explore())
            self.steps += self.num_envs
            self.total += float(self.obs.sum())
            time.sleep(0.001)

    def policy(self, deterministic, seed):
        return lambda obs: np.sin(self.total + obs[:, :1])

    def save_checkpoint(self, path):
        path.write_bytes(pickle.dumps((self.generator, self.steps, self.total, self.obs)))

    def load_checkpoint(self, path):
        self.generator, self.steps, self.total, self.obs = pickle.loads(path.read_bytes())
        self.resumed_at = self.steps

    def save(self, path):
        path.write_text(str(self.resumed_at))


class Census(Agent):
    """Reports on its process. It refers to itself, so only a collection frees it."""

    def train(self, env, budget):
        gc.disable()
        self.itself = self
        env.reset()
        while True:
            env.step(np.zeros(env.action_space.shape))

    def policy(self, deterministic, seed):
        return lambda obs: np.zeros((len(obs), *self.action_space.shape))

    def diagnostics(self):
        agents = sum(Agent in type(thing).__mro__ for thing in gc.get_objects())
        return {"agents": agents, "opengl": "OpenGL.EGL" in sys.modules}
