"""DeepMind Control Suite tasks as Gymnasium envs, through shimmy."""

import contextlib
import math
import os
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from distractor_envs import opengl
from distractor_envs.checks import check_choice, check_integer

opengl.choose_backend()
opengl.load_triton_first()

# On import, dm_control turns on every DeprecationWarning, and shimmy prints that the mazes are missing.
with warnings.catch_warnings(), contextlib.redirect_stdout(None):
    from dm_control import suite
    from dm_control.mujoco import Camera
    from shimmy import DmControlCompatibilityV0
warnings.filterwarnings("ignore", "Setting the shape", DeprecationWarning, "dm_control")  # On each step.

if os.environ.get("MUJOCO_GL") == "off":  # Nothing can be drawn, and each copy of a model holds 12 MB of sky.
    suite.common.ASSETS["./common/skybox.xml"] = b"<mujoco><asset/></mujoco>"

MAX_IMAGE_SIZE = 480  # The height of the models' offscreen buffer.
_VIDEO_SHAPE = (240, 320)
# They take five sixths of a software-rendered frame's time.
_PLAIN_LOOK = {"shadow": False, "reflection": False}


def random_state(seed: int | None) -> np.random.RandomState:
    """The generator that shimmy makes from a seed, extended to seeds of 2**32 and more."""
    if seed is not None and seed >= 2**32:
        return np.random.RandomState(np.random.SeedSequence(seed).generate_state(4))
    return np.random.RandomState(seed)


class ControlSuiteEnv(gym.Env):
    """One task with no time limit of its own, so that `max_episode_steps` may be longer than 1000.

    Args:
        obs_type: "state" gives the task's observations flattened in the order of their sorted keys, as
            FlattenObservation does. "pixels" gives frames, with that vector as `info["task_state"]`.
        image_size: The height and width of pixel observations.
        camera_id: By default the camera that pixel benchmarks use: 2 for quadruped, otherwise 0.
    """

    def __init__(
        self,
        domain: str,
        task: str,
        obs_type: str = "state",
        image_size: int | None = None,
        camera_id: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._pixels = check_choice("obs_type", obs_type, ("state", "pixels")) == "pixels"
        if image_size is not None and not self._pixels:
            raise ValueError("image_size needs obs_type='pixels'.")
        size = check_integer("image_size", 64 if image_size is None else image_size, 1, MAX_IMAGE_SIZE)
        self.render_mode = render_mode
        self.dm_env = suite.load(domain, task, task_kwargs={"time_limit": math.inf})
        self._shim = DmControlCompatibilityV0(self.dm_env)
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": round(1 / self.dm_env.control_timestep()),
        }
        if camera_id is None:
            camera_id = 2 if domain == "quadruped" else 0
        self._camera_id = check_integer("camera_id", camera_id, -1, self.dm_env.physics.model.ncam - 1)
        self._keys = list(self._shim.observation_space)
        self.task_state_size = spaces.flatdim(self._shim.observation_space)
        bounds = self._shim.action_space
        self.action_space = spaces.Box(bounds.low.astype(np.float32), bounds.high.astype(np.float32))
        self.observation_space = spaces.Box(-np.inf, np.inf, (self.task_state_size,), np.float32)
        if self._pixels:
            self.observation_space = spaces.Box(0, 255, (size, size, 3), np.uint8)
            self.dm_env.physics.model.vis.quality.offsamples = 0
        if render_mode is not None or opengl.is_needed(task, obs_type):
            self._open_opengl()
        self._camera = Camera(self.dm_env.physics, size, size, self._camera_id) if self._pixels else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.reset_with(None if seed is None else random_state(seed))

    def reset_with(self, generator: np.random.RandomState | None) -> tuple[Any, dict[str, Any]]:
        """Start an episode, drawing from `generator` from now on if one is given."""
        if generator is not None:
            self._shim.np_random = generator
        return self._observe(self._shim.reset()[0])

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        parts, reward, terminated, truncated, _ = self._shim.step(action)
        obs, info = self._observe(parts)
        return obs, float(reward), terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return np.ascontiguousarray(self.dm_env.physics.render(*_VIDEO_SHAPE, self._camera_id))

    def close(self) -> None:
        if self._shim is not None:  # Shimmy cannot close twice.
            self._shim.close()
            self._shim = None

    def _observe(self, parts: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, Any]]:
        state = np.concatenate([parts[key] for key in self._keys], axis=None, dtype=np.float32)
        if self._camera is None:
            return state, {}
        return self._camera.render(render_flag_overrides=_PLAIN_LOOK).copy(), {"task_state": state}

    def _open_opengl(self) -> None:
        try:
            _ = self.dm_env.physics.contexts
        except Exception as error:  # Each backend fails with errors of its own.
            raise gym.error.DependencyNotInstalled(opengl.HOW_TO_RENDER) from error
