"""A report as tables of plain text, which every format for people then lays out and escapes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from benchmark.report.boards import Board, Report
from benchmark.report.cells import Cell
from benchmark.report.scales import DEVELOPMENT_TASKS
from benchmark.report.scoring import FINAL, OVER_TRAINING, Row
from benchmark.report.statistics import Estimate
from benchmark.report.wording import counted

BLANK = "–"
DEVELOPMENT_MARK = "†"
AGGREGATE_NAMES = {
    FINAL: "IQM",
    OVER_TRAINING: "Over training",
    "mean": "Mean",
    "median": "Median",
    "optimality_gap": "Optimality gap",
    "drop": "Drop",
    "distraction": "Distraction",
}


class Entry(NamedTuple):
    text: str
    order: float | None = None
    """What it sorts by, if it is a number."""


class Column(NamedTuple):
    title: str
    entries: list[Entry]
    numeric: bool = True
    task: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[Column]
    key_columns: int = 1
    """Those that every part repeats when the table is split."""

    def split(self, fits: Callable[[Table], bool]) -> Iterator[Table]:
        keys, taken = self.columns[: self.key_columns], list[Column]()
        for column in self.columns[self.key_columns :]:
            if taken and not fits(replace(self, columns=[*keys, *taken, column])):
                yield replace(self, columns=keys + taken)
                taken = []
            taken.append(column)
        yield replace(self, columns=keys + taken)

    @property
    def rows(self) -> list[tuple[Entry, ...]]:
        return list(zip(*(column.entries for column in self.columns), strict=True))


def number(estimate: Estimate | None, decimals: int, suffix: str = "") -> Entry:
    if estimate is None:
        return Entry(BLANK)
    margin = estimate.margin
    text = f"{estimate.value:z.{decimals}f}" + (f" ± {margin:.{decimals}f}" if margin is not None else "")
    return Entry(text + suffix, estimate.value)


def decimals_for(cells: list[Cell]) -> int:
    """Three significant figures for the largest return, and at least one decimal."""
    largest = max((abs(value) for cell in cells for value in cell.finals), default=0)
    return min(6, max(1, 2 - math.floor(math.log10(largest or 1))))


def task_title(task: str) -> str:
    return task + DEVELOPMENT_MARK * (task in DEVELOPMENT_TASKS)


def heading(board: Board) -> str:
    tasks = board.tasks[0] if len(board.tasks) == 1 else f"{len(board.tasks)} tasks"
    return f"{board.suite}: " * bool(board.suite) + f"{board.condition} ({tasks})"


def protocol_line(board: Board) -> str:
    settings = board.settings
    scored = f" Scored at step {board.step:,}." if board.step is not None else ""
    unscaled = " No scale is known for this task, so scores are plain returns." * (not board.normalised)
    if not settings:
        return f"Self-reported results.{scored}{unscaled}"
    words = [
        f"{settings['steps']:,} steps",
        f"{counted(settings['eval_episodes'], 'episode')} every {settings['eval_every']:,}",
        *["sampled actions"] * (settings["eval_actions"] == "sample"),
        *[f"action repeat {settings['action_repeat']}"] * (settings["action_repeat"] != 1),
        *[f"noise revision {settings['noise_revision']}"] * (settings["noise_revision"] != 1),
        *["tuning seeds"] * settings["tuning"],
    ]
    return f"{', '.join(words)}.{scored}{unscaled}"


def score_decimals(board: Board) -> int:
    return 3 if board.normalised else decimals_for([cell for row in board.rows for cell in row.cells])


def board_tables(board: Board, details: bool) -> list[Table]:
    tables = [
        _ranking(board),
        _by_task(board, "Final return", lambda _, cell: cell.final),
        *_crafter(board, details),
    ]
    if details:
        tables += [
            Table(
                "Other aggregates", [_agents(board), *_aggregates(board, "mean", "median", "optimality_gap")]
            ),
            _by_task(board, "Mean return over training", lambda _, cell: cell.over_training),
            _by_task(board, "Drop in return", lambda row, cell: row.drops.get(cell.arena.task)),
            _by_task(board, "Distraction", lambda row, cell: row.distractions.get(cell.arena.task), 3),
        ]
    return [table for table in tables if len(table.columns) > table.key_columns]


def legend(report: Report) -> list[str]:
    """What the tables' terms mean, for those that they use."""
    rows = [row for board in report.boards for row in board.rows]
    lines = [
        "IQM: the interquartile mean of final scores, where 0 is a random policy (on DMC, no reward) and 1 "
        "the task's ceiling.",
        "Over training: the same for the mean of all evaluations, with its rank.",
        "±: a 95% interval over seeds; one seed gives none.",
        "A range of ranks, such as (1–3), is a tie: these seeds cannot tell the agent's place within it.",
    ]
    if any(row.stopped_at is not None for row in rows):
        lines.append("Runs that end at different steps are ranked only at a common --step.")
    if any(row.drops for row in rows):
        lines.append("Drop: clean minus noisy.")
    if any(row.distractions for row in rows):
        lines.append(
            "Distraction: the share of training steps that set off the noise, minus that share on the "
            "clean task."
        )
    if any(task in DEVELOPMENT_TASKS for board in report.boards for task in board.tasks):
        lines.append(f"{DEVELOPMENT_MARK}: a development task, which shaped the built-in agents' defaults.")
    return lines


