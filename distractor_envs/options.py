"""The noise options, and the checks on them that need no env."""

from dataclasses import dataclass, fields
from typing import Any, Self

from distractor_envs.checks import check_choice, check_flag, check_integer, check_number

# Raise this whenever the same ID, options, seed and actions would give other observations.
NOISE_REVISION = 1

KINDS = ("gaussian", "uniform", "drift")
TRIGGERS = ("always", "action", "region")
MAX_DIMS = 100_000
MAX_PIXELS = 1024
MAX_SCALE = 1e6


@dataclass(frozen=True)
class NoiseOptions:
    """What noise an env shows, and when. `docs/envs.md` describes each option."""

    noise_dims: int = 5
    noise_scale: float = 1.0
    noise_kind: str = "gaussian"
    noise_trigger: str = "always"
    noise_action: int | None = None
    noise_region: tuple[int, float, float] | None = None
    noise_mix: bool = False
    noise_pixels: int = 0

    def __post_init__(self) -> None:
        checked = {
            "noise_dims": check_integer("noise_dims", self.noise_dims, 0, MAX_DIMS),
            "noise_scale": check_number("noise_scale", self.noise_scale, 0, MAX_SCALE),
            "noise_kind": check_choice("noise_kind", self.noise_kind, KINDS),
            "noise_trigger": check_choice("noise_trigger", self.noise_trigger, TRIGGERS),
            "noise_mix": check_flag("noise_mix", self.noise_mix),
            "noise_pixels": check_integer("noise_pixels", self.noise_pixels, 0, MAX_PIXELS),
        }
        if self.noise_action is not None:
            self._require_trigger("noise_action", "action")
            checked["noise_action"] = check_integer("noise_action", self.noise_action, -(2**31))
        if self.noise_region is not None:
            self._require_trigger("noise_region", "region")
            checked["noise_region"] = _check_region(self.noise_region)
        # Plain Python types, so that equal options are stored as equal text.
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_keywords(cls, options: dict[str, Any]) -> Self:
        for name in options:
            check_choice("option", name, OPTION_NAMES)
        return cls(**options)

    @property
    def clean(self) -> bool:
        return self.noise_dims == 0 and self.noise_pixels == 0

    def _require_trigger(self, option: str, trigger: str) -> None:
        if self.noise_trigger != trigger:
            raise ValueError(f"{option} needs noise_trigger={trigger!r}, not {self.noise_trigger!r}.")


OPTION_NAMES = tuple(field.name for field in fields(NoiseOptions))


def _check_region(region: Any) -> tuple[int, float, float]:
    if not isinstance(region, list | tuple) or len(region) != 3:
        raise ValueError(f"noise_region must be (coordinate, low, high), not {region!r}.")
    low = check_number("noise_region's low end", region[1])
    high = check_number("noise_region's high end", region[2], low)
    return check_integer("noise_region's coordinate", region[0], 0), low, high
