"""`benchmark import`."""

import argparse
import shlex
import sys
from pathlib import Path

from benchmark.cli.arguments import setting

DECIMAL_MARKS = {"point": ".", "comma": ","}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="a CSV with agent, env, seed, step and return; SB3's evaluations.npz or monitor.csv; "
        "DreamerV3's scores.jsonl; Crafter's stats.jsonl; or their published scores, .json or .json.gz",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="the results folder")
    add("--agent", metavar="NAME", help="the agent, in place of the one that the files name")
    add("--env", metavar="ID", help="likewise the env; any name will do")
    add("--seed", metavar="N", help="likewise the seed")
    add(
        "--option",
        type=setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an option that the env was made with, such as noise_dims=20; may be repeated",
    )
    add("--training", action="store_true", help="the CSV's rows are training episodes, not evaluations")
    add("--decimal", choices=DECIMAL_MARKS, help="the CSV's decimal mark, where the file does not show it")
    add("--drop-non-finite", action="store_true", help="leave out scores that are NaN, infinite or empty")
    add("--replace", action="store_true", help="overwrite runs that were imported before")


def run(arguments: argparse.Namespace) -> int:
    from benchmark.importing.importer import Request, read_files, store_runs
    from benchmark.report.wording import counted

    request = Request(
        arguments.agent,
        arguments.env,
        arguments.seed,
        {name: value for _, name, value in arguments.option},
        arguments.training,
        DECIMAL_MARKS.get(arguments.decimal),
        arguments.drop_non_finite,
    )
    runs, notes = read_files(arguments.files, request)
    known = len(runs) - store_runs(runs, arguments.out, arguments.replace)
    sys.stderr.writelines(f"{note}\n" for note in notes)
    agents, envs = len({run.agent for run in runs}), len({run.env for run in runs})
    print(
        f"Imported {counted(len(runs), 'run')} of {counted(agents, 'agent')} on {counted(envs, 'task')}, "
        f"as self-reported{f'; {known:,} were there already' * bool(known)}.\n"
        f"See them with: benchmark leaderboard {shlex.quote(str(arguments.out))}"
    )
    return 0
