"""From stored runs to leaderboards.

    sources -> trials -> cells -> boards (scoring, statistics) -> tables -> a format, or figures

Every table and figure is a pure function of the stored runs. Only `figures` and `page` import matplotlib.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchmark.records import Run


def leaderboard_text(runs: list[Run]) -> str:
    """The terminal's tables for these runs, among the other agents' published runs of the same protocols."""
    # SciPy takes half a second to import, which `export` and `import` need not pay.
    from benchmark.report.boards import build_report
    from benchmark.report.sources import Study
    from benchmark.report.terminal import to_terminal

    study = Study()
    study.add_runs(runs)
    study.join_other_agents()
    return to_terminal(build_report([study])).rstrip()
