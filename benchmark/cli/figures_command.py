"""`benchmark figures`."""

import argparse
import sys
from pathlib import Path

from benchmark.cli.arguments import names
from benchmark.report.selection import add_selection, selected_report

FORMATS = ("png", "svg", "pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add = parser.add_argument
    add("--format", type=names, default=["png"], metavar=",".join(FORMATS), help="default: png")
    add("--out", type=Path, default=Path("figures"), metavar="DIR", help="default: figures")


def run(arguments: argparse.Namespace) -> int:
    from benchmark.report.figures.rendering import figure_files
    from distractor_envs.checks import check_choice

    kinds = [check_choice("format", kind, FORMATS) for kind in arguments.format or [""]]
    report = selected_report(arguments)
    sys.stderr.writelines(f"{note}\n" for note in report.notes)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, content in figure_files(report, kinds):
        (arguments.out / name).write_bytes(content)
        print(arguments.out / name, flush=True)
    return 0
