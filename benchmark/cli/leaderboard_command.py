"""`benchmark leaderboard`."""

import argparse
import sys
from pathlib import Path

from benchmark.report.selection import add_selection, selected_report

SUFFIXES = {".txt": "table", ".md": "md", ".csv": "csv", ".json": "json", ".tex": "latex", ".html": "html"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add = parser.add_argument
    add("--format", choices=list(SUFFIXES.values()), help="default: by the ending of --out, or else table")
    add("--details", action="store_true", help="add more aggregates, and each task's drop and distraction")
    add("--out", type=Path, metavar="PATH", help="write to this file")


def run(arguments: argparse.Namespace) -> int:
    from benchmark.report import data, latex, markdown, terminal

    out: Path | None = arguments.out
    chosen = arguments.format or SUFFIXES.get(out.suffix.lower() if out else "", "table")
    report = selected_report(arguments)
    if chosen == "csv":
        text = data.to_csv(report)
        sys.stderr.writelines(f"{note}\n" for note in report.notes)
    elif chosen == "json":
        text = data.to_json(report)
    elif chosen == "html":
        from benchmark.report.page import to_html

        text = to_html(report)
    else:
        layouts = {"table": terminal.to_terminal, "md": markdown.to_markdown, "latex": latex.to_latex}
        text = layouts[chosen](report, arguments.details)
    if out is None:
        sys.stdout.write(text)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text, encoding="utf-8")
    return 0
