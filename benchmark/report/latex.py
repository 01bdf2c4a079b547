"""Tables for a paper, to `\\input` into a document that loads booktabs."""

import unicodedata

from benchmark.report.boards import Report
from benchmark.report.tables import Table, board_tables, heading, legend, protocol_line
from benchmark.report.wording import printable

# What fits the article class's text width in \footnotesize type, with two for the gap between columns.
MOST_CHARACTERS = 86
LONGEST_NAME, NAME_WIDTH = 26, "13em"
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau "
    "upsilon phi chi psi omega"
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_REPLACEMENTS = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    # Braces stop a row's first character from becoming an argument of \\, and pairs from becoming ligatures.
    **{letter: f"{{{letter}}}" for letter in "[]*`'"},
    **{chr(0x3B1 + index): f"$\\{name}$" for index, name in enumerate(_GREEK.split()) if name != "-"},
    **{letter: letter for letter in "ßæÆøØłŁ"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "†": r"$^\dagger$",
    "–": r"\textendash{}",
}


def _letter(letter: str) -> str:
    if letter.isascii() or letter in _REPLACEMENTS:
        return _REPLACEMENTS.get(letter, letter)
    parts = unicodedata.normalize("NFD", letter)
    if parts[0].isascii() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{escape(parts[0])}}}"
    return f"{{[}}U+{ord(letter):04X}{{]}}"  # pdfLaTeX stops at a letter that its fonts lack.


def escape(text: str) -> str:
    return "".join(map(_letter, unicodedata.normalize("NFC", printable(text)))).replace("--", "-{}-")


def _fits(table: Table) -> bool:
    columns = [[column.title, *(entry.text for entry in column.entries)] for column in table.columns]
    return sum(min(max(map(len, texts)), LONGEST_NAME) + 2 for texts in columns) <= MOST_CHARACTERS


def _cell(text: str, is_number: bool = False) -> str:
    if is_number:
        return escape(text).replace("-", "$-$")
    if len(text) <= LONGEST_NAME:
        return escape(text)
    return rf"\parbox[t]{{{NAME_WIDTH}}}{{\raggedright {escape(text)}\strut}}"


def _float(table: Table, caption: str) -> str:
    numeric = [column.numeric for column in table.columns]
    rows = [map(_cell, (entry.text for entry in row), numeric, strict=True) for row in table.rows]
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    lines = [
        r"\begin{table}[!htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escape(caption)}}}\smallskip",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(_cell(column.title) for column in table.columns) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def to_latex(report: Report, details: bool = False) -> str:
    floats = [
        _float(part, f"{table.title}{', continued' * bool(index)}: {heading(board)}. {protocol_line(board)}")
        for board in report.boards
        for table in board_tables(board, details)
        for index, part in enumerate(table.split(_fits))
    ]
    # LaTeX gives up when too many tables wait for a place.
    blocks = ["\\clearpage\n" * (index > 0 and index % 16 == 0) + one for index, one in enumerate(floats)]
    notes = rf"\noindent{{\footnotesize {escape(' '.join(legend(report) + report.notes))}\par}}"
    return "\n\n".join([r"% Needs \usepackage{booktabs}.", *blocks, notes]) + "\n"
