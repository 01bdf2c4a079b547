"""Crafter's world generator, compiled. The same draws in the same order give the same worlds."""

import math
from typing import Any

import numpy as np
import opensimplex
from crafter import constants, objects
from numpy import ndarray
from opensimplex.internals import _noise3

from distractor_envs.jit import exact_kernel

_MATERIALS = ("coal", "diamond", "grass", "iron", "lava", "path", "sand", "stone", "tree", "water")
COAL, DIAMOND, GRASS, IRON, LAVA, PATH, SAND, STONE, TREE, WATER, TUNNEL = range(len(_MATERIALS) + 1)
COW, ZOMBIE, SKELETON = 1, 2, 3
_MAP_IDS = np.array([1 + constants.materials.index(name) for name in (*_MATERIALS, "path")], np.uint8)
_MOST_DRAWS_A_CELL = 5


def generate(world: Any) -> Any:
    """Fill an empty world, and return its player."""
    player = objects.Player(world, (world.area[0] // 2, world.area[1] // 2))
    world.add(player)
    simplex = opensimplex.OpenSimplex(world.random.randint(0, 2**31 - 1))
    ground, creatures = np.zeros((2, *world.area), int)
    distances = np.sqrt(np.square(np.indices(world.area) - player.pos[:, None, None]).sum(axis=0))
    # A kernel cannot use this generator, so it is given enough draws and says how many it took.
    before, draws = world.random.get_state(), world.random.random_sample(_MOST_DRAWS_A_CELL * ground.size)
    taken = _lay_ground((simplex._perm, simplex._perm_grad_index3), distances, draws, ground)
    taken += _place_creatures(ground, distances, draws[taken:], creatures)
    world.random.set_state(before)
    world.random.random_sample(taken)
    world._mat_map[:] = _MAP_IDS[ground]
    for x, y in np.argwhere(creatures).tolist():
        if creatures[x, y] == COW:
            world.add(objects.Cow(world, (x, y)))
        else:
            world.add(
                (objects.Zombie if creatures[x, y] == ZOMBIE else objects.Skeleton)(world, (x, y), player)
            )
    return player


@exact_kernel
def _field(tables: Any, x: float, y: float, layer: float, size: float) -> float:
    return _noise3(x / size, y / size, layer, tables[0], tables[1])


@exact_kernel
def _lay_ground(tables: Any, distances: ndarray, draws: ndarray, ground: ndarray) -> int:
    taken = 0
    for column, row in np.ndindex(ground.shape):
        x, y = float(column), float(row)
        home = 1 / (1 + math.exp(-(4 - distances[column, row] + 2 * _field(tables, x, y, 8.0, 3.0))))
        wetness = _field(tables, x, y, 3.0, 15.0) + 0.15 * _field(tables, x, y, 3.0, 5.0) + 0.1 - 2 * home
        height = (_field(tables, x, y, 0.0, 15.0) + 0.3 * _field(tables, x, y, 0.0, 5.0)) / 1.3
        height -= 4 * home + 0.3 * wetness
        material = GRASS
        if home > 0.5:
            pass
        elif height > 0.15:
            material, taken = _in_a_mountain(tables, x, y, height, draws, taken)
        elif 0.25 < wetness <= 0.35 and _field(tables, x, y, 4.0, 9.0) > -0.2:
            material = SAND
        elif wetness > 0.3:
            material = WATER
        elif _field(tables, x, y, 5.0, 7.0) > 0 and draws[(taken := taken + 1) - 1] > 0.8:
            material = TREE
        ground[column, row] = material
    return taken


@exact_kernel
def _in_a_mountain(
    tables: Any, x: float, y: float, height: float, draws: ndarray, taken: int
) -> tuple[int, int]:
    if height > 0.3 and _field(tables, x, y, 6.0, 7.0) > 0.15:
        return PATH, taken
    if _field(tables, 2 * x, y / 5, 7.0, 3.0) > 0.4 or _field(tables, x / 5, 2 * y, 7.0, 3.0) > 0.4:
        return TUNNEL, taken
    for ore, possible, rarity in (
        (COAL, _field(tables, x, y, 1.0, 8.0) > 0, 0.85),
        (IRON, _field(tables, x, y, 2.0, 6.0) > 0.4, 0.75),
        (DIAMOND, height > 0.18, 0.994),
    ):
        if possible and draws[(taken := taken + 1) - 1] > rarity:
            return ore, taken
    return LAVA if height > 0.3 and _field(tables, x, y, 6.0, 5.0) > 0.35 else STONE, taken


@exact_kernel
def _place_creatures(ground: ndarray, distances: ndarray, draws: ndarray, creatures: ndarray) -> int:
    taken = 0
    for cell in np.ndindex(ground.shape):
        material, distance = ground[cell], distances[cell]
        for creature, possible, rarity in (
            (COW, material == GRASS and distance > 3, 0.985),
            (ZOMBIE, material in (GRASS, SAND, PATH, TUNNEL) and distance > 10, 0.993),
            (SKELETON, material == TUNNEL, 0.95),
        ):
            if possible and draws[(taken := taken + 1) - 1] > rarity:
                creatures[cell] = creature
                break
    return taken
