"""When noise shows."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from distractor_envs.checks import check_integer

REMOTE_SHARE_OF_RANGE = 0.25


class Interval(NamedTuple):
    """A closed interval on one coordinate of an action or of the task's state."""

    coordinate: int
    low: float
    high: float

    def holds(self, values: Any) -> bool:
        return self.low <= float(np.asarray(values).item(self.coordinate)) <= self.high

    def holds_for_each(self, batch: np.ndarray) -> np.ndarray:
        values = batch.reshape(len(batch), -1)[:, self.coordinate].astype(np.float64)
        return (values >= self.low) & (values <= self.high)


def remote_control(action_space: spaces.Space, noise_action: int | None = None) -> Interval:
    """The values of an action's first component that switch the noise on."""
    if isinstance(action_space, spaces.Box):
        if noise_action is not None:
            raise ValueError(
                "noise_action is for discrete actions; with continuous ones the lowest quarter "
                "of the first component's range is the trigger."
            )
        low, high = action_space.low.item(0), action_space.high.item(0)
        if not math.isfinite(high - low):
            raise ValueError("noise_trigger='action' needs finite bounds on the first action component.")
        return Interval(0, -math.inf, low + REMOTE_SHARE_OF_RANGE * (high - low))
    if isinstance(action_space, spaces.Discrete):
        first, count = int(action_space.start), int(action_space.n)
    elif isinstance(action_space, spaces.MultiDiscrete):
        first, count = action_space.start.item(0), action_space.nvec.item(0)
    elif isinstance(action_space, spaces.MultiBinary):
        first, count = 0, 2
    else:
        raise ValueError(
            f"noise_trigger='action' needs Box, Discrete, MultiDiscrete or MultiBinary actions, "
            f"not {action_space}."
        )
    chosen = check_integer(
        "noise_action", first if noise_action is None else noise_action, first, first + count - 1
    )
    return Interval(0, chosen, chosen)
