from dataclasses import replace
from pathlib import Path

import pytest
from made_up_runs import stored

import leaderboards
from benchmark.keys import AgentKey
from benchmark.plan import plan
from benchmark.records import Evaluation, Run
from benchmark.report import leaderboard_text
from benchmark.report.published_tables import tables_of
from benchmark.store import Results
from benchmark.suite import load_suite

MINE = AgentKey("mine", "mine.py", "abc", {})


def test_the_committed_tables_match_the_raw_results():
    for runs in Path(leaderboards.__file__).parent.glob("*/runs"):
        for path, text in tables_of(runs.parent).items():
            current = path.exists() and path.read_text(encoding="utf-8") == text
            assert current, f"{path} is stale; run `python -m benchmark.report.published_tables`"


def test_the_built_in_agents_published_runs_are_those_that_their_suite_plans_today():
    for runs in Path(leaderboards.__file__).parent.glob("*/runs"):
        planned = {job.key for job in plan(load_suite(runs.parent.name))}
        agents = {key.agent.source for key in planned}
        stale = [
            run.key.id
            for run in Results(runs.parent).read_all()[0]
            if run.key.agent.source in agents and run.key not in planned
        ]
        assert not stale


def finished(key):
    episodes = key.protocol.eval_episodes
    return Run(
        key,
        None,
        [Evaluation(step, [-key.seed] * episodes, [9] * episodes) for step in key.protocol.eval_steps],
    )


@pytest.fixture(scope="module")
def baseline():
    return [finished(job.key) for job in plan(load_suite("quick")) if job.key.agent.name == "ppo"]


@pytest.fixture
def mine(baseline, published, monkeypatch):
    """A newcomer's whole set of runs, in a clone in which `ppo` is published."""
    monkeypatch.chdir(published.parent)
    stored(published / "quick", baseline)
    return [finished(replace(run.key, agent=MINE)) for run in baseline]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_whole_set_is_laid_out_with_fresh_tables_and_no_weights(mine, baseline, folder_of, cli, published):
    folder, target = (
        folder_of([*mine, baseline[0], finished(replace(mine[0].key, seed=3))]),
        published / "quick",
    )
    Results(folder).store(mine[0], weights=b"weights")
    before = files(published)
    assert "18 runs would be added" in cli("submit", folder, "--dry-run") and files(published) == before
    assert "Left out 1 run beyond the suite's plan" in cli("submit", folder)
    tables = tables_of(target)
    assert (
        files(target).keys()
        == {Results(target).run_path(run.key.id) for run in mine + baseline} | tables.keys()
    )
    assert all(path.read_text(encoding="utf-8") == text and "mine" in text for path, text in tables.items())
    assert "Added 0 runs" in cli("submit", folder)


def test_a_suite_that_is_published_in_part_says_so(mine, published, cli):
    stored(published / "quick", mine)
    assert "quick (108 runs, 18 published)" in cli("list", "suites")
    assert "Only 18 of the 108 runs of quick" in cli("leaderboard", "--suite", "quick")
    stored(published / "quick", [finished(job.key) for job in plan(load_suite("quick"))])
    assert "Only" not in cli("leaderboard", "--suite", "quick")


def test_run_alls_table_ranks_a_newcomer_among_the_published_agents(mine, baseline):
    text = leaderboard_text(mine)
    assert "ppo" in text and "Joined with 18 published runs of the suite quick." in text
    assert "Joined" not in leaderboard_text(baseline[:1])


def test_tables_change_with_the_raw_results(mine, published):
    before = tables_of(published / "quick")
    stored(published / "quick", mine[:1])
    assert all(text != before[path] for path, text in tables_of(published / "quick").items())


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("missing", "mine has 1 missing run: Pendulum-v1 (clean) seed 0."),
        ("failed", "mine has 1 failed run"),
        ("damaged", "is cut short"),
        ("protocol", "Pendulum-v1 (clean) is not in the suite: eval_episodes is 2, not 10."),
        ("name", "shares its name"),
        ("imported", "self-reported"),
    ],
)
def test_a_faulty_set_is_refused_and_changes_nothing(fault, cause, mine, folder_of, cli, published, tmp_path):
    first, *rest = mine
    other_protocol = replace(first.key, protocol=replace(first.key.protocol, eval_episodes=2))
    variants = {
        "missing": rest,
        "failed": [Run(first.key, "it broke"), *rest],
        "protocol": [finished(other_protocol), *mine],
        "name": [finished(replace(run.key, agent=replace(MINE, name="ppo"))) for run in mine],
    }
    folder = folder_of(variants.get(fault, mine))
    if fault == "damaged":
        Results(folder).run_path(first.key.id).write_text("{")
    if fault == "imported":
        (tmp_path / "a.csv").write_text("agent,env,seed,step,return\na,b,0,1,2\n")
        cli("import", tmp_path / "a.csv", "--out", folder)
    before = files(published)
    assert cause in cli("submit", folder, fails=True)
    assert files(published) == before


def test_outside_a_clone_submit_asks_where_to_write(mine, folder_of, cli, monkeypatch):
    folder = folder_of(mine)
    monkeypatch.chdir(folder)
    assert "give --out" in cli("submit", folder, fails=True)
    cli("submit", folder, "--out", "elsewhere")
    assert len(list(folder.glob("elsewhere/quick/runs/*"))) == len(mine)
