"""Tables of stored runs."""

import statistics

from benchmark.conditions import describe
from benchmark.records import Run


def leaderboard_text(runs: list[Run]) -> str:
    scores: dict[tuple[str, ...], list[float]] = {}
    for run in runs:
        if run.error is None:
            cell = (run.key.protocol.task, describe(run.key.protocol.options), run.key.agent.name)
            scores.setdefault(cell, []).append(round(statistics.fmean(run.evaluations[-1].returns), 1))
    return "\n".join(f"{', '.join(cell)}: {values}" for cell, values in sorted(scores.items()))