def _agents(board: Board) -> Column:
    return Column("Agent", [Entry(row.label) for row in board.rows], numeric=False)


def _aggregates(board: Board, *names: str) -> list[Column]:
    def entry(row: Row, name: str) -> Entry:
        rank = f" ({row.ranks[name]})" if name == OVER_TRAINING and row.ranks else ""
        return number(row.aggregates.get(name), 3 if name == "distraction" else decimals, rank)

    decimals = score_decimals(board)
    return _filled(
        [Column(AGGREGATE_NAMES[name], [entry(row, name) for row in board.rows]) for name in names]
    )


def _filled(columns: list[Column]) -> list[Column]:
    return [one for one in columns if any(e.text != BLANK for e in one.entries)]


def _rank(row: Row) -> Entry:
    rank = row.ranks.get(FINAL)
    return Entry(f"{rank.place}{f' ({rank})' * rank.tied}", rank.place) if rank else Entry(BLANK)


def _ranking(board: Board) -> Table:
    columns = [
        Column("Rank", list(map(_rank, board.rows)), numeric=False),
        _agents(board),
        *_aggregates(board, FINAL, OVER_TRAINING, "drop", "distraction"),
        *_filled([Column("Not ranked", [Entry(row.unranked or BLANK) for row in board.rows], numeric=False)]),
    ]
    return Table("Ranking", columns, key_columns=2)


def _by_task(
    board: Board, title: str, measure: Callable[[Row, Cell], Estimate | None], decimals: int | None = None
) -> Table:
    columns = []
    for index, task in enumerate(board.tasks):
        cells = [row.cells[index] for row in board.rows]
        shown = decimals or decimals_for(cells)
        entries = [number(measure(row, cell), shown) for row, cell in zip(board.rows, cells, strict=True)]
        if any(entry.order is not None for entry in entries):
            entries = list(map(_with_shortfall, entries, board.rows, cells, strict=True))
            columns.append(Column(task_title(task), entries, task=task))
    seeds = Column("n", [Entry(str(row.seeds), row.seeds) for row in board.rows])
    return Table(title, [_agents(board), seeds, *columns], key_columns=2)


def _with_shortfall(entry: Entry, row: Row, cell: Cell) -> Entry:
    short = len(cell.trials) < row.seeds
    return entry._replace(text=entry.text + f" (n={len(cell.trials)} of {row.seeds})" * short)


def _crafter(board: Board, details: bool) -> Iterator[Table]:
    yield _by_task(
        board, "Crafter score (%), over all training episodes", lambda _, cell: cell.crafter_score, 2
    )
    cells = [(row.label, cell) for row in board.rows for cell in row.cells if cell.achievements]
    if details and cells:
        names = sorted({name for _, cell in cells for name in cell.achievements})
        columns = [
            Column(label, [number(cell.achievements.get(name), 1) for name in names], task=cell.arena.task)
            for label, cell in cells
        ]
        first = Column("Achievement", [Entry(name) for name in names], numeric=False)
        yield Table("Training episodes with each achievement (%)", [first, *columns])
