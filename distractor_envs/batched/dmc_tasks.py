"""Observations and rewards of DeepMind Control tasks, read from a `mujoco.batch.Batch`.

Attributes are live views with a leading env axis. `observe` lists the parts in the order of
dm_control's sorted keys. The single envs are the reference that these are tested against.
"""

import math
from typing import Any, ClassVar

import numpy as np
from dm_control.utils.rewards import tolerance

_XZ = slice(0, 3, 2)


class BatchedTask:
    reset_fields: ClassVar[tuple[str, ...]] = ()  # The model's fields that a reset changes.

    def __init__(self, batch: Any, name: str) -> None:
        self.name = name
        self.qpos, self.qvel, self.ctrl = batch.qpos, batch.qvel, batch.ctrl

    def observe(self) -> list[np.ndarray]:
        raise NotImplementedError

    def reward(self) -> np.ndarray:
        raise NotImplementedError

    def _small_control(self) -> np.ndarray:
        # dm_control's quadratic tolerance about zero, which `tolerance` takes five times as long over.
        closeness = np.maximum(1 - self.ctrl * self.ctrl, 0)
        return (closeness.sum(axis=1) / closeness.shape[1] + 4) / 5


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))


def _at_least_speed(speed: np.ndarray, target: float) -> np.ndarray:
    return tolerance(speed, (target, math.inf), margin=target / 2, value_at_margin=0.5, sigmoid="linear")


class BallInCup(BatchedTask):
    def __init__(self, batch: Any, name: str) -> None:
        super().__init__(batch, name)
        self.target, self.ball = batch.site("target").xpos[:, _XZ], batch.body("ball").xpos[:, _XZ]
        self.room = batch.model.site("target").size[_XZ] - batch.model.geom("ball").size[0]

    def observe(self) -> list[np.ndarray]:
        return [self.qpos, self.qvel]

    def reward(self) -> np.ndarray:
        return (np.abs(self.target - self.ball) < self.room).all(axis=1)


class Hopper(BatchedTask):
    def __init__(self, batch: Any, name: str) -> None:
        super().__init__(batch, name)
        self.toe, self.heel = batch.sensor("touch_toe").data, batch.sensor("touch_heel").data
        self.torso_height, self.foot_height = batch.body("torso").xipos[:, 2], batch.body("foot").xipos[:, 2]
        self.speed = batch.sensor("torso_subtreelinvel").data[:, 0]

    def observe(self) -> list[np.ndarray]:
        return [self.qpos[:, 1:], np.log1p(self.toe), np.log1p(self.heel), self.qvel]

    def reward(self) -> np.ndarray:
        standing = tolerance(self.torso_height - self.foot_height, (0.6, 2))
        return standing * (_at_least_speed(self.speed, 2) if self.name == "hop" else self._small_control())


class Manipulator(BatchedTask):
    reset_fields = ("body_pos", "body_quat")

    def __init__(self, batch: Any, name: str) -> None:
        super().__init__(batch, name)
        model = batch.model
        arm = [
            "arm_root",
            "arm_shoulder",
            "arm_elbow",
            "arm_wrist",
            "finger",
            "fingertip",
            "thumb",
            "thumbtip",
        ]
        pads = ["palm", "finger", "thumb", "fingertip", "thumbtip"]
        # Every joint has one degree of freedom, so its number indexes qpos and qvel alike.
        self.arm_joints = np.array([model.joint(joint).id for joint in arm])
        self.ball_joints = np.array([model.joint(f"ball_{axis}").id for axis in "xzy"])
        self.pads = np.array([model.sensor(f"{pad}_touch").adr[0] for pad in pads])
        self.sensors = batch.sensordata
        self.hand, self.ball, self.target = (
            [body.xpos[:, _XZ], body.xquat[:, 0:3:2]]
            for body in map(batch.body, ["hand", "ball", "target_ball"])
        )
        self.ball_site, self.target_site = batch.site("ball").xpos, batch.site("target_ball").xpos

    def observe(self) -> list[np.ndarray]:
        angles = self.qpos[:, self.arm_joints]
        return [
            np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(angles), -1),
            self.qvel[:, self.arm_joints],
            *self.hand,
            *self.ball,
            self.qvel[:, self.ball_joints],
            *self.target,
            np.log1p(self.sensors[:, self.pads]),
        ]

    def reward(self) -> np.ndarray:
        return tolerance(_length(self.ball_site - self.target_site), (0, 0.01), margin=0.02)


class PointMass(BatchedTask):
    reset_fields = ("wrap_prm",)

    def __init__(self, batch: Any, name: str) -> None:
        super().__init__(batch, name)
        self.target, self.mass = batch.geom("target").xpos, batch.geom("pointmass").xpos
        self.radius = float(batch.model.geom("target").size[0])

    def observe(self) -> list[np.ndarray]:
        return [self.qpos, self.qvel]

    def reward(self) -> np.ndarray:
        near = tolerance(_length(self.target - self.mass), (0, self.radius), margin=self.radius)
        return near * self._small_control()


class Reacher(BatchedTask):
    reset_fields = ("geom_pos", "geom_size")

    def __init__(self, batch: Any, name: str) -> None:
        super().__init__(batch, name)
        self.target, self.finger = batch.geom("target").xpos[:, :2], batch.geom("finger").xpos[:, :2]
        self.target_radius = batch.expand("geom_size")[:, batch.model.geom("target").id, 0]
        self.finger_radius = float(batch.model.geom("finger").size[0])

    def observe(self) -> list[np.ndarray]:
        return [self.qpos, self.target - self.finger, self.qvel]

    def reward(self) -> np.ndarray:
        return _length(self.target - self.finger) <= self.target_radius + self.finger_radius


class Walker(BatchedTask):
    def __init__(self, batch: Any, name: str) -> None:
        super().__init__(batch, name)
        self.height, self.upright = batch.body("torso").xpos[:, 2], batch.body("torso").xmat[:, 8]
        self.orientations = batch.xmat[:, 1:, _XZ]
        self.speed = batch.sensor("torso_subtreelinvel").data[:, 0]

    def observe(self) -> list[np.ndarray]:
        return [self.height[:, None], self.orientations.reshape(len(self.height), -1), self.qvel]

    def reward(self) -> np.ndarray:
        standing = (3 * tolerance(self.height, (1.2, math.inf), margin=0.6) + (1 + self.upright) / 2) / 4
        if self.name == "stand":
            return standing
        return standing * (5 * _at_least_speed(self.speed, {"walk": 1, "run": 8}[self.name]) + 1) / 6


DOMAINS: dict[str, type[BatchedTask]] = {
    "ball_in_cup": BallInCup,
    "hopper": Hopper,
    "manipulator": Manipulator,
    "point_mass": PointMass,
    "reacher": Reacher,
    "walker": Walker,
}
