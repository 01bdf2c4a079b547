"""Tables for a terminal."""

import textwrap

from tabulate import tabulate

from benchmark.report.boards import Report
from benchmark.report.tables import Table, board_tables, heading, legend, protocol_line
from benchmark.report.wording import printable

WIDTH = 100


def paragraph(text: str) -> str:
    return textwrap.fill(printable(text), WIDTH, break_on_hyphens=False, break_long_words=False)


def title(text: str, subtitle: str) -> str:
    return f"== {printable(text)} ".ljust(WIDTH, "=") + "\n" + paragraph(subtitle)


def table_text(table: Table) -> str:
    """In as many parts as the width needs."""
    parts = table.split(lambda part: max(map(len, _lay_out(part).splitlines())) <= WIDTH)
    return "\n\n".join(map(_lay_out, parts))


def _lay_out(table: Table) -> str:
    return tabulate(
        [[printable(entry.text) for entry in row] for row in table.rows],
        [printable(column.title) for column in table.columns],
        colalign=["right" if column.numeric else "left" for column in table.columns],
        disable_numparse=True,
    )


def to_terminal(report: Report, details: bool = False) -> str:
    blocks = []
    for board in report.boards:
        blocks.append(title(heading(board), protocol_line(board)))
        for table in board_tables(board, details):
            blocks.append(f"{table.title}\n" * (table.title != "Ranking") + table_text(table))
    blocks += [paragraph(" ".join(legend(report))), *map(paragraph, report.notes)]
    return "\n\n".join(blocks) + "\n"
