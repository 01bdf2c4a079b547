"""What a plan holds and how long it should take, for `--dry-run`."""

import collections
import statistics
from collections.abc import Iterable

from tabulate import tabulate

from benchmark.conditions import describe
from benchmark.keys import RunKey
from benchmark.records import Run
from benchmark.running.job import Job
from benchmark.store import PUBLISHED, Results, published_suites

_MOST_ROWS = 200


def describe_plan(jobs: list[Job], missing: list[Job], results: Results, workers: int) -> str:
    costs = _Costs([results.read_all()[0] if results.folder.is_dir() else [], _published_runs()])
    waiting = {job.key for job in missing}
    cells: dict[tuple[object, object], list[RunKey]] = collections.defaultdict(list)
    for job in jobs:
        cells[job.key.protocol, job.key.agent].append(job.key)

    rows, total, longest, unknown = [], 0.0, 0.0, 0
    for keys in cells.values():
        protocol, left = keys[0].protocol, sum(key in waiting for key in keys)
        seconds = costs.seconds(keys[0])
        if seconds is None:
            unknown += left
        elif left:
            total, longest = total + seconds * left, max(longest, seconds)
        each = "unknown" if seconds is None else _duration(seconds)
        rows.append(
            [
                protocol.task,
                describe(protocol.options),
                keys[0].agent.name,
                f"{protocol.steps:,}",
                len(keys),
                len(keys) - left,
                each,
            ]
        )

    lines = [
        tabulate(
            rows[:_MOST_ROWS],
            ["task", "noise", "agent", "steps", "seeds", "stored", "a run"],
            disable_numparse=True,
        )
    ]
    if len(rows) > _MOST_ROWS:
        lines.append(f"... and {len(rows) - _MOST_ROWS:,} more rows")
    lines.append(
        f"\n{len(jobs):,} runs: {len(jobs) - len(missing):,} stored in {results.folder}, {len(missing):,} to do."
    )
    if len(missing) > unknown:
        lines.append(
            f"About {_duration(max(total / workers, longest))} with {workers} at a time "
            f"({_duration(total)} on one core), going by stored runs."
        )
    if unknown:
        lines.append(
            f"No estimate for {unknown:,} runs: no stored run is like them. A short one into the same folder gives one."
        )
    return "\n".join(lines)


class _Costs:
    """CPU seconds per step, from the most similar stored runs. The user's own come before published ones."""

    def __init__(self, tiers: list[list[Run]]) -> None:
        self._tiers: list[dict[tuple[str, ...], float]] = []
        for runs in tiers:
            samples = collections.defaultdict(list)
            for run in runs:
                if run.error is None:
                    for likeness in _likenesses(run.key):
                        samples[likeness].append(
                            (run.key.protocol.steps, run.cpu_seconds / run.key.protocol.steps)
                        )
            # Start-up inflates short runs, so only the longest count.
            self._tiers.append({likeness: _median_of_longest(costs) for likeness, costs in samples.items()})

    def seconds(self, key: RunKey) -> float | None:
        known = (tier[likeness] for likeness in _likenesses(key) for tier in self._tiers if likeness in tier)
        per_step = next(known, None)
        return None if per_step is None else per_step * key.protocol.steps


def _likenesses(key: RunKey) -> list[tuple[str, ...]]:
    protocol, agent = key.protocol, key.agent
    task = (protocol.task, str(protocol.options.get("obs_type")), str(protocol.action_repeat))
    return [
        (agent.source, *task, agent.text, describe(protocol.options)),
        (agent.source, *task, agent.text),
        (agent.source, *task),
    ]


def _median_of_longest(costs: Iterable[tuple[int, float]]) -> float:
    most_steps = max(costs)[0]
    return statistics.median(cost for steps, cost in costs if steps == most_steps)


def _published_runs() -> list[Run]:
    return [run for name in published_suites() for run in Results(PUBLISHED / name).read_all()[0]]


def _duration(seconds: float) -> str:
    value, unit = (
        (seconds, "s")
        if seconds < 100
        else (seconds / 60, "min")
        if seconds < 6000
        else (seconds / 3600, "h")
    )
    return f"{value:,.{int(value < 10)}f} {unit}"
