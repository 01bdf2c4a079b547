"""Quicker ways to draw Crafter's frames, pixel for pixel."""

from typing import Any

import numpy as np
from crafter import engine
from PIL import Image

from distractor_envs.jit import exact_kernel

_OUTSIDE_SHADE = 127
_NIGHT_BELOW = 0.5
_NIGHT_TINT = (0, 16, 64)
_MOST_INVENTORIES = 256
_GREYS, _VALUES = map(Image.fromarray, np.indices((256, 256), np.uint8))
# By a pixel's grey and a colour's value. Pillow fills it in, because its rounding differs between versions.
_FADED = np.array(Image.blend(_GREYS, _VALUES, 0.4))


@exact_kernel
def _light(
    pixels: np.ndarray, faded: np.ndarray, daylight: float, static: np.ndarray | None, haze: np.ndarray | None
) -> None:
    """Blend [pixels, colours] with their faded, tinted and hazy night look, in place."""
    night = np.empty(3, np.int32)
    for pixel in range(len(pixels)):
        for colour in range(3):
            night[colour] = pixels[pixel, colour]
            if static is not None and haze is not None:
                night[colour] = (1 - haze[pixel]) * night[colour] + haze[pixel] * static[pixel]
        grey = (19595 * night[0] + 38470 * night[1] + 7471 * night[2] + 0x8000) >> 16  # As in Pillow.
        for colour in range(3):
            tinted = (faded[grey, night[colour]] + _NIGHT_TINT[colour]) / 2
            pixels[pixel, colour] = daylight * pixels[pixel, colour] + (1 - daylight) * tinted


class TiledView(engine.LocalView):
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
        tiles, daylight = np.concatenate([grounds, *sprites]), world.daylight
        shape = (*(self._grid * unit).tolist(), 3)
        if daylight >= _NIGHT_BELOW:  # Light treats every pixel alike, so each tile needs it only once.
            _light(tiles.reshape(-1, 3), _FADED, daylight, None, None)
        canvas = tiles[layout].transpose(0, 2, 1, 3, 4).reshape(shape)
        if daylight < _NIGHT_BELOW:
            static = world.random.uniform(32, 127, shape[0] * shape[1])
            haze = 2 * (_NIGHT_BELOW - daylight) * self._vignette(shape, 0.5).ravel()
            _light(canvas.reshape(-1, 3), _FADED, daylight, static, haze)
        return self._sleep(canvas) if player.sleeping else canvas

    def _window(self, cells: np.ndarray, player: Any, outside: int) -> np.ndarray:
        (x, y), (width, height) = (player.pos - self._offset).tolist(), self._grid.tolist()
        inside = cells[max(x, 0) : x + width, max(y, 0) : y + height]
        if inside.shape == (width, height):
            return inside
        window = np.full((width, height), outside, cells.dtype)
        window[max(-x, 0) :, max(-y, 0) :][: inside.shape[0], : inside.shape[1]] = inside
        return window


class RememberedItems(engine.ItemView):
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
