import csv
import io
import re
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_runs import AWKWARD_NAMES, CLEAN, NOISY, TV, made_up_run, made_up_study, seeds_of
from markdown_it import MarkdownIt
from PIL import Image

from benchmark.report import markdown
from benchmark.report.boards import build_report
from benchmark.report.figures.catalogue import all_plots
from benchmark.report.figures.plots import style
from benchmark.report.sources import Study
from benchmark.report.spreadsheets import protect, unprotect

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
markup = st.text("ab1 _*`[]()<>&;#|\\~!:/.-+='@$", min_size=1, max_size=12).map(str.strip).filter(bool)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def plain_texts(source):
    """Each cell or paragraph as a reader sees it. Markup in it shows as its type."""
    inlines = [token.children for token in GITHUB.parse(source) if token.type == "inline"]
    return [
        "".join(one.content if one.type == "text" else f"<{one.type}>" for one in parts) for parts in inlines
    ]


def test_csv_has_each_agents_mean_interval_and_n_on_each_task(folder_of, cli):
    folder = folder_of(
        seeds_of("a", [-10, -20, -30], "Pendulum-v1", TV) + seeds_of("b", [-50], "Pendulum-v1", TV)
    )
    columns = ("agent", "env", "condition", "mean", "mean_low", "mean_high", "n")
    assert [
        [row[name] for name in columns] for row in rows_of(cli("leaderboard", folder, "--format", "csv"))
    ] == [
        ["a", "NoisyTV-Pendulum-v1", "5 dims, TV", "-20.0", "-44.841377", "4.841377", "3"],
        ["b", "NoisyTV-Pendulum-v1", "5 dims, TV", "-50.0", "", "", "1"],
    ]


def test_out_chooses_the_format_by_its_ending(folder_of, cli, tmp_path):
    folder, path = folder_of(seeds_of("a", [10, 20, 30])), tmp_path / "new" / "table.MD"
    assert cli("leaderboard", folder, "--out", path) == ""
    assert "| a | 3 | 20.0 ± 24.8 |" in path.read_text(encoding="utf-8")


def test_export_has_a_row_for_each_episode(folder_of, cli):
    text = cli(
        "export", folder_of([made_up_run("a", [0.1, 1 / 3], 4, options=TV), made_up_run("failed", None)])
    )
    assert text.startswith("agent,env,seed,step,episode,return,noise_dims,")
    assert [list(row.values())[:7] for row in rows_of(text)] == [
        ["a", "NoisyTV-walker-walk-v0", "4", step, episode, repr(mean + offset), "5"]
        for step, mean in (("500", 0.1), ("1000", 1 / 3))
        for episode, offset in (("0", -1), ("1", 1))
    ]


def test_an_export_imports_to_the_same_scores(folder_of, cli, boards, tmp_path):
    region = {"noise_dims": 3, "noise_trigger": "region", "noise_region": [1, -0.5, 0.5], "noise_scale": 0.5}
    mixed = {"noise_dims": 20, "noise_mix": True, "max_episode_steps": 50}
    folder = folder_of(made_up_study(AWKWARD_NAMES, ["Pendulum-v1"], [CLEAN, TV, region, mixed], seeds=2))
    (tmp_path / "all.csv").write_text(cli("export", folder), encoding="utf-8")
    cli("import", tmp_path / "all.csv", "--out", tmp_path / "copy")
    ours, copies = (
        {
            (board["condition"], one["agent"]): one["iqm"]
            for board in boards(path)
            for one in board["agents"].values()
        }
        for path in (folder, tmp_path / "copy")
    )
    assert len(ours) == 4 * len(AWKWARD_NAMES)
    assert copies == {name: pytest.approx(iqm) for name, iqm in ours.items()}


@pytest.mark.parametrize("command", [["export"], ["leaderboard", "--format", "csv"]])
def test_no_name_is_a_formula_in_csv(command, folder_of, cli):
    names = ["=1+1", "+1", "-1", "@A1", 'a,"b"', "<script>"]
    rows = rows_of(cli(*command, folder_of([made_up_run(name, -5) for name in names])))
    assert {row["agent"] for row in rows} == {"'=1+1", "'+1", "'-1", "'@A1", 'a,"b"', "<script>"}
    assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row.values())


@seeded
@given(markup)
def test_any_name_survives_a_spreadsheet_and_markdown(name):
    assert unprotect(protect(name)) == name and protect(name)[0] not in "=+-@"
    assert plain_texts(f"| {markdown.escape(name)} | x |\n|---|---|") == [name, "x"]
    assert plain_texts(markdown.paragraph(name)) == [name]


