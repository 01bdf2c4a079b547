"""Crafter's own game, made repeatable and quicker. Its rules and its frames stay as they are."""

import functools
from typing import Any

import crafter
import numpy as np
from crafter import engine

_OUTSIDE_SHADE = 127
_NIGHT_BELOW = 0.5
_MOST_INVENTORIES = 256


class Game(crafter.Env):
    def __init__(self, reward: bool, seed: int) -> None:
        super().__init__(reward=reward, length=None, seed=seed)
        self._view: Any = tuple(self._view.tolist())  # Each step takes its maximum once for every creature.
        self._local_view: Any = _TiledView(self._world, self._textures, self._local_view._grid)
        self._item_view: Any = _RememberedItems(self._textures, self._item_view._grid)

    def reset(self) -> np.ndarray:
        frame = super().reset()
        # Each step measures the distance to every creature, which NumPy is slow at for two numbers.
        self._player.distance = functools.partial(_distance, self._player)
        return frame

    def _balance_chunk(self, chunk: Any, objs: Any) -> None:
        # Crafter picks creatures to remove from this set, whose order depends on memory addresses.
        super()._balance_chunk(chunk, sorted(objs, key=lambda obj: obj.pos.tolist()))


def _distance(player: Any, target: Any) -> int:
    (x, y), (other_x, other_y) = player.pos.tolist(), getattr(target, "pos", target).tolist()
    return abs(x - other_x) + abs(y - other_y)


class _TiledView(engine.LocalView):
    """Looks the ground up in one indexing operation, and blends each sprite with each ground only once."""

    def __init__(self, world: Any, textures: Any, grid: Any) -> None:
        super().__init__(world, textures, grid)
        self._grounds: dict[tuple[int, int], np.ndarray] = {}
        self._sprites: dict[tuple[Any, ...], np.ndarray] = {}

    def __call__(self, player: Any, unit: np.ndarray) -> np.ndarray:
        world, size = self._world, tuple(unit.tolist())
        if size not in self._grounds:
            plain = [self._textures.get(name, size)[..., :3] for name in world._mat_names.values()]
            self._grounds[size] = np.array([*plain, np.full_like(plain[0], _OUTSIDE_SHADE)])
        grounds = self._grounds[size]
        layout = self._window(world._mat_map, player, len(grounds) - 1).astype(int)
        occupants, sprites = self._window(world._obj_map, player, 0), list[np.ndarray]()
        for x, y in np.argwhere(occupants).tolist():
            key = world._objects[occupants[x, y]].texture, layout[x, y], size
            if key not in self._sprites:
                self._sprites[key] = grounds[key[1]].copy()
                engine._draw_alpha(self._sprites[key], (0, 0), self._textures.get(key[0], size))
            layout[x, y] = len(grounds) + len(sprites)
            sprites.append(self._sprites[key][None])
        tiles, by_day = np.concatenate([grounds, *sprites]), world.daylight >= _NIGHT_BELOW
        if by_day:  # Light then treats every pixel alike, so each kind of tile needs it only once.
            tiles = (
                self._light(tiles.reshape(-1, size[1], 3), world.daylight)
                .astype(np.uint8)
                .reshape(tiles.shape)
            )
        canvas = tiles[layout].transpose(0, 2, 1, 3, 4).reshape(*(self._grid * unit), 3)
        if not by_day:
            canvas = self._light(canvas, world.daylight)
        return self._sleep(canvas) if player.sleeping else canvas

    def _window(self, cells: np.ndarray, player: Any, outside: int) -> np.ndarray:
        (x, y), (width, height) = (player.pos - self._offset).tolist(), self._grid.tolist()
        inside = cells[max(x, 0) : x + width, max(y, 0) : y + height]
        if inside.shape == (width, height):
            return inside
        window = np.full((width, height), outside, cells.dtype)
        window[max(-x, 0) :, max(-y, 0) :][: inside.shape[0], : inside.shape[1]] = inside
        return window


class _RememberedItems(engine.ItemView):
    def __init__(self, textures: Any, grid: Any) -> None:
        super().__init__(textures, grid)
        self._drawn: dict[tuple[int, ...], np.ndarray] = {}

    def __call__(self, inventory: dict[str, int], unit: np.ndarray) -> np.ndarray:
        key = (*inventory.values(), *unit.tolist())
        if key not in self._drawn:
            if len(self._drawn) == _MOST_INVENTORIES:
                self._drawn.clear()
            self._drawn[key] = super().__call__(inventory, unit)
        return self._drawn[key]
