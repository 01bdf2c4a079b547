"""The software and machine behind a run. Nothing here names a person, a host or a path."""

import contextlib
import functools
import importlib.metadata
import os
import platform
import re
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

_ALWAYS = ("distractor-benchmark", "gymnasium", "numba", "numpy", "stable-baselines3", "torch")
_BY_FAMILY = {"box2d": ("box2d-py",), "dmc": ("dm-control", "mujoco", "shimmy"), "crafter": ("crafter",)}


@functools.cache
def versions(family: str) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in (*_ALWAYS, *_BY_FAMILY.get(family, ())):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


@functools.cache
def machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "processor": named[1] if named else platform.processor(),
        # Virtual machines give unlike processors one name, and the kernels round as this model does.
        "processor_model": llvm.get_host_cpu_name(),
        "cores": os.cpu_count(),
    }
