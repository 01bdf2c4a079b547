"""One entrant's seeds in one arena, and what they say about that task alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy import ndarray

from benchmark.report.statistics import Estimate, crafter_score, mean_difference, mean_of
from benchmark.report.trials import FAILED, FINISHED, Arena, Entrant, Trial


@dataclass(frozen=True)
class Cell:
    entrant: Entrant
    arena: Arena
    trials: list[Trial]
    """The finished ones, in order of seed."""
    failed: int
    known: int
    """How many runs there should be, judging by this cell alone."""

    @cached_property
    def finals(self) -> ndarray:
        return np.array([trial.returns[-1] for trial in self.trials])

    @cached_property
    def training_means(self) -> ndarray:
        return np.array([fmean(trial.returns) for trial in self.trials])

    @property
    def final(self) -> Estimate | None:
        return mean_of(self.finals) if self.trials else None

    @property
    def over_training(self) -> Estimate | None:
        return mean_of(self.training_means) if self.trials else None

    @property
    def whole(self) -> bool:
        return len(self.trials) == self.known > 0

    def shares(self, counter: str) -> ndarray | None:
        shares = [trial.share(counter) for trial in self.trials]
        return None if None in shares else np.array(shares)

    def pairs_with(self, other: Cell) -> bool:
        """In our own runs a seed fixes the evaluation episodes, so like seeds share their luck."""
        ours = not (self.entrant.self_reported or other.entrant.self_reported)
        return ours and [one.seed for one in self.trials] == [one.seed for one in other.trials]

    def minus(self, other: Cell) -> Estimate:
        return mean_difference(self.finals, other.finals, self.pairs_with(other))

    def curves(self) -> tuple[ndarray, ndarray]:
        """Steps [points] and returns [seeds, points], over the span that every seed covers.

        Imported seeds may be scored at different steps, so each holds its last value until its next.
        """
        first, last = max(one.steps[0] for one in self.trials), min(one.steps[-1] for one in self.trials)
        steps = np.array([step for step in self.trials[0].steps if first <= step <= last], int)
        rows = [np.array(one.returns)[np.searchsorted(one.steps, steps, "right") - 1] for one in self.trials]
        return steps, np.array(rows)

    @property
    def best_checkpoint(self) -> float | None:
        """The peak of the mean over seeds. Optimistic, as is `best_of_any_seed`; neither ever ranks."""
        steps, returns = self.curves()
        return float(returns.mean(axis=0).max()) if len(steps) else None

    @property
    def best_of_any_seed(self) -> float:
        return max(max(trial.returns) for trial in self.trials)

    @cached_property
    def achievements(self) -> dict[str, Estimate]:
        """Empty unless every seed has them."""
        names = (
            sorted(set.intersection(*(set(one.achievements) for one in self.trials))) if self.trials else []
        )
        return {name: mean_of([trial.achievements[name] for trial in self.trials]) for name in names}

    @property
    def crafter_score(self) -> Estimate | None:
        if not self.achievements:
            return None
        return mean_of([crafter_score(list(trial.achievements.values())) for trial in self.trials])


Cells = dict[Arena, dict[Entrant, Cell]]


def gather(trials: list[Trial]) -> Cells:
    grouped: dict[tuple[Arena, Entrant], list[Trial]] = defaultdict(list)
    for trial in trials:
        grouped[trial.arena, trial.entrant].append(trial)
    cells: Cells = defaultdict(dict)
    for (arena, entrant), own in grouped.items():
        own.sort(key=lambda trial: trial.seed)
        # Our own seeds count up from 0, so a gap among them is a run that was taken out.
        known = len(own) if entrant.self_reported else int(own[-1].seed) + 1
        finished = [trial for trial in own if trial.status == FINISHED]
        cells[arena][entrant] = Cell(
            entrant, arena, finished, Counter(one.status for one in own)[FAILED], known
        )
    return dict(cells)
