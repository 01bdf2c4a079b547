"""DeepMind Control tasks on `mujoco.batch`. Resets are left to dm_control's own task."""

from typing import Any

import numpy as np

from distractor_envs.dmc import random_state  # First, because it chooses MuJoCo's OpenGL backend.

# isort: split
import mujoco
from dm_control.rl.control import PhysicsError
from mujoco.batch import Batch

from distractor_envs.batched.dmc_tasks import DOMAINS

_FULL_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
# dm_control ends each step by bringing positions and velocities up to date.
_STAGE = int(mujoco.mjtStage.mjSTAGE_VEL)


class ControlSuiteSimulator:
    def __init__(self, task: str, single: Any, num_envs: int) -> None:
        domain, name, _ = task.split("-")
        self._single = single
        self._physics = physics = single.dm_env.physics
        self._substeps = round(single.dm_env.control_timestep() / physics.timestep())
        # A persistent batch reuses that last stage in its next step.
        self._batch = Batch(physics.model.ptr, num_envs, nthread=1, persistent=True)
        self._controls = self._batch.bind("ctrl")
        self._reset_fields = {field: self._batch.expand(field) for field in DOMAINS[domain].reset_fields}
        self._task = DOMAINS[domain](self._batch, name)
        self._generators = [random_state(None) for _ in range(num_envs)]
        self.obs = np.zeros((num_envs, single.task_state_size), np.float32)

    def reset(self, index: int, seed: int | None, options: dict[str, Any] | None) -> None:
        if seed is not None:
            self._generators[index] = random_state(seed)
        self.obs[index] = self._single.reset_with(self._generators[index])[0]
        model, data = self._physics.model.ptr, self._physics.data.ptr
        for field, values in self._reset_fields.items():
            values[index] = getattr(model, field)
        self._batch.reset([index], stage=int(mujoco.mjtStage.mjSTAGE_NONE))
        mujoco.mj_getState(model, data, self._batch.state[index], _FULL_STATE)

    def step(
        self, actions: np.ndarray, rewards: np.ndarray, terminated: np.ndarray, restarting: np.ndarray | None
    ) -> int:
        self._controls[:] = actions
        self._batch.step(nstep=self._substeps, stage=_STAGE)
        if self._batch.warning.any():  # MuJoCo would carry on from a zeroed state or control.
            envs = np.unique(self._batch.warning.nonzero()[0]).tolist()
            raise PhysicsError(f"the physics of envs {envs} is invalid; is an action not finite?")
        np.concatenate(self._task.observe(), axis=1, out=self.obs)
        rewards[:] = self._task.reward()
        return 0
