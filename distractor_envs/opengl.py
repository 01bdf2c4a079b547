"""What must happen before MuJoCo is imported, which is when it loads an OpenGL backend."""

import contextlib
import ctypes.util
import os
import sys

HOW_TO_RENDER = (
    "DeepMind Control found no OpenGL to render with. On Debian or Ubuntu with no display: "
    "apt-get install libegl1 libgl1-mesa-dri (and leave MUJOCO_GL unset)."
)


def is_needed(task: str, obs_type: str | None) -> bool:
    """Whether the task draws while it runs. Escape uploads its terrain for display on every reset."""
    return obs_type == "pixels" or "escape" in task


def choose_backend() -> None:
    """With no display, use EGL if it is installed. Else switch rendering off, so that state tasks run."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ.setdefault("MUJOCO_GL", "egl" if ctypes.util.find_library("EGL") else "off")


def load_triton_first() -> None:
    """Torch's optimisers import Triton, which crashes the process if Mesa has loaded its own LLVM by then."""
    if os.environ.get("MUJOCO_GL") != "off":
        with contextlib.suppress(ImportError):
            import triton  # noqa: F401
