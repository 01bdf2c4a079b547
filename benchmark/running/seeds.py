"""Every seed of a run, from separate streams. None depends on the agent."""

import contextlib
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from benchmark.keys import RunKey

_AGENT, _TRAINING, _EVALUATION, _EVALUATION_POLICY = range(4)


class Seeds(NamedTuple):
    number: int
    tuning: bool

    @classmethod
    def of(cls, key: RunKey) -> Seeds:
        return cls(key.seed, key.protocol.tuning)

    @property
    def agent(self) -> int:
        return self._draw(1, _AGENT)[0] >> 1  # Some frameworks take only signed 32-bit seeds.

    def training_envs(self, count: int) -> list[int]:
        return self._draw(count, _TRAINING)

    def evaluation_envs(self, count: int) -> list[int]:
        return self._draw(count, _EVALUATION)

    def evaluation_policy(self, step: int) -> int:
        return self._draw(1, _EVALUATION_POLICY, step)[0] >> 1

    def _draw(self, count: int, *stream: int) -> list[int]:
        sequence = np.random.SeedSequence(self.number, spawn_key=(int(self.tuning), *stream))
        return sequence.generate_state(count).tolist()


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


@contextlib.contextmanager
def separate_global_generators(seed: int) -> Iterator[None]:
    """Seed the global generators for a while, and then put them back as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng():
        seed_global_generators(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
