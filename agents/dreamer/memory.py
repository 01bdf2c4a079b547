"""How much memory a run needs, and whether the machine has it."""

import contextlib
import math
import os
from pathlib import Path

import torch

from agents.dreamer.kernels.constants import BINS, LATENTS
from agents.dreamer.learner import build_model
from agents.dreamer.settings import Settings
from agents.dreamer.spaces import Actions, Observations

# Weights, gradients, the optimiser's three arrays and one temporary, in float32; and a cast of the weights.
_BYTES_PER_PARAMETER = 26


def network_bytes(observations: Observations, actions: Actions, settings: Settings) -> int:
    with torch.device("meta"):
        model = build_model(observations, actions, settings)
    return _BYTES_PER_PARAMETER * sum(parameter.numel() for parameter in model.parameters())


def update_bytes(observations: Observations, settings: Settings) -> int:
    """An estimate of the activations and their gradients at the peak of an update."""
    features = settings.h_size + settings.classes * LATENTS
    imagined = (settings.imagination_steps + 1) * (features + 16 * settings.units + 4 * BINS)
    replayed = 30 * features
    if "image" in observations.shapes:
        height, width, channels = observations.shapes["image"]
        replayed += height * width * (6 * channels + 10 * settings.depth)
    replayed += 8 * math.prod(observations.shapes.get("vector", (0,)))
    return settings.batch_steps * (imagined + replayed) * getattr(torch, settings.precision).itemsize


def available_bytes() -> float:
    """Main memory that is free for this process, within its container's limit. Infinite if unknown."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(OSError, IndexError):
        limits.append(1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):  # The file says "max" when there is no limit.
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def require_room(device: str, networks: int, update: int, replay: int = 0, replay_note: str = "") -> None:
    """Raises MemoryError, with the sizes, unless that many more bytes fit. Replay is in main memory."""
    on_device = {"the networks and optimiser": networks, "one update": update}
    in_replay = {f"replay ({replay_note})": replay}
    if device == "cpu":
        _require("main memory", available_bytes(), in_replay | on_device)
    else:
        _require("main memory", available_bytes(), in_replay)
        _require(f"memory on {device}", torch.cuda.mem_get_info(device)[1], on_device)


def _require(where: str, available: float, needs: dict[str, int]) -> None:
    if sum(needs.values()) > available:
        parts = ", ".join(f"{_size(size)} for {name}" for name, size in needs.items() if size)
        raise MemoryError(
            f"Dreamer needs {_size(sum(needs.values()))} of {where} and {_size(available)} is available: "
            f"{parts}. Lower replay_capacity or batch_size, or choose a smaller preset."
        )


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
