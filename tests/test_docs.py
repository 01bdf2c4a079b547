"""The docs' examples run, and their links lead somewhere.

Blocks marked python or sh are run, a page at a time, in an empty folder. A toml block that starts with a
file's name in a comment is written there first. Blocks marked console take too long or need a cluster.
"""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from benchmark.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


RUNNABLE = [page for page in PAGES if {"python", "sh"} & {language for language, _ in blocks(page)}]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = 0
    for language, code in blocks(page):
        if language == "toml" and (named := re.match(r"# (\S+\.toml)\n", code)):
            Path(named[1]).write_text(code)
        elif language == "python":
            Path("example.py").write_text(code)
            runpy.run_path("example.py")
            if "(Agent):" in code:
                assert main(["check", "example.py", "--envs", "Noisy-CartPole-v1"]) == 0
            ran += 1
        elif language == "sh":
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert (program, main(arguments)) == ("benchmark", 0), line
                ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            }


def test_every_quoted_interval_is_in_a_published_table():
    def intervals(pages):
        text = " ".join(page.read_text(encoding="utf-8") for page in pages)
        return set(re.findall(r"-?\d+\.\d+ ± \d+\.\d+", text))

    quoted = intervals(PAGES)
    assert quoted and quoted - intervals(ROOT.glob("leaderboards/*/README.md")) == set()


def test_the_page_beside_pilots_tables_matches_the_published_results():
    script = runpy.run_path(str(ROOT / "docs/write_pilot_tables.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run docs/write_pilot_tables.py"
