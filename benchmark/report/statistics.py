"""Estimates and their 95% intervals. Runs are the replicates, so every input is one number a run.

Aggregates follow Agarwal et al., "Deep Reinforcement Learning at the Edge of the Statistical Precipice".
Their percentile intervals are too narrow with few seeds. Here the stratified bootstrap gives only the
standard error, and Student's t the width; for the mean of one task that is the t-interval.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy import ndarray
from scipy import optimize, special, stats

CONFIDENCE = 0.95
RESAMPLES = 2000
_UPPER_TAIL = (1 + CONFIDENCE) / 2
_VALUES_AT_ONCE = 2_000_000

Aggregate = Callable[[ndarray], ndarray]
"""From scores [..., tasks, seeds] to [...]."""


def iqm(scores: ndarray) -> ndarray:
    return stats.trim_mean(scores.reshape(*scores.shape[:-2], -1), 0.25, axis=-1)


def mean(scores: ndarray) -> ndarray:
    return scores.mean(axis=(-2, -1))


def median(scores: ndarray) -> ndarray:
    """Of the tasks' means."""
    return np.median(scores.mean(axis=-1), axis=-1)


def optimality_gap(scores: ndarray) -> ndarray:
    return 1 - mean(np.minimum(scores, 1))


@dataclass(frozen=True)
class Estimate:
    """A value and its standard error, which one seed cannot give."""

    value: float
    error: float | None = None
    degrees_of_freedom: float = math.inf

    @property
    def margin(self) -> float | None:
        """Half the width of the interval."""
        if self.error is None:
            return None
        return self.error * float(special.stdtrit(self.degrees_of_freedom, _UPPER_TAIL))

    @property
    def interval(self) -> tuple[float, float] | None:
        margin = self.margin
        return None if margin is None else (self.value - margin, self.value + margin)

    @property
    def excludes_zero(self) -> bool:
        margin = self.margin
        return margin is not None and abs(self.value) > margin

    def minus_independent(self, other: Estimate) -> Estimate:
        """Welch's interval."""
        if self.error is None or other.error is None:
            return Estimate(self.value - other.value)
        variances = np.square([self.error, other.error])
        degrees = _satterthwaite(variances, np.array([self.degrees_of_freedom, other.degrees_of_freedom]))
        return Estimate(self.value - other.value, math.sqrt(variances.sum()), degrees)


def mean_of(values: Sequence[float] | ndarray) -> Estimate:
    """With the t-interval."""
    count, centre = len(values), math.fsum(values) / len(values)
    if count == 1:
        return Estimate(centre)
    variance = math.fsum((value - centre) ** 2 for value in values) / (count - 1)
    return Estimate(centre, math.sqrt(variance / count), count - 1)


def mean_over_tasks(values: ndarray) -> Estimate:
    """Of values [tasks, seeds]: what the bootstrap of their mean tends to, without resampling."""
    tasks, seeds = values.shape
    if seeds == 1:
        return Estimate(float(values.mean()))
    variances = values.var(axis=1, ddof=1) / (seeds * tasks**2)
    degrees = _satterthwaite(variances, np.full(tasks, seeds - 1))
    return Estimate(float(values.mean()), math.sqrt(variances.sum()), degrees)


def mean_difference(first: ndarray, second: ndarray, paired: bool) -> Estimate:
    return mean_of(first - second) if paired else mean_of(first).minus_independent(mean_of(second))


