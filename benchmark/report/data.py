"""A report for programs: JSON at full precision, and CSV with a row for each agent on each task."""

import io
import json
from collections.abc import Iterator
from typing import Any

from benchmark.report.boards import Board, Report
from benchmark.report.cells import Cell
from benchmark.report.scales import DEVELOPMENT_TASKS
from benchmark.report.scoring import FINAL, OVER_TRAINING, Row
from benchmark.report.spreadsheets import write_csv
from benchmark.report.statistics import CONFIDENCE, Estimate
from benchmark.report.tables import AGGREGATE_NAMES

FORMAT = "distractor-benchmark leaderboard"
FORMAT_VERSION = 1
CSV_DECIMALS = 6
_TASK_ESTIMATES = ("mean_over_training", "drop", "distraction", "crafter_score")
_SETTINGS = (
    "steps",
    "eval_every",
    "eval_episodes",
    "eval_actions",
    "action_repeat",
    "noise_revision",
    "tuning",
)


def estimate_json(estimate: Estimate | None) -> dict[str, float | None] | None:
    if estimate is None:
        return None
    low, high = estimate.interval or (None, None)
    return {"value": estimate.value, "low": low, "high": high}


def to_json(report: Report) -> str:
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "confidence": CONFIDENCE,
        "boards": [_board(board) for board in report.boards],
        "notes": report.notes,
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _board(board: Board) -> dict[str, Any]:
    return {
        "suite": board.suite or None,
        "condition": board.condition,
        "options": board.arenas[0].options,
        "protocol": board.settings or None,
        "step": board.step,
        "tasks": board.tasks,
        "normalised": board.normalised,
        "agents": [_row(row) for row in board.rows],
    }


def _row(row: Row) -> dict[str, Any]:
    ranks: dict[str, Any] = {}
    for suffix, metric in (("", FINAL), ("_over_training", OVER_TRAINING)):
        rank = row.ranks.get(metric)
        ranks[f"rank{suffix}"], ranks[f"rank{suffix}_best"], ranks[f"rank{suffix}_worst"] = rank or [None] * 3
        ranks[f"tied{suffix}"] = rank and rank.tied
    return {
        "agent": row.entrant.name,
        "label": row.label,
        "key": row.entrant.key and row.entrant.key.to_json(),
        "self_reported": row.entrant.self_reported,
        "measure": row.entrant.measure,
        **ranks,
        "not_ranked": row.unranked or None,
        **{name: estimate_json(row.aggregates.get(name)) for name in AGGREGATE_NAMES},
        "tasks": [_cell(row, cell) for cell in row.cells],
    }


def _cell(row: Row, cell: Cell) -> dict[str, Any]:
    task, protocol, ran = cell.arena.task, cell.arena.protocol, bool(cell.trials)
    return {
        "task": task,
        "env": protocol.env if protocol else task,
        "development_task": task in DEVELOPMENT_TASKS,
        "n": len(cell.trials),
        "failed": cell.failed,
        "missing": row.seeds - len(cell.trials) - cell.failed,
        "mean": estimate_json(cell.final),
        "mean_over_training": estimate_json(cell.over_training),
        "drop": estimate_json(row.drops.get(task)),
        "distraction": estimate_json(row.distractions.get(task)),
        "crafter_score": estimate_json(cell.crafter_score),
        "achievements": {name: estimate_json(rate) for name, rate in cell.achievements.items()},
        "optimistic_best_checkpoint": cell.best_checkpoint if ran else None,
        "optimistic_best_of_any_seed": cell.best_of_any_seed if ran else None,
        "runs": [{"seed": one.seed, "step": one.steps[-1], "return": one.returns[-1]} for one in cell.trials],
    }


def to_csv(report: Report) -> str:
    rows = [
        {
            name: round(value, CSV_DECIMALS) + 0.0 if isinstance(value, float) else value
            for name, value in row.items()
        }
        for index, board in enumerate(report.boards, 1)
        for row in _flat_rows(index, _board(board))
    ]
    stream = io.StringIO()
    write_csv(stream, list(rows[0]), rows)
    return stream.getvalue()


def _flat_rows(index: int, board: dict[str, Any]) -> Iterator[dict[str, Any]]:
    def picked(source: dict[str, Any] | None, *names: str) -> dict[str, Any]:
        return {name: (source or {}).get(name) for name in names}

    def spread(source: dict[str, Any], *names: str, prefix: str = "") -> dict[str, Any]:
        return {
            f"{prefix}{name}{suffix}": (source[name] or {}).get(part)
            for name in names
            for suffix, part in (("", "value"), ("_low", "low"), ("_high", "high"))
        }

    for agent in board["agents"]:
        for task in agent["tasks"]:
            yield {
                **picked(agent, "agent"),
                **picked(task, "env"),
                **picked(board, "condition"),
                **spread(task, "mean"),
                **picked(task, "n", "failed", "missing"),
                **spread(task, *_TASK_ESTIMATES),
                **picked(task, "optimistic_best_checkpoint", "optimistic_best_of_any_seed"),
                "board": index,
                **picked(agent, *(name for name in agent if name.startswith(("rank", "tied"))), "not_ranked"),
                **spread(agent, *AGGREGATE_NAMES, prefix="board_"),
                **picked(agent, "label", "self_reported", "measure"),
                **picked(task, "task", "development_task"),
                **picked(board, "suite", "step"),
                **picked(board["options"], "noise_dims"),
                **picked(board["protocol"], *_SETTINGS),
            }
