"""CarRacing, made repeatable from `reset(seed=)`."""

from typing import Any

import Box2D
import numpy as np
from gymnasium.envs import box2d


class CarRacing(box2d.CarRacing):
    """Gives the car's position as `info["task_state"]`, for the region trigger."""

    task_state_size = 2

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self._destroy()
            self.road = self.car = None
            self.world = Box2D.b2World((0, 0))
        obs, info = super().reset(seed=seed, options=options)
        return obs, self._with_position(info)

    def step(self, action: Any) -> Any:
        *result, info = super().step(action)
        return *result, self._with_position(info)

    def _with_position(self, info: dict[str, Any]) -> dict[str, Any]:
        assert self.car is not None
        return {**info, "task_state": np.array(self.car.hull.position, np.float32)}