@dataclass(frozen=True)
class Bootstrap:
    """An aggregate of scores [tasks, seeds], resampled within each task.

    The draws depend on the shape alone. So no other agent changes an interval, and two bootstraps of one
    shape are paired seed by seed.
    """

    value: float
    replicates: ndarray
    """[resamples]"""
    task_means: ndarray
    """[resamples, tasks]"""
    seeds: int

    @classmethod
    def of(cls, aggregate: Aggregate, scores: ndarray) -> Self:
        tasks, seeds = scores.shape
        generator, starts = np.random.default_rng(0), np.arange(tasks)[:, None] * seeds
        at_once, replicates, task_means = max(1, _VALUES_AT_ONCE // scores.size), [], []
        for done in range(0, RESAMPLES, at_once):
            picks = generator.integers(seeds, size=(min(at_once, RESAMPLES - done), tasks, seeds))
            resampled = scores.take(starts + picks)
            replicates.append(aggregate(resampled))
            task_means.append(resampled.mean(axis=-1))
        return cls(float(aggregate(scores)), np.concatenate(replicates), np.concatenate(task_means), seeds)

    @property
    def estimate(self) -> Estimate:
        if self.seeds == 1:
            return Estimate(self.value)
        # Resampling n values understates their variance by (n - 1) / n.
        error = float(self.replicates.std()) * math.sqrt(self.seeds / (self.seeds - 1))
        # A task's share of the variance is the part that its mean explains. Where one task causes nearly
        # all of it, the error rests on that task's few seeds, however many other tasks there are.
        deviations = self.task_means - self.task_means.mean(axis=0)
        covariances = (self.replicates - self.replicates.mean()) @ deviations
        spreads = np.square(deviations).sum(axis=0)
        shares = np.square(covariances) / np.where(spreads > 0, spreads, np.inf)
        return Estimate(self.value, error, _satterthwaite(shares, np.full(len(shares), self.seeds - 1)))

    def minus(self, other: Bootstrap, paired: bool) -> Estimate:
        if not paired:
            return self.estimate.minus_independent(other.estimate)
        return Bootstrap(
            self.value - other.value,
            self.replicates - other.replicates,
            self.task_means - other.task_means,
            self.seeds,
        ).estimate


def _satterthwaite(variances: ndarray, degrees: ndarray) -> float:
    """The degrees of freedom of a sum of variances."""
    if not variances.any():
        return float(degrees.min())
    return float(1 / (np.square(variances / variances.sum()) / degrees).sum())


def probability_of_improvement(first: Sequence[ndarray], second: Sequence[ndarray]) -> float:
    """The chance that a run of `first` beats a run of `second` on a random task. A draw counts half."""
    return float(
        np.mean([(np.sign(a[:, None] - b).mean() + 1) / 2 for a, b in zip(first, second, strict=True)])
    )


def improvement_interval(first: Sequence[ndarray], second: Sequence[ndarray]) -> tuple[float, float] | None:
    """Newcombe's score interval for the Mann-Whitney statistic, averaged over tasks.

    A bootstrap would give the interval [1, 1] whenever a few seeds happen not to overlap.
    """
    m, n = (np.array([len(runs) for runs in side]) for side in (first, second))
    if min(m.min(), n.min()) == 1:
        return None
    found, z = probability_of_improvement(first, second), special.ndtri(_UPPER_TAIL)

    def excess(p: float) -> float:
        variances = p * (1 - p) * (1 + ((m + n) / 2 - 1) * ((1 - p) / (2 - p) + p / (1 + p))) / (m * n)
        return abs(found - p) - z * math.sqrt(variances.sum()) / len(m)

    inside = min(max(found, 1e-9), 1 - 1e-9)
    return (
        optimize.brentq(excess, 0, inside) if found > 0 else 0.0,
        optimize.brentq(excess, inside, 1) if found < 1 else 1.0,
    )


def who_beats_whom(bootstraps: Sequence[Bootstrap], paired: ndarray) -> ndarray:
    """[i, j] says that the interval of i minus j lies above 0. `paired` is [i, j] too.

    One matrix product gives every pair's standard error. That settles all but the close calls, whose
    degrees of freedom matter, so a sweep over hundreds of agents stays quick.
    """
    values, seeds = np.array([one.value for one in bootstraps]), np.array([one.seeds for one in bootstraps])
    degrees = np.maximum(seeds - 1, 1)
    deviations = np.array([one.replicates - one.replicates.mean() for one in bootstraps])
    deviations *= np.sqrt(seeds / degrees / RESAMPLES)[:, None]
    covariances = deviations @ deviations.T
    variances = covariances.diagonal()
    errors = np.sqrt(np.maximum(variances[:, None] + variances - 2 * covariances * paired, 0))
    leads = np.where((seeds[:, None] > 1) & (seeds > 1), values[:, None] - values, 0)
    widest = special.stdtrit(degrees, _UPPER_TAIL)
    beats = leads > np.maximum.outer(widest, widest) * errors
    for i, j in np.argwhere(~beats & (leads > special.ndtri(_UPPER_TAIL) * errors)):
        beats[i, j] = bootstraps[i].minus(bootstraps[j], paired[i, j]).excludes_zero
    return beats


def crafter_score(percentages: Sequence[float]) -> float:
    """Hafner, "Benchmarking the Spectrum of Agent Capabilities": a geometric mean of success rates."""
    return float(np.expm1(np.log1p(percentages).mean()))
