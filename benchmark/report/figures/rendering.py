"""Panels as PNG, SVG or PDF. The same report gives the same bytes."""

import io
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmark.report.boards import Report
from benchmark.report.figures.catalogue import all_plots
from benchmark.report.figures.plots import Panel, Style, style, wrapped

PANEL_INCHES = 3.7
LETTERS_PER_INCH = 13
LINE_INCHES = 0.19
_NO_DATE: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_SETTINGS = {
    "text.parse_math": False,  # A name with dollar signs is no formula.
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.92",
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
    "savefig.dpi": 160,
    "svg.fonttype": "none",
    "svg.hashsalt": "leaderboard",
    "pdf.fonttype": 42,  # Many venues refuse Type 3 fonts.
}


def report_styles(report: Report) -> dict[str, Style]:
    """An agent looks the same in every figure. Those on the most boards get the first, solid, styles."""
    boards = Counter(row.label for board in report.boards for row in board.rows)
    return {
        label: style(index) for index, label in enumerate(sorted(boards, key=lambda one: (-boards[one], one)))
    }


def render(panels: list[Panel], styles: dict[str, Style], kind: str, title: str = "") -> bytes:
    columns = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3
    rows, width = math.ceil(len(panels) / columns), columns * PANEL_INCHES
    labels = sorted({one.label for panel in panels if panel.has_legend for one in panel.series})
    texts = [wrapped(label, 40) for label in labels]
    longest = max((len(line) for text in texts for line in text.splitlines()), default=0)
    legend_columns = max(1, min(len(labels), int(width * LETTERS_PER_INCH / (longest + 8))))
    title = wrapped(title, int(width * LETTERS_PER_INCH * 0.85))
    lines = math.ceil(sum(text.count("\n") + 1 for text in texts) / legend_columns) + len(title.splitlines())
    height = rows * max(panel.inches_high for panel in panels) + lines * LINE_INCHES
    with matplotlib.style.context(["default", _SETTINGS]):
        figure = Figure((width, height), layout="constrained")
        for index, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, index)
            panel.draw(axes, styles)
            axes.set_title(wrapped(panel.title, 38))
        if labels:
            handles = [Line2D([], [], **styles[label]) for label in labels]
            legend = figure.legend(
                handles,
                ["agent"] * len(labels),
                loc="outside lower center",
                ncols=legend_columns,
                columnspacing=1.2,
            )
            # Set afterwards, because a legend may skip labels that start with an underscore.
            for shown, text in zip(legend.get_texts(), texts, strict=True):
                shown.set_text(text)
        if title:
            figure.suptitle(title, fontsize=11)
        stream = io.BytesIO()
        figure.savefig(stream, format=kind, metadata=_NO_DATE[kind])
    return stream.getvalue()


def figure_files(report: Report, kinds: list[str]) -> Iterator[tuple[str, bytes]]:
    """Each figure's file name, such as curves-5-dims-TV.png, and its content."""
    styles, uses = report_styles(report), Counter[str]()
    for plot in all_plots(report):
        subject = re.sub(r" \(\d+ tasks\)$", "", plot.subject)
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", f"{plot.kind}-{subject}")[:100].strip("-")
        uses[stem.lower()] += 1
        stem += f".{uses[stem.lower()]}" * (uses[stem.lower()] > 1)
        for kind in kinds:
            yield f"{stem}.{kind}", render(plot.panels, styles, kind, f"{plot.title}: {plot.subject}")
