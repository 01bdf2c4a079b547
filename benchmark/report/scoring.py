"""A board's rows: aggregates over tasks, what the noise cost, and ranks."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from benchmark.conditions import is_clean
from benchmark.report import statistics
from benchmark.report.cells import Cell, Cells
from benchmark.report.labels import label_entrants
from benchmark.report.scales import Scale
from benchmark.report.statistics import Bootstrap, Estimate
from benchmark.report.trials import Arena, Entrant

FINAL, OVER_TRAINING = "iqm", "iqm_over_training"


class Rank(NamedTuple):
    """The place by score, and the range of places that the seeds leave open."""

    place: int
    best: int
    worst: int

    @property
    def tied(self) -> bool:
        return self.best < self.worst

    def __str__(self) -> str:
        return f"{self.best}–{self.worst}" if self.tied else str(self.place)


@dataclass
class Row:
    entrant: Entrant
    label: str
    cells: list[Cell]
    """One for each task of the board, empty where the entrant did not run it."""
    seeds: int
    """How many runs each cell should have."""
    stopped_at: int | None
    """The last step of a run that ends too soon to be set against its rivals."""
    scores: ndarray | None = None
    """Final and normalised, [tasks, seeds]."""
    aggregates: dict[str, Estimate] = field(default_factory=dict)
    ranked_by: dict[str, Bootstrap] = field(default_factory=dict)
    ranks: dict[str, Rank] = field(default_factory=dict)
    baselines: dict[str, Cell] = field(default_factory=dict)
    """By task, the clean runs that count the same trigger."""
    drops: dict[str, Estimate] = field(default_factory=dict)
    distractions: dict[str, Estimate] = field(default_factory=dict)

    @functools.cached_property
    def unranked(self) -> str:
        """Why, if it is. An unranked row has nothing over tasks, which would average the gap away."""
        return self.gaps(self.cells)

    def gaps(self, cells: list[Cell]) -> str:
        failed = sum(cell.failed for cell in cells)
        missing = sum(self.seeds - len(cell.trials) for cell in cells) - failed
        causes = [f"{count} {what}" for count, what in ((failed, "failed"), (missing, "missing")) if count]
        if self.stopped_at is not None:
            causes.append(f"a run ends at step {self.stopped_at:,}")
        return ", ".join(causes)


def paired(first: list[Cell], second: list[Cell]) -> bool:
    return all(one.pairs_with(other) for one, other in zip(first, second, strict=True))


def normalise(cells: list[Cell], scales: dict[str, Scale], over_training: bool = False) -> ndarray:
    """Scores [tasks, seeds]. A task with no scale keeps its returns."""
    low, high = np.array([scales.get(cell.arena.task, Scale(0, 1)) for cell in cells]).T[..., None]
    returns = np.array([cell.training_means if over_training else cell.finals for cell in cells])
    return (returns - low) / (high - low)


class Scorer:
    def __init__(self, cells: Cells, scales: dict[str, Scale]) -> None:
        self._cells, self._scales = cells, scales
        self._labels = label_entrants(entrant for column in cells.values() for entrant in column)
        self._without_noise = functools.cache(Arena.without_noise)

    def rows(
        self, arenas: list[Arena], columns: list[dict[Entrant, Cell]], early: dict[Entrant, int]
    ) -> list[Row]:
        """`columns` has each arena's cells, and `early` the last step of entrants that stopped too soon."""
        rows = []
        for entrant in sorted(
            {entrant for column in columns for entrant in column}, key=self._labels.__getitem__
        ):
            cells = [
                column.get(entrant) or Cell(entrant, arena, [], 0, 0)
                for arena, column in zip(arenas, columns, strict=True)
            ]
            seeds = max(cell.known for cell in cells)
            row = Row(entrant, self._labels[entrant], cells, seeds, early.get(entrant))
            if not row.unranked:
                self._aggregate(row)
            if not is_clean(arenas[0].options):
                self._add_drop(row)
            if counter := arenas[0].counter:
                self._add_distraction(row, counter)
            rows.append(row)
        ranked = [row for row in rows if not row.unranked]
        _rank(ranked, OVER_TRAINING)
        return _rank(ranked, FINAL) + [row for row in rows if row.unranked]

    def _aggregate(self, row: Row) -> None:
        row.scores = normalise(row.cells, self._scales)
        over_training = normalise(row.cells, self._scales, over_training=True)
        row.ranked_by = {
            FINAL: Bootstrap.of(statistics.iqm, row.scores),
            OVER_TRAINING: Bootstrap.of(statistics.iqm, over_training),
        }
        others: dict[str, statistics.Aggregate] = {"mean": statistics.mean, "median": statistics.median}
        if row.cells[0].arena.task in self._scales:
            others["optimality_gap"] = statistics.optimality_gap
        bootstraps = row.ranked_by | {name: Bootstrap.of(one, row.scores) for name, one in others.items()}
        row.aggregates = {name: one.estimate for name, one in bootstraps.items()}

    def _clean(self, cell: Cell, same_trigger: bool) -> Cell | None:
        clean = self._cells.get(self._without_noise(cell.arena, same_trigger), {}).get(cell.entrant)
        return clean if clean is not None and clean.whole else None

    def _add_drop(self, row: Row) -> None:
        baselines = []
        for cell in _full_cells(row):
            if clean := self._clean(cell, False) or self._clean(cell, True):
                row.drops[cell.arena.task] = clean.minus(cell)
                baselines.append(clean)
        if _span_the_board(baselines, row):
            before = Bootstrap.of(statistics.iqm, normalise(baselines, self._scales))
            row.aggregates["drop"] = before.minus(row.ranked_by[FINAL], paired(baselines, row.cells))

    def _add_distraction(self, row: Row, counter: str) -> None:
        noisy_shares, clean_shares = [], []
        for cell in _full_cells(row):
            clean = self._clean(cell, True)
            if (
                clean
                and (before := clean.shares(counter)) is not None
                and (after := cell.shares(counter)) is not None
            ):
                row.baselines[cell.arena.task] = clean
                row.distractions[cell.arena.task] = statistics.mean_difference(
                    after, before, cell.pairs_with(clean)
                )
                noisy_shares.append(after)
                clean_shares.append(before)
        if _span_the_board(baselines := list(row.baselines.values()), row):
            noisy, quiet = (
                Bootstrap.of(statistics.mean, np.array(one)) for one in (noisy_shares, clean_shares)
            )
            row.aggregates["distraction"] = noisy.minus(quiet, paired(baselines, row.cells))


def _full_cells(row: Row) -> list[Cell]:
    return [cell for cell in row.cells if len(cell.trials) == row.seeds]


def _span_the_board(baselines: list[Cell], row: Row) -> bool:
    return (
        not row.unranked and len(baselines) == len(row.cells) and len({one.known for one in baselines}) == 1
    )


def _rank(rows: list[Row], metric: str) -> list[Row]:
    """A tie is a range, since it is not transitive: A may beat C though neither can be told from B."""
    if not rows:
        return []
    rows = sorted(rows, key=lambda row: -row.aggregates[metric].value)
    # Ranked rows are whole, so ours pair exactly when they have as many seeds.
    seeds = np.array([np.nan if row.entrant.self_reported else row.seeds for row in rows])
    beats = statistics.who_beats_whom([row.ranked_by[metric] for row in rows], seeds[:, None] == seeds)
    for index, row in enumerate(rows):
        row.ranks[metric] = Rank(
            index + 1, 1 + int(beats[:, index].sum()), len(rows) - int(beats[index].sum())
        )
    return rows
