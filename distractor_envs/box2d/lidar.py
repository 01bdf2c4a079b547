"""BipedalWalker's range finder, compiled. Box2D's own ray casts call back into Python at every hit.

The arithmetic is float32 and in Box2D's order, so that the distances have the same bits.
"""

import math

import numpy as np
from gymnasium.envs.box2d.bipedal_walker import LIDAR_RANGE
from numpy import float32, ndarray

from distractor_envs.jit import exact_kernel

RAYS = LIDAR_RANGE * np.array([(math.sin(1.5 * i / 10), -math.cos(1.5 * i / 10)) for i in range(10)])
_SLACK = 0.1  # Far above any rounding, so that skipping what is out of reach changes nothing.


@exact_kernel
def scan(x: float, y: float, ground: ndarray, boxes: ndarray, fractions: ndarray) -> None:
    """Fill in how far along each ray from (x, y) its first hit lies, or 1.

    `ground` is [points, (x, y)], from left to right.
    `boxes` is [boxes, sides, (x, y, normal's x, normal's y)].
    """
    start_x, start_y = float32(x), float32(y)
    first = max(int(np.searchsorted(ground[:, 0], x - _SLACK)) - 1, 0)
    for ray in range(len(RAYS)):
        end_x = float32(x + RAYS[ray, 0])
        dx, dy = end_x - start_x, float32(y + RAYS[ray, 1]) - start_y
        nearest = float32(1)
        for point in range(first, len(ground) - 1):
            if ground[point, 0] > end_x + _SLACK:
                break
            nearest = _hit_edge(start_x, start_y, dx, dy, ground, point, nearest)
        for box in range(len(boxes)):
            nearest = _hit_box(start_x, start_y, dx, dy, boxes, box, nearest)
        fractions[ray] = nearest


@exact_kernel
def _hit_edge(
    x: float32, y: float32, dx: float32, dy: float32, ground: ndarray, point: int, nearest: float32
) -> float32:
    left_x, left_y = ground[point, 0], ground[point, 1]
    run, rise = ground[point + 1, 0] - left_x, ground[point + 1, 1] - left_y
    squared_length = run * run + rise * rise
    scale = float32(1) / np.sqrt(squared_length)
    normal_x, normal_y = rise * scale, -run * scale
    fraction = (normal_x * (left_x - x) + normal_y * (left_y - y)) / (normal_x * dx + normal_y * dy)
    if not 0 <= fraction <= nearest:
        return nearest
    along = ((x + fraction * dx - left_x) * run + (y + fraction * dy - left_y) * rise) / squared_length
    return fraction if 0 <= along <= 1 else nearest


@exact_kernel
def _hit_box(
    x: float32, y: float32, dx: float32, dy: float32, boxes: ndarray, box: int, nearest: float32
) -> float32:
    """A ray that starts inside a box does not hit it."""
    enters, leaves, from_outside = float32(0), nearest, False
    for side in range(boxes.shape[1]):
        normal_x, normal_y = boxes[box, side, 2], boxes[box, side, 3]
        depth = normal_x * (boxes[box, side, 0] - x) + normal_y * (boxes[box, side, 1] - y)
        outwards = normal_x * dx + normal_y * dy
        if outwards < 0 and depth < enters * outwards:
            enters, from_outside = depth / outwards, True
        elif outwards > 0 and depth < leaves * outwards:
            leaves = depth / outwards
        if leaves < enters or (outwards == 0 and depth < 0):
            return nearest
    return enters if from_outside else nearest
