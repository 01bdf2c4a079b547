"""Tables as GitHub's Markdown."""

import re

from benchmark.report.boards import Report
from benchmark.report.tables import Table, board_tables, heading, legend, protocol_line
from benchmark.report.wording import printable

MOST_COLUMNS = 7
# Inside a word an underscore is plain text. GitHub makes links of "://", "www." and "@" unless escaped.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)


def paragraph(text: str) -> str:
    """One may start with a name, which must not begin a list."""
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", escape(text))


def title(text: str, subtitle: str) -> str:
    return f"## {paragraph(text)}\n\n{paragraph(subtitle)}"


def table_text(table: Table) -> str:
    return "\n\n".join(map(_lay_out, table.split(lambda part: len(part.columns) <= MOST_COLUMNS)))


def _lay_out(table: Table) -> str:
    rows = [
        [escape(column.title) for column in table.columns],
        ["---:" if column.numeric else ":---" for column in table.columns],
        *([escape(entry.text) for entry in row] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def to_markdown(report: Report, details: bool = False) -> str:
    blocks = []
    for board in report.boards:
        blocks.append(title(heading(board), protocol_line(board)))
        for table in board_tables(board, details):
            blocks += [f"**{table.title}**", table_text(table)]
    blocks += map(paragraph, legend(report) + report.notes)
    return "\n\n".join(blocks) + "\n"
