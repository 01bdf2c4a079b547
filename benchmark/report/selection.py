"""The arguments by which `leaderboard`, `compare` and `figures` choose their results."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchmark.report.boards import Report


def _scale(text: str) -> tuple[str, float, float]:
    task, _, bounds = text.rpartition("=")
    try:
        low, high = map(float, bounds.split(","))
    except ValueError:
        low = high = math.nan
    if not (task and -math.inf < low < high < math.inf):
        raise argparse.ArgumentTypeError(f"expected TASK=LOW,HIGH with LOW below HIGH, not {text!r}")
    return task, low, high


def add_selection(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folders",
        type=Path,
        nargs="*",
        metavar="DIR",
        help="results folders (default: the published results)",
    )
    add("--suite", metavar="NAME", help="a published suite, in full")
    add("--no-published", action="store_true", help="do not join published runs of the same protocols")
    add("--step", type=int, metavar="N", help="score each run's last evaluation at or before this step")
    add(
        "--scale",
        type=_scale,
        action="append",
        default=[],
        metavar="TASK=LOW,HIGH",
        help="the returns that score 0 and 1 on an imported task; may be repeated",
    )


def selected_report(arguments: argparse.Namespace) -> Report:
    from benchmark.report.boards import build_report
    from benchmark.report.scales import Scale, built_in_scales
    from benchmark.report.sources import load_studies
    from distractor_envs.checks import check_choice, check_integer

    if arguments.step is not None:
        check_integer("--step", arguments.step, 0)
    if arguments.no_published and (arguments.suite or not arguments.folders):
        raise ValueError("--no-published needs a results folder, and no --suite.")
    studies = load_studies(arguments.folders, arguments.suite, not arguments.no_published)
    unscaled = {run.env for study in studies for run in study.imported.values()} - built_in_scales().keys()
    for task, _, _ in arguments.scale:
        if task in built_in_scales() or not unscaled:
            raise ValueError(f"--scale is for imported tasks that have no scale, and {task!r} is not one.")
        check_choice("task in --scale", task, sorted(unscaled))
    return build_report(studies, arguments.step, {task: Scale(*bounds) for task, *bounds in arguments.scale})
