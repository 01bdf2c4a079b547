"""`benchmark submit`."""

import argparse
from pathlib import Path

LEADERBOARDS = Path("leaderboards")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a results folder")
    add("--suite", metavar="NAME|FILE.toml", help="default: the suite that the runs belong to")
    add("--out", type=Path, metavar="DIR", help=f"default: {LEADERBOARDS}, in a clone of the repository")
    add("--dry-run", action="store_true", help="check, and write nothing")


def run(arguments: argparse.Namespace) -> int:
    from benchmark.report.submission import check_submission, find_suite, lay_out
    from benchmark.report.wording import counted

    suite = find_suite(arguments.folder, arguments.suite)
    target = (arguments.out or LEADERBOARDS) / suite.name
    runs, notes = check_submission(arguments.folder, suite, target)
    print(f"{arguments.folder} is complete, and follows the suite {suite.name}.", *notes, sep="\n")
    if arguments.dry_run:
        print(f"{counted(len(runs), 'run')} would be added to {target}.")
    elif arguments.out is None and not LEADERBOARDS.is_dir():
        raise ValueError(
            f"there is no folder {LEADERBOARDS} here; run this in a clone of the repository, or give --out."
        )
    else:
        lay_out(runs, target)
        print(f"Added {counted(len(runs), 'run')} to {target}, and rebuilt its tables.")
        print("Commit that folder, and link to your agent's source in the pull request.")
    return 0
