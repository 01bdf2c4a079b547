"""Every setting of the two agents, and the presets."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import torch

from agents.dreamer.layers import BLOCKS
from distractor_envs.checks import check_choice, check_integer, check_number


def _official(h_size: int, units: int, classes: int) -> dict[str, Any]:
    return {"h_size": h_size, "units": units, "classes": classes, "depth": classes}


PRESETS: dict[str, dict[str, Any]] = {
    "cpu": {
        **_official(256, 64, 4),
        "batch_length": 16,
        "train_ratio": 48.0,
        "learning_rate": 4e-4,
        "warmup_updates": 100,
        # With the official two, so fast an actor settles on its young model's errors and scores fall again.
        "horizon": 100.0,
        "entropy_weight": 3e-3,
        "num_envs": 4,
        # Its products are so small that threads which wait for a busy core make it many times slower.
        "max_threads": 1,
    },
    "1m": _official(512, 64, 4),
    "12m": _official(2048, 256, 16),
    "25m": _official(3072, 384, 24),
    "50m": _official(4096, 512, 32),
    "100m": _official(6144, 768, 48),
    "200m": _official(8192, 1024, 64),
    "400m": _official(12288, 1536, 96),
}
GATES = ("confidence", "dreamer", "awac", "coin")


@dataclass(frozen=True)
class Settings:
    """The defaults are those of the official code. `resolve` applies a preset and checks the values."""

    preset: str = "auto"
    """ "auto" is "cpu" without a GPU and the official default, "200m", with one."""
    device: str = "auto"
    precision: str = "auto"
    """Of matrix products. "auto" is bfloat16 where the processor has instructions for it."""
    max_threads: int = 1024
    """A cap on torch's threads while acting and updating."""
    h_size: int = 8192
    units: int = 1024
    classes: int = 64
    depth: int = 64
    num_envs: int = 16
    batch_size: int = 16
    batch_length: int = 64
    train_ratio: float = 512.0
    """Replayed steps for each agent step."""
    replay_capacity: int = 5_000_000
    learning_rate: float = 4e-5
    warmup_updates: int = 1000
    imagination_steps: int = 15
    horizon: float = 333.0
    """The discount is 1 - 1/horizon."""
    return_lambda: float = 0.95
    entropy_weight: float = 3e-4
    free_nats: float = 1.0

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Every setting. None stands for "as the preset says"."""
        by_preset = {name for preset in PRESETS.values() for name in preset}
        return {
            field.name: None if field.name in by_preset else field.default
            for field in dataclasses.fields(cls)
        }

    @classmethod
    def resolve(cls, **given: Any) -> Self:
        for name in given:
            check_choice("setting", name, cls.defaults())
        given = {name: value for name, value in given.items() if value is not None}
        device = _resolve_device(given.get("device", "auto"))
        preset = check_choice("preset", given.get("preset", "auto"), ["auto", *PRESETS])
        if preset == "auto":
            preset = "cpu" if device.type == "cpu" else "200m"
        precision = check_choice("precision", given.get("precision", "auto"), ["auto", "float32", "bfloat16"])
        if precision == "auto":
            precision = "bfloat16" if _gains_from_bfloat16(device) else "float32"
        chosen = {"preset": preset, "device": str(device), "precision": precision}
        settings = cls(**{**PRESETS[preset], **given, **chosen})
        settings._check()
        return settings

    @property
    def batch_steps(self) -> int:
        return self.batch_size * self.batch_length

    @property
    def discount(self) -> float:
        return 1 - 1 / self.horizon

    def _check(self) -> None:
        for name in ("max_threads", "h_size", "units", "depth", "batch_size", "imagination_steps"):
            check_integer(name, getattr(self, name), 1)
        check_integer("classes", self.classes, 2, 256)  # Replay keeps a class in a byte.
        check_integer("num_envs", self.num_envs, 1, 4096)
        check_integer("batch_length", self.batch_length, 2)
        check_integer("warmup_updates", self.warmup_updates, 0)
        # Enough for the windows that training waits for.
        least = self.batch_steps + self.num_envs * (self.batch_length + 1)
        check_integer("replay_capacity", self.replay_capacity, least)
        for name in ("train_ratio", "learning_rate", "entropy_weight", "free_nats"):
            check_number(name, getattr(self, name), 0)
        check_number("horizon", self.horizon, 1)
        check_number("return_lambda", self.return_lambda, 0, 1)
        if self.h_size % BLOCKS:
            raise ValueError(f"h_size must be a multiple of {BLOCKS}, not {self.h_size}.")
        if 4 * self.depth % BLOCKS:
            raise ValueError(f"depth must be even, not {self.depth}.")


@dataclass(frozen=True)
class GatedSettings(Settings):
    """The gate's constants are the paper's. It gives no β for AWAC and no cap, so those two are ours."""

    gate: str = "confidence"
    """Or an ablation: only Dreamer's actor, only AWAC's, or a coin that picks AWAC's with `coin_p`."""
    coin_p: float = 0.5
    awac_beta: float = 0.1
    awac_max_weight: float = 20.0
    gate_alpha: float = 5.0
    gate_bias: float = 0.05
    divergence_tolerance: float = 0.0
    divergence_scale: float = 150.0
    divergence_weight: float = 0.3
    p_min: float = 0.0
    p_max: float = 0.7

    def _check(self) -> None:
        super()._check()
        check_choice("gate", self.gate, GATES)
        check_number("coin_p", self.coin_p, 0, 1)
        check_number("p_max", self.p_max, check_number("p_min", self.p_min, 0, 1), 1)
        check_number("gate_bias", self.gate_bias)
        check_number("awac_max_weight", self.awac_max_weight, 1)
        for name in ("gate_alpha", "divergence_tolerance", "divergence_weight"):
            check_number(name, getattr(self, name), 0)
        for name in ("awac_beta", "divergence_scale"):
            check_number(name, getattr(self, name), 1e-6)


def _resolve_device(name: Any) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {name!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ValueError(f"there is no device {name!r} here; use device='cpu' or 'auto'.")
    return torch.device(name)


def _gains_from_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
