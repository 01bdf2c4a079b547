"""Whether one agent beats another, on each board that has them both."""

import json
from dataclasses import dataclass

from benchmark.report import statistics
from benchmark.report.boards import Board, Report
from benchmark.report.cells import Cell
from benchmark.report.data import estimate_json
from benchmark.report.scoring import Row, normalise, paired
from benchmark.report.sources import differences
from benchmark.report.statistics import Bootstrap, Estimate
from benchmark.report.tables import (
    BLANK,
    Column,
    Entry,
    Table,
    decimals_for,
    heading,
    number,
    score_decimals,
    task_title,
)
from benchmark.report.wording import counted
from distractor_envs.checks import check_choice

CANNOT_TELL = "cannot tell"


@dataclass
class Comparison:
    """Over the tasks that both agents entered. A failed or missing run among those allows no verdict."""

    board: Board
    first: Row
    second: Row

    def __post_init__(self) -> None:
        both = zip(self.first.cells, self.second.cells, strict=True)
        self.pairs = [(a, b) for a, b in both if a.known and b.known]
        sides = [a for a, _ in self.pairs], [b for _, b in self.pairs]
        gaps = [
            (row.label, row.gaps(cells)) for row, cells in zip((self.first, self.second), sides, strict=True)
        ]
        self.gaps = "; ".join(f"{label}: {gap}" for label, gap in gaps if gap)
        self.difference: Estimate | None = None
        self.probability: float | None = None
        self.probability_interval: tuple[float, float] | None = None
        if self.pairs and not self.gaps:
            ours, theirs = (
                Bootstrap.of(statistics.iqm, normalise(side, self.board.scales)) for side in sides
            )
            self.difference = ours.minus(theirs, paired(*sides))
            finals = [[cell.finals for cell in side] for side in sides]
            self.probability = statistics.probability_of_improvement(*finals)
            self.probability_interval = statistics.improvement_interval(*finals)

    def winner(self, difference: Estimate | None) -> str | None:
        if difference is None or not difference.excludes_zero:
            return None
        return (self.first if difference.value > 0 else self.second).label

    def on_task(self, a: Cell, b: Cell) -> Estimate | None:
        return None if self.first.gaps([a]) or self.second.gaps([b]) else a.minus(b)

    @property
    def sentence(self) -> str:
        a, b = self.first.label, self.second.label
        if self.difference is None:
            return f"No verdict on {a} and {b}, whose runs are not complete ({self.gaps})."
        if self.difference.error is None:
            verdict = f"One seed cannot tell whether {a} beats {b}"
        elif not self.difference.excludes_zero:
            verdict = f"These seeds cannot tell whether {a} beats {b}"
        else:
            verdict = f"{a} {'beats' if self.difference.value > 0 else 'loses to'} {b}"
        interval = (
            " ({:.2f} to {:.2f})".format(*self.probability_interval) if self.probability_interval else ""
        )
        others = len(self.board.tasks) - len(self.pairs)
        difference = number(self.difference, score_decimals(self.board)).text
        return (
            f"{verdict}: the difference in IQM is {difference}, and a run of the first beats a run of the "
            f"second with probability {self.probability:.3f}{interval}."
        ) + f" This leaves out {counted(others, 'task')} that they did not both run." * bool(others)

    @property
    def table(self) -> Table:
        rows = []
        for a, b in self.pairs:
            decimals, difference = decimals_for([a, b]), self.on_task(a, b)
            verdict = self.winner(difference) or (CANNOT_TELL if difference else BLANK)
            means = [number(cell.final, decimals, f" (n={len(cell.trials)})") for cell in (a, b)]
            rows.append(
                [Entry(task_title(a.arena.task)), *means, number(difference, decimals), Entry(verdict)]
            )
        titles = ["Task", self.first.label, self.second.label, "Difference", "Better"]
        columns = [Column(title, [row[i] for row in rows], 0 < i < 4) for i, title in enumerate(titles)]
        return Table(heading(self.board), columns)


def compare(report: Report, first: str, second: str) -> list[Comparison]:
    a, b = (_label(report, name) for name in (first, second))
    if a == b:
        raise ValueError(f"{first!r} and {second!r} are the same agent.")
    comparisons = []
    for board in report.boards:
        rows = {row.label: row for row in board.rows}
        if a in rows and b in rows and (comparison := Comparison(board, rows[a], rows[b])).pairs:
            comparisons.append(comparison)
    if not comparisons:
        raise ValueError(f"{a} and {b} cannot be compared: {_why_apart(report, a, b)}.")
    return comparisons


def _label(report: Report, name: str) -> str:
    """A full label, or a name that only one entrant has."""
    names = {row.label: row.entrant.name for board in report.boards for row in board.rows}
    if name in names:
        return name
    check_choice("agent", name, sorted({*names.values()}))
    labels = sorted(label for label in names if names[label] == name)
    if len(labels) > 1:
        raise ValueError(f"several agents are called {name!r}. Choose from: {', '.join(map(repr, labels))}.")
    return labels[0]


def _why_apart(report: Report, a: str, b: str) -> str:
    rows = [row for board in report.boards for row in board.rows]
    ours, theirs = (
        [one.arena for row in rows if row.label == label for one in row.cells if one.known]
        for label in (a, b)
    )
    alike = [
        (x.protocol, y.protocol)
        for x in ours
        for y in theirs
        if (x.task, x.condition) == (y.task, y.condition)
    ]
    if not alike:
        return "they ran no task under the same noise"
    if apart := [differences(x, y) for x, y in alike if x and y]:
        fewest: list[str] = min(apart, key=len)
        return f"for {a}, {'; '.join(fewest)}" if fewest else "they are in different suites"
    return "one is self-reported, so give --step N to score both at a common step"


def comparisons_json(comparisons: list[Comparison], notes: list[str]) -> str:
    boards = []
    for one in comparisons:
        low, high = one.probability_interval or (None, None)
        tasks = [
            {
                "task": a.arena.task,
                "a": estimate_json(a.final),
                "b": estimate_json(b.final),
                "difference": estimate_json(one.on_task(a, b)),
                "winner": one.winner(one.on_task(a, b)),
            }
            for a, b in one.pairs
        ]
        boards.append(
            {
                "suite": one.board.suite or None,
                "condition": one.board.condition,
                "protocol": one.board.settings or None,
                "sentence": one.sentence,
                "winner": one.winner(one.difference),
                "iqm_difference": estimate_json(one.difference),
                "probability_of_improvement": one.difference
                and {"value": one.probability, "low": low, "high": high},
                "tasks": tasks,
            }
        )
    document = {"format": "distractor-benchmark comparison", "format_version": 1}
    document |= {
        "a": comparisons[0].first.label,
        "b": comparisons[0].second.label,
        "boards": boards,
        "notes": notes,
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"
