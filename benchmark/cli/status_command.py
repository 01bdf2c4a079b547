"""`benchmark status`."""

import argparse
from pathlib import Path

_MOST_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")


def run(arguments: argparse.Namespace) -> int:
    from benchmark.running.locks import running_ids
    from benchmark.store import Results

    results = Results(arguments.folder)
    running = running_ids(results)
    runs, damaged = results.read_all()
    planned = results.planned_ids()
    if not (runs or damaged or planned):
        inner = [str(path.parent) for path in sorted(results.folder.glob("*/runs"))]
        raise ValueError(f"{results.folder} holds no study." + f" Try {', '.join(inner)}." * bool(inner))
    done = {run.key.id for run in runs if run.error is None}
    running = [run_id for run_id in running if run_id not in done]
    failed = {run.key.id: run.error for run in runs if run.error is not None and run.key.id not in running}
    waiting = set(planned) - done - set(running) - failed.keys()
    print(f"{len(done):,} done, {len(running):,} running, {len(failed):,} failed, {len(waiting):,} waiting")
    sections = {
        "Running": running,
        "Failed": [f"{results.log_path(run_id)}\n    {error}" for run_id, error in failed.items()],
        "Damaged, and so to be run again": damaged,
    }
    for title, lines in sections.items():
        if lines:
            more = [f"... and {len(lines) - _MOST_LISTED:,} more"] * (len(lines) > _MOST_LISTED)
            print(f"\n{title}:", *lines[:_MOST_LISTED], *more, sep="\n  ")
    return 0
