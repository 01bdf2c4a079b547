"""`benchmark compare`."""

import argparse

from benchmark.report.selection import add_selection, selected_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="A", help="an agent, as the leaderboard names it")
    parser.add_argument("second", metavar="B", help="its rival")
    add_selection(parser)
    parser.add_argument("--format", choices=("table", "md", "json"), default="table")


def run(arguments: argparse.Namespace) -> int:
    from benchmark.report import markdown, terminal
    from benchmark.report.compare import compare, comparisons_json
    from benchmark.report.tables import heading, protocol_line

    report = selected_report(arguments)
    comparisons = compare(report, arguments.first, arguments.second)
    if arguments.format == "json":
        print(comparisons_json(comparisons, report.notes), end="")
        return 0
    layout = markdown if arguments.format == "md" else terminal
    blocks = []
    for one in comparisons:
        blocks.append(layout.title(heading(one.board), protocol_line(one.board)))
        blocks += [layout.paragraph(one.sentence), layout.table_text(one.table)]
    print(*blocks, *map(layout.paragraph, ["±: a 95% interval over seeds.", *report.notes]), sep="\n\n")
    return 0
