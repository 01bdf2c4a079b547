"""How often the intervals hold the truth, on simulated agents: `python -m benchmark.report.coverage`."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy import ndarray
from tabulate import tabulate

from benchmark.report import statistics
from benchmark.report.statistics import Bootstrap

SEEDS = 5
SEEDS_FOR_THE_TRUTH = 200_000
_AGGREGATES = (statistics.iqm, statistics.mean, statistics.median, statistics.optimality_gap)

Scores = Callable[[np.random.Generator, ndarray], ndarray]
"""From each run's typical score [tasks, seeds] to its score."""
SHAPES: dict[str, Scores] = {
    "normal": lambda rng, typical: rng.normal(typical, 0.1),
    "unequal spreads": lambda rng, typical: rng.normal(typical, np.resize([0.15, 0.02], (len(typical), 1))),
    "skewed": lambda rng, typical: typical - rng.exponential(0.1, typical.shape),
    "30% fail": lambda rng, typical: rng.normal(typical * (rng.random(typical.shape) > 0.3), 0.03),
}


def coverage(shape: str, tasks: int, trials: int) -> dict[str, float]:
    """For each kind of interval, the share of simulated studies in which it holds the true value."""
    rng = np.random.default_rng(1)

    def draw(seeds: int, handicap: float = 0.0) -> ndarray:
        typical = np.linspace(0.9, 0.3, tasks)[:, None] - handicap
        return SHAPES[shape](rng, np.broadcast_to(typical, (tasks, seeds)))

    many, many_rivals = draw(SEEDS_FOR_THE_TRUTH), draw(SEEDS_FOR_THE_TRUTH, 0.05)
    truths = {aggregate.__name__: float(aggregate(many)) for aggregate in _AGGREGATES}
    truths["difference"] = truths["iqm"] - float(statistics.iqm(many_rivals))
    truths["improvement"] = float((many > many_rivals).mean())
    truths["percentile iqm"] = truths["iqm"]
    hits = Counter[str]()
    for _ in range(trials):
        scores, rival = draw(SEEDS), draw(SEEDS, 0.05)
        bootstraps = {aggregate.__name__: Bootstrap.of(aggregate, scores) for aggregate in _AGGREGATES}
        intervals = {name: bootstrap.estimate.interval for name, bootstrap in bootstraps.items()}
        intervals["difference"] = (
            bootstraps["iqm"].minus(Bootstrap.of(statistics.iqm, rival), paired=True).interval
        )
        intervals["improvement"] = statistics.improvement_interval(list(scores), list(rival))
        intervals["percentile iqm"] = tuple(np.quantile(bootstraps["iqm"].replicates, [0.025, 0.975]))
        hits.update(name for name, ends in intervals.items() if ends and ends[0] <= truths[name] <= ends[1])
    return {name: hits[name] / trials for name in truths}


if __name__ == "__main__":
    rows = [
        {"scores": shape, "tasks": tasks, **coverage(shape, tasks, 1000)}
        for shape in SHAPES
        for tasks in (1, 2, 6, 12)
    ]
    print(tabulate(rows, "keys", "pipe", floatfmt=".0%"))
