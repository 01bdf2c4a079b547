"""Crafter's own game, with our quicker parts fitted."""

import functools
from typing import Any

import crafter
import numpy as np

from distractor_envs.crafter import worlds
from distractor_envs.crafter.views import RememberedItems, TiledView


class Game(crafter.Env):
    def __init__(self, reward: bool, seed: int) -> None:
        super().__init__(reward=reward, length=None, seed=seed)
        self._view: Any = tuple(self._view.tolist())  # Each step takes its maximum once for every creature.
        self._local_view: Any = TiledView(self._world, self._textures, self._local_view._grid)
        self._item_view: Any = RememberedItems(self._textures, self._item_view._grid)

    def reset(self) -> np.ndarray:
        self._episode += 1
        self._step, self._unlocked = 0, set[str]()
        self._world.reset(seed=hash((self._seed, self._episode)) % (2**31 - 1))
        self._update_time()
        self._player = worlds.generate(self._world)
        self._last_health = self._player.health
        # Each step measures the distance to every creature, which NumPy is slow at for two numbers.
        self._player.distance = functools.partial(_distance, self._player)
        return self._obs()

    def _balance_chunk(self, chunk: Any, objs: Any) -> None:
        # Crafter picks creatures to remove from this set, whose order depends on memory addresses.
        super()._balance_chunk(chunk, sorted(objs, key=lambda obj: obj.pos.tolist()))


def _distance(player: Any, target: Any) -> int:
    (x, y), (other_x, other_y) = player.pos.tolist(), getattr(target, "pos", target).tolist()
    return abs(x - other_x) + abs(y - other_y)
