import json
import subprocess
import sys

import pytest
from made_up_runs import CLEAN, NOISY, TV, made_up_run, made_up_study, seeds_of, stored

from benchmark.report import leaderboard_text
from benchmark.store import Results

REACHER = "reacher-easy-v0"


def test_a_run_scores_its_last_evaluation_and_its_peak_never_ranks(folder_of, boards):
    runs = seeds_of("peaks", [[900, 100], [700, 110], [800, 120]]) + seeds_of(
        "ends", [[0, 300], [0, 310], [0, 320]]
    )
    (board,) = boards(folder_of(runs))
    ends, peaks = board["agents"].values()
    assert (ends["agent"], ends["rank"], ends["rank_over_training"]) == ("ends", 1, 2)
    (task,) = peaks["tasks"]
    margin = 4.302653 * 10 / 3**0.5
    assert task["mean"] == pytest.approx({"value": 110, "low": 110 - margin, "high": 110 + margin})
    assert (task["n"], task["optimistic_best_checkpoint"], task["optimistic_best_of_any_seed"]) == (
        3,
        800,
        900,
    )
    assert (peaks["iqm"]["value"], peaks["iqm_over_training"]["value"]) == pytest.approx((0.11, 0.455))


def test_step_scores_the_last_evaluation_at_or_before_it(folder_of, boards, cli):
    folder = folder_of([made_up_run("a", [10, 20, 30, 40])])
    for step, score in [(499, 10), (500, 20), (5000, 40)]:
        assert boards(folder, "--step", step)[0]["agents"]["a"]["tasks"][0]["mean"]["value"] == score
    assert "by step 249" in cli("leaderboard", folder, "--step", 249, fails=True)


def test_scores_run_from_a_random_policy_to_the_ceiling(folder_of, boards):
    (board,) = boards(folder_of([made_up_run("a", (100 - 33.25) / 2, task="MountainCarContinuous-v0")]))
    assert board["agents"]["a"]["iqm"] == {"value": pytest.approx(0.5), "low": None, "high": None}
    assert board["agents"]["a"]["tasks"][0]["development_task"]


def ranks(board):
    return [(one["rank_best"], one["rank_worst"], one["tied"]) for one in board["agents"].values()]


def test_agents_that_cannot_be_told_apart_are_tied(folder_of, boards):
    runs = seeds_of("a", [800, 900, 850]) + seeds_of("b", [880, 790, 840]) + seeds_of("c", [100, 120, 110])
    assert ranks(boards(folder_of(runs))[0]) == [(1, 2, True), (1, 2, True), (3, 3, False)]
    assert leaderboard_text(runs).count(" (1–2)  ") == 2


def test_an_erratic_agent_does_not_hide_that_one_rival_beats_another(folder_of, boards):
    runs = seeds_of("a", [800, 801, 803]) + seeds_of("b", [999, 0, 999]) + seeds_of("c", [600, 602, 601])
    assert ranks(boards(folder_of(runs))[0]) == [(1, 2, True), (1, 3, True), (2, 3, True)]


def test_luck_that_like_seeds_share_does_not_hide_a_difference(folder_of, boards):
    runs = seeds_of("a", [120, 521, 919]) + seeds_of("b", [100, 500, 900])
    assert ranks(boards(folder_of(runs))[0]) == [(1, 1, False), (2, 2, False)]


def test_drop_and_distraction_are_against_the_agents_own_clean_runs(folder_of, boards):
    region = {"noise_dims": 5, "noise_trigger": "region"}
    runs = seeds_of("a", [500, 600, 700], remote=[20, 30], region=5)
    runs += seeds_of("a", [400, 490, 610], options=TV, remote=[60, 90], region=50)
    runs += seeds_of("a", [500, 600, 700], options=region, remote=99, region=15)
    runs += seeds_of("a", [500, 600, 700], options=NOISY, remote=99)
    runs += seeds_of("no clean runs", [1, 2, 3], options=TV)
    folder = folder_of(runs)
    found = {board["condition"]: board["agents"] for board in boards(folder)}
    watcher = found["5 dims, TV"]["a"]
    assert watcher["tasks"][0]["drop"]["value"] == pytest.approx(100)
    assert watcher["tasks"][0]["drop"]["low"] == pytest.approx(100 - 4.302653 * 10 / 3**0.5)
    assert watcher["drop"]["low"] < watcher["drop"]["value"] == pytest.approx(0.1)
    assert watcher["distraction"]["value"] == pytest.approx(0.5)
    assert found["5 dims, region"]["a"]["distraction"]["value"] == pytest.approx(0.1)
    assert found["5 dims"]["a"]["distraction"] is found["clean"]["a"]["drop"] is None
    assert found["5 dims, TV"]["no clean runs"]["drop"] is None
    early = {board["condition"]: board["agents"] for board in boards(folder, "--step", 500)}
    assert early["5 dims, TV"]["a"]["distraction"]["value"] == pytest.approx(0.4)


