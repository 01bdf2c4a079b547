"""`benchmark export`."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="results folders")


def run(arguments: argparse.Namespace) -> int:
    from benchmark.report.export import export
    from benchmark.report.sources import load_studies

    (study,) = load_studies(arguments.folders, join=False)
    export(study, sys.stdout)
    failed = sum(run.error is not None for run in study.runs.values())
    for note in study.notes + [f"{failed:,} failed runs have no episodes."] * bool(failed):
        print(note, file=sys.stderr)
    return 0
