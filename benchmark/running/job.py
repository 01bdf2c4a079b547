"""What passes between a study and its workers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmark.keys import RunKey
from benchmark.plugins.sources import Source
from benchmark.records import Evaluation, Run

if TYPE_CHECKING:
    from benchmark.running.execute import Execution


@dataclass(frozen=True)
class Job:
    key: RunKey
    source: Source
    time_limit: float | None = None
    checkpoint: Path | None = None
    checkpoint_seconds: float = 300.0

    def execution(self) -> Execution:
        from benchmark.running.execute import Execution

        return Execution(self)


@dataclass
class Progress:
    steps: int = 0
    evaluations: list[Evaluation] = field(default_factory=list)
    fault: str | None = None
    """Set if the run has failed already, though the agent caught the error and goes on."""


@dataclass(frozen=True)
class Outcome:
    run: Run
    weights: bytes | None = None
    log: str = ""
    findings: dict[str, Any] = field(default_factory=dict)
    """What a probe of `benchmark check` saw."""