def test_a_custom_trigger_needs_clean_runs_that_count_it(folder_of, boards):
    custom = TV | {"noise_action": 1}
    runs = seeds_of("a", [90, 90], "CartPole-v1", remote=10) + seeds_of(
        "a", [50, 50], "CartPole-v1", custom, remote=70
    )
    noisy = boards(folder_of(runs))[-1]["agents"]["a"]["tasks"][0]
    assert (noisy["drop"]["value"], noisy["distraction"]) == (40, None)
    folder = folder_of(seeds_of("a", [90, 90], "CartPole-v1", custom | {"noise_dims": 0}, remote=40))
    assert boards(folder)[-1]["agents"]["a"]["distraction"]["value"] == pytest.approx(0.3)


def test_crafter_is_scored_on_all_training_episodes_of_each_seed(folder_of, boards):
    unlocked = [{"wood": [0, 3], "iron": [0, 0]}, {"wood": [10, 6], "iron": [0, 0]}]  # Of 20 episodes.
    runs = [
        made_up_run("a", 2, seed, "Crafter-v1", training={"achievements": one})
        for seed, one in enumerate(unlocked)
    ]
    (task,) = boards(folder_of(runs))[0]["agents"]["a"]["tasks"]
    assert task["crafter_score"]["value"] == pytest.approx((3 + 8) / 2)  # √16 - 1 and √81 - 1.
    assert task["achievements"]["wood"]["value"] == pytest.approx(47.5)
    assert "Crafter score" in leaderboard_text(runs)


@pytest.mark.parametrize("fault", ["failed", "task", "seed of one task", "first seed", "planned", "damaged"])
def test_an_agent_with_a_gap_is_shown_but_not_ranked(fault, folder_of, boards, cli):
    tasks = ["walker-walk-v0", REACHER] if "task" in fault else [REACHER]
    rivals = [run for task in tasks for run in seeds_of("whole", [100, 200, 300], task)]
    own = [
        run
        for task in tasks
        for run in seeds_of("best", [900, 910, None if fault == "failed" else 920], task)
    ]
    kept = {"task": own[:3], "seed of one task": own[:-1], "first seed": own[1:], "planned": own[:-1]}
    results = Results(folder_of(rivals + kept.get(fault, own)))
    if fault == "planned":
        results.write_plan([run.key for run in rivals + own])
    if fault == "damaged":
        results.run_path(own[-1].key.id).write_text(own[-1].to_text()[:200])
    whole, best = boards(results.folder)[0]["agents"].values()
    assert whole["rank"] == 1 and best["rank"] is best["iqm"] is None
    assert best["not_ranked"] == {"failed": "1 failed", "task": "3 missing"}.get(fault, "1 missing")
    text = cli("leaderboard", results.folder)
    assert f"(n={0 if fault == 'task' else 2} of 3)" in text
    assert ("cannot read" in text) == (fault == "damaged")


def test_a_new_entrant_changes_no_other_score(folder_of, boards):
    before = boards(folder_of(made_up_study(["m", "n"])))
    after = boards(folder_of(made_up_study(["a"], seeds=5)))
    for old, new in zip(before, after, strict=True):
        for name, agent in old["agents"].items():
            scores = [key for key in agent if not key.startswith(("rank", "tied"))]
            assert [agent[key] for key in scores] == [new["agents"][name][key] for key in scores]


