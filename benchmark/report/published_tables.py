"""Write the tables beside each published suite's runs: `python -m benchmark.report.published_tables`."""

from pathlib import Path

from benchmark import store
from benchmark.report.boards import build_report
from benchmark.report.data import to_csv
from benchmark.report.markdown import escape, to_markdown
from benchmark.report.sources import LEFT_OUT, Study


def tables_of(folder: Path) -> dict[Path, str]:
    study = Study()
    study.add_published(folder)
    if damaged := [note for note in study.notes if note.startswith(LEFT_OUT)]:
        raise ValueError(damaged[0])
    study.expected_ids.clear()  # A plan is never committed, so the tables must not depend on one.
    report = build_report([study])
    title = f"# Leaderboard: {escape(folder.name)}\n\nGenerated from the files in `runs/`; do not edit.\n\n"
    return {
        folder / "README.md": title + to_markdown(report, details=True),
        folder / "leaderboard.csv": to_csv(report),
    }


def write_tables(folder: Path) -> None:
    for path, text in tables_of(folder).items():
        store.write_atomically(path, text)


if __name__ == "__main__":
    for suite in store.published_suites():
        write_tables(store.PUBLISHED / suite)
        print("Wrote the tables of", suite)
