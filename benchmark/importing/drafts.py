"""What a reader finds in a file, and the faults that it finds there."""

import math
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MOST_FAULTS_SHOWN = 10
# Far beyond any task, and small enough that sums of squares stay finite and steps exact.
LARGEST_NUMBER = 1e15


@dataclass
class Draft:
    """A run. What its file does not say is None, and the command line must."""

    path: Path
    place: str
    measure: str
    agent: str | None = None
    env: str | None = None
    seed: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    steps: list[int] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)
    achievements: dict[str, list[int]] = field(default_factory=dict)
    other_paths: list[Path] = field(default_factory=list)


@dataclass
class Findings:
    """Collects faults, so that one attempt shows several."""

    drop_non_finite: bool = False
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)

    def fault(self, place: str, cause: str) -> None:
        self.faults.append(f"{place}: {cause}.")
        if len(self.faults) > MOST_FAULTS_SHOWN:
            self.raise_faults()

    def raise_faults(self) -> None:
        if self.faults:
            more = ["There are more faults."] * (len(self.faults) > MOST_FAULTS_SHOWN)
            raise ValueError("\n".join([*self.faults[:MOST_FAULTS_SHOWN], *more, "Nothing was imported."]))

    def count(self, place: str, what: str, value: Any) -> int:
        if _is_number(value) and 0 <= value <= LARGEST_NUMBER and value == int(value):
            return int(value)
        self.fault(place, f"the {what} must be a whole number from 0 to 1e15, not {value!r:.40}")
        return 0

    def add_score(self, draft: Draft, place: str, step: Any, score: Any) -> bool:
        """Whether the score was sound, and so was added."""
        step = self.count(place, "step", step)
        if _is_number(score) and abs(score) <= LARGEST_NUMBER:
            draft.steps.append(step)
            draft.returns.append(float(score))
            return True
        if score is not None and (not isinstance(score, float) or math.isfinite(score)):
            self.fault(place, f"the return must be a number within ±1e15, not {score!r:.40}")
        elif self.drop_non_finite:
            self.dropped.append(place)
        else:
            cause = "missing" if score is None else f"{score}, which is not finite"
            self.fault(place, f"the return is {cause}; --drop-non-finite leaves such scores out")
        return False


def tidy(name: str) -> str:
    """One spelling for names that look the same."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
