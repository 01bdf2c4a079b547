"""What passes between a study and its workers."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmark.keys import RunKey
from benchmark.plugins.sources import Source
from benchmark.records import Evaluation, Run


@dataclass(frozen=True)
class Job:
    key: RunKey
    source: Source
    time_limit: float | None = None
    checkpoint: Path | None = None
    checkpoint_seconds: float = 300.0


@dataclass
class Progress:
    steps: int = 0
    evaluations: list[Evaluation] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    run: Run
    weights: bytes | None = None
    log: str = ""
