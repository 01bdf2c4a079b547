"""LunarLander, with little but physics left in a step. NumPy's scalars take half of Gymnasium's."""

import math
from typing import Any

import numpy as np
from gymnasium.envs.box2d import lunar_lander as task
from gymnasium.envs.box2d.lunar_lander import FPS, SCALE

_HALF_WIDTH, _HALF_HEIGHT = task.VIEWPORT_W / SCALE / 2, task.VIEWPORT_H / SCALE / 2
_DISCRETE_THROTTLES = {0: (0, 0), 1: (0, -1), 2: (1, 0), 3: (0, 1)}


class LunarLander(task.LunarLander):
    lander: Any
    prev_shaping: Any

    def step(self, action: Any) -> Any:
        if self.render_mode is not None or self.enable_wind:
            return super().step(action)
        if not self.continuous and not self.action_space.contains(action):
            raise ValueError(f"the action {action!r} is outside {self.action_space}.")
        main, side = np.asarray(action).tolist() if self.continuous else _DISCRETE_THROTTLES[int(action)]
        main_power = (min(main, 1) + 1) / 2 if main > 0 else 0
        side_power = min(abs(side), 1) if abs(side) > 0.5 else 0
        self._fire(main_power, side_power, 1 if side > 0 else -1)
        self.world.Step(1 / FPS, 180, 60)

        lander = self.lander
        position, velocity, tilt = lander.position, lander.linearVelocity, lander.angle
        x = (position.x - _HALF_WIDTH) / _HALF_WIDTH
        y = (position.y - (self.helipad_y + task.LEG_DOWN / SCALE)) / _HALF_HEIGHT
        dx, dy = velocity.x * _HALF_WIDTH / FPS, velocity.y * _HALF_HEIGHT / FPS
        left, right = self.legs[0].ground_contact, self.legs[1].ground_contact
        obs = np.array([x, y, dx, dy, tilt, 20 * lander.angularVelocity / FPS, left, right], np.float32)

        distance, speed = math.sqrt(x * x + y * y), math.sqrt(dx * dx + dy * dy)
        before = self.prev_shaping
        self.prev_shaping = -100 * distance - 100 * speed - 100 * abs(tilt) + 10 * left + 10 * right
        if not lander.awake:
            return obs, 100, True, False, {}
        if self.game_over or abs(x) >= 1:
            return obs, -100, True, False, {}
        progress = 0 if before is None else self.prev_shaping - before
        return obs, progress - 0.3 * main_power - 0.03 * side_power, False, False, {}

    def _fire(self, main_power: float, side_power: float, direction: int) -> None:
        lander, draw = self.lander, self.np_random.random
        position, sin, cos = lander.position, math.sin(lander.angle), math.cos(lander.angle)
        along, across = (2 * draw() - 1) / SCALE, (2 * draw() - 1) / SCALE  # Drawn even with the engines off.
        if main_power:
            reach, thrust = task.MAIN_ENGINE_Y_LOCATION / SCALE + 2 * along, task.MAIN_ENGINE_POWER
            x, y = sin * reach - cos * across, -cos * reach - sin * across
            nozzle = position.x + x, position.y + y
            lander.ApplyLinearImpulse((-x * thrust * main_power, -y * thrust * main_power), nozzle, True)
        if side_power:
            reach, thrust = 3 * across + direction * task.SIDE_ENGINE_AWAY / SCALE, task.SIDE_ENGINE_POWER
            x, y = sin * along - cos * reach, -cos * along - sin * reach
            nozzle = position.x + x - sin * 17 / SCALE, position.y + y + cos * task.SIDE_ENGINE_HEIGHT / SCALE
            lander.ApplyLinearImpulse((-x * thrust * side_power, -y * thrust * side_power), nozzle, True)
