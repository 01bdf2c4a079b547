"""`benchmark run-all`."""

import argparse
import contextlib
import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.cli.arguments import add_settings, integers, names

if TYPE_CHECKING:
    from benchmark.suite import Suite

SOME_FAILED = 1
MAX_WORKERS = 4096


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, such as 1/4, not {text!r}")
    return int(index), int(count)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--suite", metavar="NAME|FILE.toml", help="default: quick, and then a smoke test of all the agents")
    add("--agents", type=names, metavar="A,B", help="built-in names, FILE.py[:Class] or module:Class")
    add("--envs", type=names, metavar="A,B", help="run exactly these IDs, with their default options")
    add("--noise-dims", type=integers, metavar="0,5", help="run each of these numbers of noise dimensions")
    add("--seeds", type=int, metavar="N", help="run seeds 0 to N-1")
    add("--steps", type=int, metavar="N", help="each run's budget of simulator steps")
    add_settings(parser)
    add("--out", type=Path, metavar="DIR", help="the results folder (default: results/SUITE)")
    add("-j", "--jobs", type=int, metavar="N", help="runs at a time (default: one for each core)")
    add("--time-limit", type=float, metavar="SECONDS", help="fail a run that takes longer")
    add(
        "--checkpoint-every",
        type=float,
        default=300,
        metavar="SECONDS",
        help="for agents that resume (default: 300)",
    )
    add("--dry-run", action="store_true", help="show the runs and estimate their time, and stop")
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="do every N-th run, from the I-th")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    add("--tensorboard", action="store_true", help="also write TensorBoard logs, to DIR/tensorboard")


def run(arguments: argparse.Namespace) -> int:
    from distractor_envs.checks import check_integer, check_number

    suites = _suites(arguments)
    if arguments.jobs is not None:
        check_integer("-j", arguments.jobs, 1, MAX_WORKERS)
    checkpoint_seconds = check_number("--checkpoint-every", arguments.checkpoint_every, 0)

    from benchmark.dry_run import describe_plan
    from benchmark.plan import Setting, plan
    from benchmark.report import leaderboard_text
    from benchmark.running.cluster import RUNS_IN_FLIGHT, Cluster
    from benchmark.running.study import Study, available_cores
    from benchmark.running.tensorboard import require_tensorboard
    from benchmark.running.worker import Worker
    from benchmark.store import Results

    if arguments.tensorboard:
        require_tensorboard()
    settings = tuple(Setting(*one) for one in arguments.set)
    plans = [(suite, Results(folder), plan(suite, settings)) for suite, folder in suites]
    (index, shards), failures = arguments.shard, 0
    with contextlib.ExitStack() as cleanup:
        workers: list[Worker | Cluster]
        if arguments.scheduler and not arguments.dry_run:
            workers = [Cluster(arguments.scheduler)] * (arguments.jobs or RUNS_IN_FLIGHT)
        else:
            workers = [Worker() for _ in range(arguments.jobs or available_cores())]
        for worker in set(workers):
            cleanup.callback(worker.close)
        # Batch systems end a job with SIGTERM.
        cleanup.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )

        for suite, results, jobs in plans:
            own = [replace(job, checkpoint_seconds=checkpoint_seconds) for job in jobs[index - 1 :: shards]]
            study = Study(own, results, arguments.tensorboard)
            print(f"Suite {suite.name}. {suite.description}".rstrip(), flush=True)
            if arguments.dry_run:
                print(describe_plan(own, study.missing, results, len(workers)), end="\n\n")
                continue
            try:
                results.write_plan([job.key for job in jobs])
            except OSError as error:
                raise ValueError(
                    f"cannot write to {results.folder}: {error.strerror}. Choose another --out."
                ) from error
            print(f"{len(own):,} runs, of which {len(study.runs):,} are stored already.", flush=True)
            runs = study.run(workers)
            failed = sum(run.error is not None for run in runs)
            if shards == 1:
                print(f"\n{leaderboard_text(runs)}")
            print(f"\nResults are in {results.folder}\n", flush=True)
            if failed:
                print(
                    f"{failed:,} of {len(runs):,} runs failed. Their logs are in {results.folder / 'failed'}",
                    file=sys.stderr,
                )
            failures += failed
    return SOME_FAILED if failures else 0


def _suites(arguments: argparse.Namespace) -> list[tuple[Suite, Path]]:
    """Each suite to run, with its results folder."""
    from benchmark.suite import DEFAULT_SUITE, SMOKE_SUITE, load_suite, override

    flags = {
        name: getattr(arguments, name)
        for name in ("agents", "envs", "noise_dims", "seeds", "steps", "time_limit")
    }
    suite = override(load_suite(arguments.suite or DEFAULT_SUITE), **flags)
    if arguments.agents or arguments.envs or arguments.noise_dims:
        suite = replace(suite, description="Its agents or envs are those of the flags.")
    suites = [(suite, arguments.out or Path("results", suite.name))]
    if not (arguments.suite or arguments.agents or arguments.envs or arguments.set):
        smoke = load_suite(SMOKE_SUITE)
        for name in ("seeds", "steps"):  # Flags may shrink the smoke test, but it stays a smoke test.
            flags[name] = flags[name] and min(flags[name], getattr(smoke.groups[0], name))
        suites.append((override(smoke, **flags), (arguments.out or Path("results")) / smoke.name))
    return suites
