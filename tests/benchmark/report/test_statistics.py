import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from benchmark.report import random_policy, statistics
from benchmark.report.coverage import coverage
from benchmark.report.scales import built_in_scales
from benchmark.report.statistics import Bootstrap, Estimate
from distractor_envs.catalogue import TASKS

SCORES = np.array([[0.0, 0.1, 0.2, 0.9], [0.3, 0.4, 0.5, 1.6], [0.6, 0.7, 0.8, 2.3]])
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
matrices = arrays(float, st.tuples(st.integers(1, 4), st.integers(2, 6)), elements=st.integers(-50, 50))


def test_aggregates_of_worked_numbers():
    assert statistics.iqm(SCORES) == pytest.approx((0.3 + 0.4 + 0.5 + 0.6 + 0.7 + 0.8) / 6)
    assert statistics.mean(SCORES) == pytest.approx(8.4 / 12)
    assert statistics.median(SCORES) == pytest.approx(0.7)  # Of the tasks' means 0.3, 0.7 and 1.1.
    assert statistics.optimality_gap(SCORES) == pytest.approx(1 - 6.5 / 12)


def test_task_intervals_are_scipys():
    a, b = np.array([3.0, 5, 4, 9, 7]), np.array([1.0, 4, 4, 5, 2])
    for ours, theirs in [
        (statistics.mean_of(a), stats.ttest_1samp(a, 0)),
        (statistics.mean_difference(a, b, paired=True), stats.ttest_rel(a, b)),
        (statistics.mean_difference(a, b[:3], paired=False), stats.ttest_ind(a, b[:3], equal_var=False)),
    ]:
        assert ours.interval == pytest.approx(tuple(theirs.confidence_interval()))


def test_the_bootstrap_of_a_mean_tends_to_its_formula():
    scores = SCORES * [[1], [0.1], [3]]
    assert Bootstrap.of(statistics.mean, scores).estimate.margin == pytest.approx(
        statistics.mean_over_tasks(scores).margin, rel=0.05
    )


def test_differences_between_tasks_are_not_uncertainty():
    assert Bootstrap.of(statistics.iqm, np.array([[0.25] * 5, [0.75] * 5])).estimate.interval == (0.5, 0.5)


def test_one_seed_gives_no_interval():
    one = SCORES[:, :1]
    assert statistics.mean_of([1.0]).interval is None
    assert Bootstrap.of(statistics.iqm, one).estimate.interval is None
    assert statistics.improvement_interval(list(one), list(SCORES)) is None
    assert not Estimate(100).minus_independent(Estimate(0, 0.1, 4)).excludes_zero


@pytest.mark.parametrize(("shape", "tasks"), [("normal", 1), ("normal", 6), ("unequal spreads", 6)])
def test_intervals_cover_with_five_seeds_where_percentile_intervals_do_not(shape, tasks, monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 300)
    found = coverage(shape, tasks, trials=500)
    assert found.pop("percentile iqm") < found["iqm"] - 0.025
    assert found.pop("improvement") >= 0.92
    assert all(0.91 <= share <= 0.985 for share in found.values()), found


def test_probability_of_improvement_counts_a_draw_as_half():
    first, second = [np.array([1, 3]), np.array([5, 6])], [np.array([1, 2]), np.array([0, 1, 2])]
    assert statistics.probability_of_improvement(first, second) == pytest.approx((2.5 / 4 + 1) / 2)


def test_seeds_that_happen_not_to_overlap_do_not_give_certainty():
    low, high = statistics.improvement_interval([np.array([3, 4])], [np.array([1, 2])])
    assert low < 0.5 and high == 1


@seeded
@given(matrices, st.integers(-20, 20))
def test_improvement_mirrors_when_the_agents_swap(scores, shift):
    first, second = list(scores), list(scores[:, ::-1] + shift)
    chance, (low, high) = (
        statistics.probability_of_improvement(first, second),
        statistics.improvement_interval(first, second),
    )
    assert 0 <= low <= chance <= high <= 1
    assert statistics.improvement_interval(second, first) == pytest.approx((1 - high, 1 - low))


@seeded
@given(matrices, st.sampled_from([statistics.iqm, statistics.mean, statistics.median]))
def test_intervals_follow_a_change_of_units(scores, aggregate):
    low, high = Bootstrap.of(aggregate, scores).estimate.interval
    assert Bootstrap.of(aggregate, 8 * scores + 3).estimate.interval == pytest.approx(
        (8 * low + 3, 8 * high + 3), abs=1e-6
    )


def test_the_quick_test_of_all_pairs_agrees_with_each_pairs_interval():
    rng = np.random.default_rng(0)
    luck, seeds = rng.normal(size=(3, 5)), np.array([5] * 20 + [3] * 10 + [1] * 2)
    scores = [(luck + rng.normal(rng.normal(), rng.random((3, 1)), (3, 5)))[:, :count] for count in seeds]
    bootstraps, paired = [Bootstrap.of(statistics.iqm, one) for one in scores], seeds[:, None] == seeds
    slowly = [
        [a.value > b.value and a.minus(b, paired[i, j]).excludes_zero for j, b in enumerate(bootstraps)]
        for i, a in enumerate(bootstraps)
    ]
    assert statistics.who_beats_whom(bootstraps, paired).tolist() == slowly and 50 < np.sum(slowly) < 400


def test_crafters_score_is_a_geometric_mean():
    assert statistics.crafter_score([0, 3, 15]) == pytest.approx((1 * 4 * 16) ** (1 / 3) - 1)


def test_every_task_has_a_scale():
    scales = built_in_scales()
    assert scales.keys() == TASKS.keys() and all(low < high for low, high in scales.values())
    assert scales["walker-walk-v0"] == (0, 1000)


def test_a_stored_random_return_is_what_the_code_measures():
    measured = random_policy.measure("CartPole-v1", random_policy.EPISODES)
    assert measured["mean"] == built_in_scales()["CartPole-v1"].low
