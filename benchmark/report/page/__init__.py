"""A report as one HTML file that needs no network."""

import base64
import hashlib
from pathlib import Path

import jinja2

from benchmark.report.boards import Report
from benchmark.report.figures.catalogue import board_plots, sweeps
from benchmark.report.figures.plots import Panel
from benchmark.report.figures.rendering import render, report_styles
from benchmark.report.tables import board_tables, heading, legend, protocol_line

_HERE = Path(__file__).parent


def to_html(report: Report) -> str:
    styles = report_styles(report)

    def image(panel: Panel) -> str:
        """Each panel is an image of its own, so that they wrap on a phone and can be filtered by task."""
        return "data:image/svg+xml;base64," + base64.b64encode(render([panel], styles, "svg")).decode()

    script, css = ((_HERE / name).read_text(encoding="utf-8") for name in ("page.js", "page.css"))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    boards = [
        {
            "heading": heading(board),
            "protocol": protocol_line(board),
            "tasks": board.tasks,
            "condition": board.condition,
            "open_tables": board_tables(board, details=False),
            "tables": board_tables(board, details=True),
            "plots": board_plots(board),
        }
        for board in report.boards
    ]
    return environment.get_template("page.html").render(
        boards=boards,
        sweeps=list(sweeps(report)),
        tasks=sorted({task for board in report.boards for task in board.tasks}, key=str.lower),
        conditions=list(dict.fromkeys(board.condition for board in report.boards)),
        notes=report.notes,
        legend=legend(report),
        image=image,
        css=css,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
