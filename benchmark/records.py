"""A stored run, and its JSON format. `docs/protocol.md` describes the fields."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Self

from benchmark.keys import RunKey

FORMAT = "distractor-benchmark run"
FORMAT_VERSION = 1


class NewerFormatError(ValueError):
    """The file is sound, but a later release wrote it."""


@dataclass(frozen=True)
class Evaluation:
    step: int
    returns: list[float]
    lengths: list[int]
    diagnostics: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """A finished run, or with `error` a failed one, which has no evaluations."""

    key: RunKey
    error: str | None = None
    evaluations: list[Evaluation] = field(default_factory=list)
    training: dict[str, Any] = field(default_factory=dict)
    """Totals in bins, a list for each name: "step" (the bin's end), "actions", "episodes", "return_sum",
    "length_sum", "remote" and "region" (of the actions, those on which that trigger held; "region" is null
    where mixing hides it), and for Crafter "achievements" (by name, the episodes that unlocked it).
    """
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0
    versions: dict[str, str] = field(default_factory=dict)
    machine: dict[str, Any] = field(default_factory=dict)

    def to_text(self) -> str:
        """JSON with a line for each field."""
        document = {"format": FORMAT, "format_version": FORMAT_VERSION, **vars(self)}
        document |= {"key": self.key.to_json(), "evaluations": [vars(one) for one in self.evaluations]}
        lines = [
            f'"{name}":{json.dumps(value, separators=(",", ":"), allow_nan=False)}'
            for name, value in document.items()
        ]
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_text(cls, text: str | bytes) -> Self:
        """Raises ValueError unless the text is a whole run."""
        try:
            document = json.loads(text)
            if document.pop("format") != FORMAT:
                raise ValueError("it is not a run")
            if (version := document.pop("format_version")) > FORMAT_VERSION:
                raise NewerFormatError(
                    f"it has format version {version}, and this release reads up to {FORMAT_VERSION}; "
                    "upgrade distractor-benchmark"
                )
            document["key"] = RunKey.from_json(document["key"])
            document["evaluations"] = [Evaluation(**one) for one in document["evaluations"]]
            run = cls(**document)
            run._check_evaluations()
        except json.JSONDecodeError as error:
            raise ValueError(f"it is cut short or is not JSON (line {error.lineno})") from error
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"a field is missing or malformed ({error})") from error
        return run

    def _check_evaluations(self) -> None:
        protocol = self.key.protocol
        if [one.step for one in self.evaluations] != (protocol.eval_steps if self.error is None else []):
            raise ValueError("its evaluations do not match its protocol")
        for one in self.evaluations:
            if len(one.returns) != protocol.eval_episodes or not all(map(math.isfinite, one.returns)):
                raise ValueError(f"the evaluation at step {one.step} lacks an episode or is not finite")
