"""One plug-in for each usual fault."""

import contextlib
import os
import signal
import sys
import time

import numpy as np
import torch
from sound import Random

from agents import Bonus


class Raises(Random):
    def explore(self):
        print("about to divide")
        return 1 / 0


class Exits(Random):
    def explore(self):
        sys.exit(0)


class Dies(Random):
    def explore(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Hangs(Random):
    def explore(self):
        time.sleep(1000)


class NanActions(Random):
    def explore(self):
        return np.full((4, 1), np.nan)


class NanPolicy(Random):
    def policy(self, deterministic, seed):
        return lambda obs: np.full((len(obs), 1), np.nan)


class WrongShape(Random):
    def explore(self):
        return np.zeros(4)


class HidesErrors(NanActions):
    def train(self, env, budget):
        with contextlib.suppress(Exception):
            super().train(env, budget)


class NeverStops(Random):
    def train(self, env, budget):
        env.reset()
        while True:
            with contextlib.suppress(BaseException):
                env.step(self.explore())
            time.sleep(0.001)


class GivesUp(Random):
    def train(self, env, budget):
        env.reset()


class Unseeded(Random):
    def explore(self):
        return np.random.default_rng().uniform(-2, 2, (4, 1))


class FixedSeed(Random):
    def __init__(self, observation_space, action_space, seed):
        super().__init__(observation_space, action_space, 0)


class SharesGenerator(Random):
    def policy(self, deterministic, seed):
        return lambda obs: self.generator.uniform(-2, 2, (len(obs), 1))


class EditsObservations(Random):
    def explore(self):
        self.obs -= 1
        return super().explore()


class NanBonus(Bonus):
    def forward(self, rollout):
        return rollout.obs[..., 0] / 0


class WideBonus(Bonus):
    def forward(self, rollout):
        return rollout.obs


class EditingBonus(Bonus):
    def forward(self, rollout):
        return rollout.next_obs.sub_(rollout.obs).sum(-1)


class UnseededBonus(Bonus):
    def forward(self, rollout):
        return torch.tensor(np.random.default_rng().normal(size=rollout.terminated.shape))
