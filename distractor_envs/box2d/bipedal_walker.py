"""BipedalWalker, made repeatable from `reset(seed=)`, and with little but physics left in a step."""

from typing import Any

import Box2D
import numpy as np
from gymnasium.envs.box2d import bipedal_walker as task
from gymnasium.envs.box2d.bipedal_walker import FPS, MOTORS_TORQUE, SCALE, SPEED_HIP, SPEED_KNEE

from distractor_envs.box2d import lidar

_TOP_SPEEDS = (SPEED_HIP, SPEED_KNEE) * 2
_WIDTH, _HEIGHT = task.VIEWPORT_W / SCALE, task.VIEWPORT_H / SCALE
_FINISH = (task.TERRAIN_LENGTH - task.TERRAIN_GRASS) * task.TERRAIN_STEP
_BODY_SIZE = 14


class BipedalWalker(task.BipedalWalker):
    hull: Any
    prev_shaping: Any

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            # A used world orders its contacts differently from a new one, and the episodes drift apart.
            self._destroy()
            self.terrain = []
            self.world = Box2D.b2World()
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        if self.render_mode is not None:  # Drawing needs what Gymnasium's step leaves behind.
            return super().step(action)
        action = np.asarray(action)
        efforts = np.minimum(np.abs(action), 1)
        drives = zip(self.joints, _TOP_SPEEDS, np.sign(action).tolist(), efforts.tolist(), strict=True)
        for joint, top_speed, direction, effort in drives:
            joint.motorSpeed, joint.maxMotorTorque = top_speed * direction, MOTORS_TORQUE * effort
        self.world.Step(1 / FPS, 180, 60)

        hull = self.hull
        position, velocity, tilt = hull.position, hull.linearVelocity, hull.angle
        x = position.x
        body = [tilt, 2 * hull.angularVelocity / FPS]
        body += 0.3 * velocity.x * _WIDTH / FPS, 0.3 * velocity.y * _HEIGHT / FPS
        for thigh in (0, 2):
            hip, knee, shin = self.joints[thigh], self.joints[thigh + 1], self.legs[thigh + 1]
            body += hip.angle, hip.speed / SPEED_HIP, knee.angle + 1, knee.speed / SPEED_KNEE
            body.append(shin.ground_contact)
        obs = np.empty(_BODY_SIZE + len(lidar.RAYS), np.float32)
        obs[:_BODY_SIZE] = body
        lidar.scan(x, position.y, self._ground, self._boxes, obs[_BODY_SIZE:])

        before, self.prev_shaping = self.prev_shaping, 130 * x / SCALE - 5 * abs(tilt)
        if self.game_over or x < 0:
            return obs, -100, True, False, {}
        reward = 0 if before is None else self.prev_shaping - before
        for cost in 0.00035 * MOTORS_TORQUE * efforts:  # One by one, in the action's own precision.
            reward -= cost
        return obs, reward, x > _FINISH, False, {}

    def _generate_terrain(self, hardcore: bool) -> None:
        super()._generate_terrain(hardcore)
        self._ground = np.column_stack([self.terrain_x, self.terrain_y]).astype(np.float32)
        obstacles = [body.fixtures[0].shape for body in self.terrain[len(self._ground) - 1 :]]
        sides = [list(zip(shape.vertices, shape.normals, strict=True)) for shape in obstacles]
        self._boxes = np.array(sides, np.float32).reshape(-1, 4, 4)
