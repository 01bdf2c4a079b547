"""CSV in which users' text stays text."""

import csv
import re
from collections.abc import Iterable
from typing import Any, TextIO

# Spreadsheets run a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def protect(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unprotect(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text


def write_csv(stream: TextIO, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(protect, columns))
    for row in rows:
        writer.writerow(
            protect(value) if isinstance(value, str) else value for value in map(row.get, columns)
        )