def test_names_stay_text_in_markdown_and_the_terminal(folder_of, cli):
    folder = folder_of(made_up_study([*AWKWARD_NAMES, "007", "red\x1b[31m\nline"], conditions=[CLEAN]))
    cells = plain_texts(cli("leaderboard", folder, "--format", "md"))
    text = cli("leaderboard", folder)
    for name in [*AWKWARD_NAMES, "007", r"red\x1b[31m\nline"]:
        assert cells.count(name) == text.count(f"{name}  ") == 2


def test_the_latex_compiles_and_escapes_names(folder_of, cli, program, tmp_path):
    names = [*AWKWARD_NAMES, "[a] --b", "*café β 中", "pilot (bonus_weight=0.05 bonus_fade=false)"]
    tasks = ["Pendulum-v1", "ball_in_cup-catch-v0", "walker-walk-v0", "reacher-easy-v0", "hopper-hop-v0"]
    folder = folder_of(
        made_up_study(names, tasks, [CLEAN, NOISY, TV, TV | {"noise_dims": 9}, {"noise_dims": 9}])
    )
    cli("leaderboard", folder, "--details", "--out", tmp_path / "tables.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}"
        r"\begin{document}\input{tables}\end{document}"
    )
    command = [program("pdflatex"), "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "paper"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    log = (tmp_path / "paper.log").read_text(encoding="latin-1")
    assert "Overfull" not in log and "Missing character" not in log
    source = (tmp_path / "tables.tex").read_text(encoding="utf-8")
    for typeset in [
        r"\textless{}script\textgreater{}",
        "=1+1",
        r"a\textbar{}b",
        r"50\%\_x",
        r"caf\'{e} $\beta$",
    ]:
        assert f"{typeset} " in source


def test_figures_come_in_three_formats_with_names_as_text(folder_of, cli, tmp_path):
    folder = folder_of(made_up_study(AWKWARD_NAMES, ["walker-walk-v0"], [CLEAN]))
    cli("figures", folder, "--format", "png,svg,pdf", "--out", tmp_path / "figures")
    for kind in ("curves", "aggregates", "profile"):
        stem = tmp_path / "figures" / f"{kind}-clean-walker-walk-v0"
        assert set(AWKWARD_NAMES) <= set(ElementTree.parse(f"{stem}.svg").getroot().itertext())
        assert Image.open(f"{stem}.png").width > 500
        assert stem.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert "Did you mean 'png'" in cli("figures", folder, "--format", "pgn", fails=True)


def test_figures_plot_the_stored_numbers():
    gate = {"gate/p": 0.25}
    runs = seeds_of("a", [[0, 100], [20, 300]], remote=[10, 20], diagnostics=gate)
    runs += seeds_of("a", [50, 70], options=TV, remote=[60, 30]) + seeds_of(
        "a", [10, 30], options=TV | {"noise_dims": 20}
    )
    runs[0] = replace(
        runs[0], evaluations=[replace(runs[0].evaluations[0], diagnostics={}), runs[0].evaluations[1]]
    )
    study = Study()
    study.add_runs(runs)
    points = {}
    for plot in all_plots(build_report([study])):
        (series,) = plot.panels[0].series
        points[plot.kind, plot.subject.removesuffix(" (walker-walk-v0)")] = dict(
            zip(series.x, series.values, strict=True)
        )
    assert points["curves", "clean"] == {500: 10, 1000: 200}
    assert points["gate", "clean"] == {1000: 0.25} and ("gate", "5 dims, TV") not in points
    assert points["distraction", "5 dims, TV"] == pytest.approx({500: 0.5, 1000: 0.1})
    assert points["dims", "N dims, TV"] == {0: 200, 5: 60, 20: 20}
    assert [points["profile", "clean"][mark] for mark in (0, 0.25, 0.5)] == [1, 0.5, 0]


def test_agents_differ_in_more_than_colour():
    assert len({(style(index)["marker"], style(index)["linestyle"]) for index in range(7)}) == 7
    assert len({tuple(style(index).values()) for index in range(56)}) == 56


@pytest.mark.parametrize("curve", [None, [7]], ids=["failed", "one point"])
@pytest.mark.parametrize("kind", ["table", "md", "csv", "json", "latex", "html"])
def test_every_format_takes_the_least_of_studies(kind, curve, folder_of, cli):
    text = cli("leaderboard", folder_of([made_up_run("a", curve, options=TV)]), "--format", kind)
    assert ("1 failed" in text) == (curve is None) and not re.search(r"\bnan\b", text.partition("base64")[0])
