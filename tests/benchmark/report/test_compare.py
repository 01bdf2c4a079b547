import json

import pytest
from made_up_runs import made_up_run, seeds_of

REACHER = "reacher-easy-v0"


@pytest.fixture
def verdict(cli):
    return lambda *arguments: json.loads(cli("compare", *arguments, "--format", "json"))["boards"][0]


def test_a_clear_winner_and_its_tasks(folder_of, cli, verdict):
    runs = seeds_of("a", [800, 810, 820, 830]) + seeds_of("a", [500, 520, 510, 530], REACHER)
    runs += seeds_of("b", [100, 120, 110, 130]) + seeds_of("b", [525, 505, 535, 495], REACHER)
    folder = folder_of(runs)
    found = verdict("a", "b", folder)
    assert found["winner"] == "a" and [task["winner"] for task in found["tasks"]] == [None, "a"]
    assert found["probability_of_improvement"]["value"] == pytest.approx((1 + 8 / 16) / 2)
    assert found["iqm_difference"]["value"] == pytest.approx(
        (520 + 530 + 800 + 810 - 120 - 130 - 495 - 505) / 4000
    )
    text = cli("compare", "b", "a", folder)
    assert "b loses to a" in text and "-700.0 ± 13.0" in text and "cannot tell" in text


@pytest.mark.parametrize(
    ("a", "b", "start"),
    [
        ([500, 700, 600], [650, 520, 580], "These seeds cannot tell"),
        ([900], [100], "One seed cannot tell"),
        (
            [900, 901, None],
            [100, 101, 102],
            "No verdict on a and b, whose runs are not complete (a: 1 failed)",
        ),
    ],
)
def test_no_winner_without_evidence(a, b, start, folder_of, verdict):
    found = verdict("a", "b", folder_of(seeds_of("a", a) + seeds_of("b", b)))
    assert found["sentence"].startswith(start) and found["winner"] is found["tasks"][0]["winner"] is None


def test_tasks_that_only_one_ran_are_left_out_openly(folder_of, verdict):
    runs = seeds_of("a", [900, 901, 903]) + seeds_of("b", [1, 2, 3]) + seeds_of("b", [999] * 3, REACHER)
    found = verdict("a", "b", folder_of(runs))
    assert found["winner"] == "a" and "leaves out 1 task" in found["sentence"]


def test_agents_that_cannot_be_compared_are_told_why(folder_of, cli, verdict):
    runs = [made_up_run("pilot", 1), made_up_run("short", 1, steps=500), made_up_run("far", 1, task=REACHER)]
    folder = folder_of([*runs, made_up_run("edited", 1), made_up_run("edited", 2, revision="2")])
    for rival, cause in [
        ("short", "steps is 1000, not 500"),
        ("far", "no task under the same noise"),
        ("plot", "Did you mean 'pilot'"),
        ("pilot", "the same agent"),
        ("edited", "'edited [rev 1]', 'edited [rev 2]'"),
    ]:
        assert cause in cli("compare", "pilot", rival, folder, fails=True)
    assert verdict("pilot", "edited [rev 2]", folder)["tasks"][0]["difference"]["value"] == -1
