"""Which figures a report has, and the numbers in them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy import ndarray

from benchmark.conditions import describe
from benchmark.keys import canonical
from benchmark.report.boards import Board, Report
from benchmark.report.cells import Cell
from benchmark.report.figures.plots import Curves, Intervals, Panel, Plot, Series, Sweep
from benchmark.report.scoring import FINAL, OVER_TRAINING, Row
from benchmark.report.statistics import Estimate, mean_difference, mean_of, mean_over_tasks
from benchmark.report.tables import AGGREGATE_NAMES, heading

MOST_POINTS = 100
STEPS = "Simulator steps"
GATE = {
    "gate/p": "AWAC probability p",
    "gate/awac_share": "AWAC's share of actions",
    "gate/entropy_gap": "Entropy gap",
    "gate/divergence": "Divergence of the actors",
}


def board_plots(board: Board) -> list[Plot]:
    makers = {
        "curves": ("Learning curves", _learning_curves),
        "aggregates": ("Aggregates with 95% intervals", _aggregates),
        "profile": ("Performance profile", _profile),
        "distraction": ("Distraction over training", _distraction),
        "gate": ("The gate", _gate),
    }
    plots = [
        Plot(kind, title, heading(board), [panel for panel in make(board) if panel.series])
        for kind, (title, make) in makers.items()
    ]
    return [plot for plot in plots if plot.panels]


def all_plots(report: Report) -> list[Plot]:
    return [plot for board in report.boards for plot in board_plots(board)] + [
        plot for plot, _ in sweeps(report)
    ]


def _columns(board: Board) -> Iterator[tuple[str, list[tuple[Row, Cell]]]]:
    """Each task, with the entrants that have a finished run on it."""
    for index, task in enumerate(board.tasks):
        rows = sorted(board.rows, key=lambda row: row.label)
        yield task, [(row, row.cells[index]) for row in rows if row.cells[index].trials]


def _thinned(count: int) -> ndarray:
    return np.unique(np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(int))


def _over_seeds(label: str, steps: Sequence[int] | ndarray, values: ndarray) -> Series:
    """`values` is [seeds, steps]."""
    kept = _thinned(len(steps))
    return Series(label, [steps[index] for index in kept], [mean_of(values[:, index]) for index in kept])


def _title(task: str, column: list[tuple[Row, Cell]]) -> str:
    short = [
        f"{row.label} has {len(cell.trials)} of {row.seeds} runs"
        for row, cell in column
        if len(cell.trials) < row.seeds
    ]
    return task + f" ({'; '.join(short)})" * bool(short)


def _learning_curves(board: Board) -> Iterator[Panel]:
    for task, column in _columns(board):
        series = [_over_seeds(row.label, *cell.curves()) for row, cell in column]
        yield Curves(_title(task, column), [one for one in series if one.x], STEPS, "Return", task)


def _aggregates(board: Board) -> Iterator[Panel]:
    unit = "Normalised score" if board.normalised else "Return"
    for name, title in AGGREGATE_NAMES.items():
        if len(board.tasks) == 1 and name not in (FINAL, OVER_TRAINING, "drop", "distraction"):
            continue
        series = [
            Series(row.label, [0], [row.aggregates[name]]) for row in board.rows if name in row.aggregates
        ]
        reference = 0 if name in ("drop", "distraction") else None
        yield Intervals(
            title, series, "Share of steps" if name == "distraction" else unit, reference=reference
        )


def _profile(board: Board) -> Iterator[Panel]:
    scores = {row.label: row.scores for row in board.rows if row.scores is not None}
    if board.normalised and scores:
        low, high = (
            min(0, *(one.min() for one in scores.values())),
            max(1, *(one.max() for one in scores.values())),
        )
        marks = np.linspace(low, high, MOST_POINTS + 1).tolist()
        series = [
            Series(label, marks, [mean_over_tasks(1.0 * (scores[label] > mark)) for mark in marks])
            for label in sorted(scores)
        ]
        yield Curves("All tasks", series, "Normalised score τ", "Share of runs above τ", stepped=True)


def _distraction(board: Board) -> Iterator[Panel]:
    for task, column in _columns(board):
        series = [
            _excess_share(row, cell, row.baselines[task]) for row, cell in column if task in row.baselines
        ]
        yield Curves(task, series, STEPS, "Distraction", task, reference=0)


def _excess_share(row: Row, noisy: Cell, clean: Cell) -> Series:
    def counts(cell: Cell, name: str | None) -> ndarray:
        return np.array([trial.bins[str(name)] for trial in cell.trials])

    # In a very short run some bins get no actions.
    filled = np.flatnonzero(counts(noisy, "actions").all(axis=0) & counts(clean, "actions").all(axis=0))
    after, before = (
        counts(cell, noisy.arena.counter)[:, filled] / counts(cell, "actions")[:, filled]
        for cell in (noisy, clean)
    )
    estimates = [
        mean_difference(a, b, noisy.pairs_with(clean)) for a, b in zip(after.T, before.T, strict=True)
    ]
    return Series(row.label, counts(noisy, "step")[0, filled].tolist(), estimates)


def _gate(board: Board) -> Iterator[Panel]:
    for task, column in _columns(board):
        for name, meaning in GATE.items():
            series = [_diagnostic(row, cell, name) for row, cell in column]
            yield Curves(_title(task, column), [one for one in series if one.x], STEPS, meaning, task)


def _diagnostic(row: Row, cell: Cell, name: str) -> Series:
    points = zip(cell.trials[0].steps, *(trial.diagnostics for trial in cell.trials), strict=False)
    known = {
        step: [one[name] for one in seeds] for step, *seeds in points if all(name in one for one in seeds)
    }
    return _over_seeds(row.label, list(known), np.array(list(known.values())).T)


def sweeps(report: Report) -> Iterator[tuple[Plot, set[str]]]:
    """Return against noise dimensions, for each kind of noise; and the conditions in that figure."""
    families: dict[tuple[str, ...], list[Board]] = defaultdict(list)
    for board in report.boards:
        if (options := board.arenas[0].options)["noise_dims"]:
            name = describe(options | {"noise_dims": "N"})
            families[board.suite, canonical(board.settings), name].append(board)
    for (suite, _, name), boards in families.items():
        clean = boards[0].arenas[0].without_noise(same_trigger=False).condition
        baselines = [
            one
            for one in report.boards
            if (one.suite, one.settings, one.condition) == (suite, boards[0].settings, clean)
            and not boards[0].arenas[0].options["noise_pixels"]
        ]
        tasks = sorted({task for board in boards for task in board.tasks})
        panels = [panel for task in tasks if (panel := _sweep(task, baselines + boards))]
        if panels:
            subject = f"{suite}: " * bool(suite) + name
            yield (
                Plot("dims", "Return against noise dimensions", subject, panels),
                {one.condition for one in boards},
            )


def _sweep(task: str, boards: list[Board]) -> Panel | None:
    points: dict[str, dict[int, Estimate]] = defaultdict(dict)
    for board in boards:
        for row, cell in dict(_columns(board)).get(task, []):
            if len(cell.trials) == row.seeds:
                points[row.label][cell.arena.options["noise_dims"]] = mean_of(cell.finals)
    series = [
        Series(label, sorted(own), [own[dims] for dims in sorted(own)])
        for label, own in sorted(points.items())
        if len(own) > 1
    ]
    return Sweep(task, series, "Noise dimensions", "Final return", task) if series else None