def test_other_protocols_revisions_and_settings_are_never_pooled(folder_of, boards):
    runs = [made_up_run("a", 1), made_up_run("a", 2, revision="2"), made_up_run("a", 3, settings={"k": 5})]
    runs += [made_up_run("b", 4, steps=500), made_up_run("b", 5, tuning=True)]
    scores = [
        {label: one["tasks"][0]["mean"]["value"] for label, one in board["agents"].items()}
        for board in boards(folder_of(runs))
    ]
    assert scores == [
        {"a [rev 1, k=default]": 1, "a [rev 2, k=default]": 2, "a [rev 1, k=5]": 3},
        {"b": 5},
        {"b": 4},
    ]


def test_a_run_in_two_folders_is_one_run_and_a_success_replaces_a_failure(folder_of, boards):
    first, second = folder_of(seeds_of("a", [1, None]), "first"), folder_of(seeds_of("a", [1, 3]), "second")
    for folders in [(first, second), (second, first)]:
        (task,) = boards(*folders)[0]["agents"]["a"]["tasks"]
        assert (task["n"], task["failed"], task["mean"]["value"]) == (2, 0, 2)


def test_a_folder_joins_the_published_runs_of_its_protocols(published, folder_of, boards):
    baseline = [("walker-walk-v0", CLEAN), (REACHER, CLEAN), (REACHER, TV)]
    stored(published / "quick", [run for arena in baseline for run in seeds_of("ppo", [5, 6, 7], *arena)])
    folder = folder_of(seeds_of("mine", [990, 991, 992]) + seeds_of("mine", [1, 2, 3], "hopper-hop-v0"))
    entries = {tuple(board["tasks"]): list(board["agents"]) for board in boards(folder)}
    assert entries == {("walker-walk-v0",): ["mine", "ppo"], ("hopper-hop-v0",): ["mine"]}
    assert [list(board["agents"]) for board in boards(folder, "--no-published")] == [["mine"]]
    assert [board["suite"] for board in boards()] == ["quick", "quick"]
    whole_suite = {tuple(board["tasks"]): board["agents"] for board in boards(folder, "--suite", "quick")[:2]}
    assert [one["rank"] for one in whole_suite[REACHER, "walker-walk-v0"].values()] == [1, None]


def test_a_folder_that_cannot_join_is_told_which_field_differs(published, folder_of, cli):
    stored(published / "quick", seeds_of("ppo", [1, 2]) + seeds_of("ppo", [1, 2], options=TV))
    document = json.loads(
        cli("leaderboard", folder_of([made_up_run("mine", 1, tuning=True)]), "--format", "json")
    )
    assert [one["agent"] for one in document["boards"][0]["agents"]] == ["mine"]
    assert "suite quick: tuning is True, not False." in document["notes"][0]


def test_bad_input_gets_its_cause(published, folder_of, cli, tmp_path):
    stored(published / "quick", seeds_of("ppo", [1]))
    folder = folder_of(seeds_of("a", [1]), "study/inner")
    for arguments, cause in [
        ([tmp_path / "absent"], "not a folder"),
        ([folder.parent], f"Did you mean {folder}"),
        (["--suite", "quik"], "Did you mean 'quick'"),
        (["--step", "-1"], "--step must be"),
        (["--scale", "x=1,1"], "LOW below HIGH"),
        ([folder, "--scale", "walker-walk-v0=0,1"], "is for imported tasks"),
        ([folder, "--out", tmp_path], "Is a directory"),
    ]:
        assert cause in cli("leaderboard", *arguments, fails=True)


def test_the_terminals_tables_fit_100_columns():
    tasks = [
        "manipulator-bring_ball-v0",
        "MountainCarContinuous-v0",
        "BipedalWalkerHardcore-v3",
        "Pendulum-v1",
        REACHER,
    ]
    text = leaderboard_text(made_up_study(["ppo", "pilot (bonus_weight=0.05 bonus_fade=false)"], tasks))
    assert max(map(len, text.splitlines())) <= 100
    assert all(text.count(task) == 2 for task in tasks)


def test_a_study_in_which_everything_failed_has_a_table():
    assert "2 failed" in leaderboard_text(seeds_of("a", [None, None]) + seeds_of("a", [None], options=TV))


def test_tables_need_neither_torch_nor_matplotlib(folder_of):
    code = (
        "import sys, benchmark.cli as c; sys.exit(c.main() or bool({'torch', 'matplotlib'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", code, "leaderboard", folder_of(seeds_of("a", [1, 2]))], check=True)
