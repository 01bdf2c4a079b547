"""Gymnasium's classic-control dynamics for many envs at once, equal to the single envs bit for bit.

Each kernel steps float64 `state` in place, fills `obs`, `rewards` and `terminated`, and returns the
number of terminations. Resets are left to Gymnasium's own env.
"""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from numpy import ndarray

from distractor_envs.jit import exact_kernel


@exact_kernel
def _rounded(value: float, to_float32: bool) -> float:
    """Gymnasium computes some terms in the action's dtype; the chaotic tasks amplify any difference."""
    return float(np.float64(np.float32(value))) if to_float32 else value


@exact_kernel
def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@exact_kernel
def _pendulum(actions: ndarray, state: ndarray, obs: ndarray, rewards: ndarray, terminated: ndarray) -> int:
    single = actions.itemsize == 4
    for env in range(len(state)):
        angle, speed = state[env, 0], state[env, 1]
        torque = _clip(np.float64(actions[env, 0]), -2.0, 2.0)
        effort = _rounded(_rounded(0.001, single) * _rounded(torque * torque, single), single)
        from_upright = (angle + math.pi) % (2 * math.pi) - math.pi
        rewards[env] = -(from_upright * from_upright + 0.1 * (speed * speed) + effort)
        speed = _clip(speed + (15.0 * math.sin(angle) + _rounded(3.0 * torque, single)) * 0.05, -8.0, 8.0)
        angle += speed * 0.05
        state[env, 0], state[env, 1] = angle, speed
        obs[env, 0], obs[env, 1], obs[env, 2] = math.cos(angle), math.sin(angle), speed
    return 0


@exact_kernel
def _mountain_car_continuous(
    actions: ndarray, state: ndarray, obs: ndarray, rewards: ndarray, terminated: ndarray
) -> int:
    for env in range(len(state)):
        position, speed, action = state[env, 0], state[env, 1], np.float64(actions[env, 0])
        # Gymnasium's state is float64 after a reset and float32 after a step. A clipped value is a
        # Python float, which takes the dtype of whatever it meets.
        single_state = state[env, 2] != 0
        force_clipped = bool(abs(action) > 1)
        single_force = actions.itemsize == 4 and not force_clipped
        push = _rounded(_clip(action, -1.0, 1.0) * _rounded(0.0015, single_force), single_force)
        slope = _rounded(0.0025 * math.cos(_rounded(3 * position, single_state)), single_force)
        single = single_state and (single_force or force_clipped)
        speed = _rounded(speed + _rounded(push - slope, single_force or single), single)
        if abs(speed) > _rounded(0.07, single):
            single = single_state
            speed = _rounded(math.copysign(0.07, speed), single)
        position = _rounded(position + speed, single)
        left_wall = _rounded(-1.2, single)
        position = _clip(position, left_wall, _rounded(0.6, single))
        if position == left_wall and speed < 0:
            speed = 0.0
        terminated[env] = position >= _rounded(0.45, single) and speed >= 0
        rewards[env] = 100.0 * terminated[env] - action * action * 0.1
        obs[env, 0], obs[env, 1] = position, speed
        state[env, 0], state[env, 1], state[env, 2] = obs[env, 0], obs[env, 1], 1.0
    return terminated.sum()


@exact_kernel
def _check_discrete(actions: ndarray, count: int) -> None:
    for action in actions:
        if not 0 <= action < count or action != int(action):
            raise ValueError("an action is outside the Discrete action space.")


@exact_kernel
def _mountain_car(
    actions: ndarray, state: ndarray, obs: ndarray, rewards: ndarray, terminated: ndarray
) -> int:
    _check_discrete(actions, 3)
    for env in range(len(state)):
        position, speed = state[env, 0], state[env, 1]
        speed = _clip(
            speed + ((float(actions[env]) - 1) * 0.001 + math.cos(3 * position) * -0.0025), -0.07, 0.07
        )
        position = _clip(position + speed, -1.2, 0.6)
        if position == -1.2 and speed < 0:
            speed = 0.0
        terminated[env] = position >= 0.5 and speed >= 0
        rewards[env] = -1.0
        state[env, 0], state[env, 1] = position, speed
        obs[env, 0], obs[env, 1] = position, speed
    return terminated.sum()


@exact_kernel
def _cart_pole(actions: ndarray, state: ndarray, obs: ndarray, rewards: ndarray, terminated: ndarray) -> int:
    _check_discrete(actions, 2)
    pole_mass, half_length, seconds = 0.1, 0.5, 0.02
    mass, moment = pole_mass + 1.0, pole_mass * half_length
    for env in range(len(state)):
        speed, angle, spin = state[env, 1], state[env, 2], state[env, 3]
        cos, sin = math.cos(angle), math.sin(angle)
        drive = ((10.0 if actions[env] == 1 else -10.0) + moment * (spin * spin) * sin) / mass
        spin_gain = (9.8 * sin - cos * drive) / (half_length * (4.0 / 3.0 - pole_mass * (cos * cos) / mass))
        for column, rate in enumerate((speed, drive - moment * spin_gain * cos / mass, spin, spin_gain)):
            state[env, column] += seconds * rate
            obs[env, column] = state[env, column]
        terminated[env] = abs(state[env, 0]) > 2.4 or abs(state[env, 2]) > 12 * 2 * math.pi / 360
        rewards[env] = 1.0
    return terminated.sum()


_KERNELS = {
    "CartPole-v1": _cart_pole,
    "MountainCar-v0": _mountain_car,
    "MountainCarContinuous-v0": _mountain_car_continuous,
    "Pendulum-v1": _pendulum,
}
_LARGEST_STATE = 4


class ClassicSimulator:
    def __init__(self, task: str, single: Any, num_envs: int) -> None:
        self._kernel, self._single = _KERNELS[task], single
        self._generators = [seeding.np_random()[0] for _ in range(num_envs)]
        self._state = np.zeros((num_envs, _LARGEST_STATE))
        self.obs = np.zeros((num_envs, spaces.flatdim(single.observation_space)), np.float32)

    def reset(self, index: int, seed: int | None, options: dict[str, Any] | None) -> None:
        if seed is not None:
            self._generators[index] = seeding.np_random(seed)[0]
        self._single.np_random = self._generators[index]
        self.obs[index] = self._single.reset(options=options)[0]
        self._state[index] = 0
        self._state[index, : len(self._single.state)] = self._single.state

    def step(
        self, actions: ndarray, rewards: ndarray, terminated: ndarray, restarting: ndarray | None
    ) -> int:
        return self._kernel(actions, self._state, self.obs, rewards, terminated)
