"""CSV as people save it: any separator, a title above the header, empty rows, decimal commas."""

import csv
import io
import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from benchmark.importing.drafts import Findings

SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 50
_NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none"}
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other} '’\xa0\u202f]\d{{3}})+)"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    places: list[str]
    """The file and line of each row."""
    columns: dict[str, list[str]]

    def numbers(self, names: list[str], decimal: str | None) -> list[list[float | str | None]]:
        """These columns under one decimal mark. Text that is no number stays text, and a gap is None."""
        texts = {text for name in names for text in self.columns[name]}
        readings = {mark: {text: _number(text, mark) for text in texts} for mark in decimal or _NUMBERS}
        unread = {
            mark: sum(isinstance(one, str) for one in reading.values()) for mark, reading in readings.items()
        }
        mark, *rivals = (mark for mark in readings if unread[mark] == min(unread.values()))
        for rival, name in itertools.product(rivals, names):
            for place, text in zip(self.places, self.columns[name], strict=True):
                # Between commas a point is a decimal point, as every program writes it.
                if repr(readings[mark][text]) != repr(readings[rival][text]) and (
                    "," in text or self.separator != ","
                ):
                    raise ValueError(
                        f"{place}: the file does not show whether {text!r:.40} has a decimal mark or groups "
                        "thousands. Give --decimal point or --decimal comma."
                    )
        return [[readings[mark][text] for text in self.columns[name]] for name in names]


def _number(text: str, mark: str) -> float | str | None:
    signed = text.replace("\N{MINUS SIGN}", "-")
    if _NUMBERS[mark].fullmatch(signed):
        return float(re.sub(rf"[^\d{mark}eE+-]", "", signed).replace(",", "."))
    if _NOT_FINITE.fullmatch(signed):
        return float(signed)
    return None if text.lower() in _NO_VALUE else text


def read_sheet(
    path: Path, text: str, spellings: dict[str, Collection[str]], needed: list[str], findings: Findings
) -> Sheet:
    """The columns that `spellings` names. A column's own name goes before its other spellings."""
    lines = io.StringIO(text, newline="")
    title_lines, separator, header = _find_header(path, lines, spellings, needed)
    positions: dict[str, int] = {}
    for name, others in spellings.items():
        found = [i for i, one in enumerate(header) if one == name] or [
            i for i, one in enumerate(header) if one in others
        ]
        if len(found) > 1:
            rivals = " and ".join(repr(header[i]) for i in found)
            raise ValueError(
                f"{path}, line {title_lines + 1}: the columns {rivals} could each be the {name}."
            )
        if found:
            positions[name] = found[0]
    width = max(i for i, name in enumerate(header) if name) + 1
    sheet = Sheet(path, separator, [], {name: [] for name in positions})
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    next_line = title_lines + 2
    try:
        for row in reader:
            place, next_line = f"{path}, line {next_line}", title_lines + reader.line_num + 2
            cells = [cell.strip() for cell in row]
            is_comment = 0 < len(cells) < width and cells[0].startswith("#")
            if not any(cells) or is_comment or _repeats(header, cells, positions[needed[0]]):
                continue
            if len(cells) < width:
                findings.fault(
                    place, f"the row has {len(cells)} of {width} cells, as if the file were cut short"
                )
            elif any(cells[width:]):
                findings.fault(
                    place, f"the row has more than {width} cells; quote any that holds {separator!r}"
                )
            else:
                sheet.places.append(place)
                for name, position in positions.items():
                    sheet.columns[name].append(cells[position])
    except csv.Error as error:
        findings.fault(
            f"{path}, line {next_line}", f"the row is cut short or its quotes are broken ({error})"
        )
    return sheet


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _repeats(header: list[str], cells: list[str], position: int) -> bool:
    """Files that were joined end to end have their header again."""
    return (
        position < len(cells) and cells[position][:1].isalpha() and list(map(_column_name, cells)) == header
    )


def _find_header(
    path: Path, lines: io.StringIO, spellings: dict[str, Collection[str]], needed: list[str]
) -> tuple[int, str, list[str]]:
    """Reads up to the first line that has the needed columns: (lines above it, separator, column names)."""
    nearest: set[str] = set()
    for index, line in enumerate(itertools.islice(lines, MOST_TITLE_LINES + 1)):
        for separator in SEPARATORS:
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            header = [_column_name(cell) for cell in cells]
            present = {name for name, others in spellings.items() if {name, *others} & set(header)}
            if present >= set(needed):
                return index, separator, header
            nearest = max(nearest, present, key=len)
    lacking = " and ".join(repr(name) for name in needed if name not in nearest)
    raise ValueError(
        f"{path}: found no header with {lacking} in its first {MOST_TITLE_LINES} lines. "
        "It must be UTF-8 text, with commas, semicolons or tabs between the cells."
    )
