"""What `run-all --dry-run` prints."""

import collections

from tabulate import tabulate

from benchmark.conditions import describe
from benchmark.estimate import Costs
from benchmark.running.job import Job
from benchmark.store import Results

_MOST_ROWS = 200
_HEADERS = ("task", "noise", "agent", "steps", "seeds", "stored", "a run")


def describe_plan(jobs: list[Job], missing: list[Job], results: Results, workers: int) -> str:
    costs, waiting = Costs(results), {job.key for job in missing}
    cells = collections.defaultdict(list)
    for job in jobs:
        cells[job.key.protocol, job.key.agent].append(job)

    rows, total, longest, unknown = [], 0.0, 0.0, 0
    for (protocol, agent), seeds in cells.items():
        left, seconds = sum(job.key in waiting for job in seeds), costs.seconds(seeds[0])
        if seconds is None:
            unknown += left
        elif left:
            total, longest = total + seconds * left, max(longest, seconds)
        counts = f"{protocol.steps:,}", len(seeds), len(seeds) - left
        each = "unknown" if seconds is None else _duration(seconds)
        rows.append([protocol.task, describe(protocol.options), agent.name, *counts, each])

    lines = [tabulate(rows[:_MOST_ROWS], _HEADERS, disable_numparse=True)]
    if len(rows) > _MOST_ROWS:
        lines.append(f"... and {len(rows) - _MOST_ROWS:,} more rows")
    stored = len(jobs) - len(missing)
    lines.append(f"\n{len(jobs):,} runs: {stored:,} stored in {results.folder}, {len(missing):,} to do.")
    if len(missing) > unknown:
        lines.append(
            f"About {_duration(max(total / workers, longest))} with {workers} at a time "
            f"({_duration(total)} on one core), going by stored runs."
        )
    if unknown:
        lines.append(
            f"No estimate for {unknown:,} runs, because no stored run is like them. "
            "One short run of each agent into the same folder gives one."
        )
    return "\n".join(lines)


def _duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds < 100 else ("min", 60) if seconds < 6000 else ("h", 3600)
    return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
