"""One epoch of Stable-Baselines3's PPO update: its loss, gradient clipping and Adam."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, ndarray

from agents.ppo.kernels import cnn
from agents.ppo.kernels.mlp import backward, forward, load_column
from agents.ppo.kernels.policy import HALF_LOG_TWO_PI, log_sum_exp
from distractor_envs.jit import fast_kernel

# The columns of `statistics`, named as SB3 logs them.
STATISTICS = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")
POLICY_LOSS, VALUE_LOSS, ENTROPY_LOSS, APPROX_KL, CLIP_FRACTION = range(len(STATISTICS))
_SMALLEST_MOMENT = 1e-30  # Below this a moment moves no weight, and it would decay into slow subnormals.


class Settings(NamedTuple):
    """SB3's settings for one update. A `clip_range_vf` or `target_kl` that is off is infinite."""

    batch_size: int
    normalize_advantage: bool
    clip_range: float
    clip_range_vf: float
    ent_coef: float
    vf_coef: float
    target_kl: float
    max_grad_norm: float
    learning_rate: float
    beta1: float
    beta2: float
    eps: float


class Samples(NamedTuple):
    """A rollout as float32 arrays, a sample in each row."""

    obs: ndarray
    actions: ndarray
    values: ndarray
    log_probs: ndarray
    advantages: ndarray
    returns: ndarray


@fast_kernel
def _clipped_objective(log_ratio: float, advantage: float, clip_range: float, totals: ndarray) -> float:
    """Add one sample's statistics, and return its policy loss's derivative by the log-probability."""
    ratio = math.exp(float32(log_ratio))
    plain, clipped = advantage * ratio, advantage * min(max(ratio, 1 - clip_range), 1 + clip_range)
    totals[POLICY_LOSS] -= min(plain, clipped)
    totals[APPROX_KL] += ratio - 1 - log_ratio
    totals[CLIP_FRACTION] += abs(ratio - 1) > clip_range
    return 0.0 if clipped < plain else -plain


@fast_kernel
def _gaussian_loss(
    weights: ndarray, head: np.void, log_std: int, work: ndarray, gradient: ndarray,
    samples: Samples, chunk: ndarray, advantages: ndarray, share: float, settings: Settings, totals: ndarray,
) -> None:  # fmt: skip
    means, deltas, outputs = head["output"], head["output_gradient"], head["outputs"]
    precisions = np.exp(-weights[log_std : log_std + outputs])
    log_norm = weights[log_std : log_std + outputs].sum() + outputs * HALF_LOG_TWO_PI
    totals[ENTROPY_LOSS] -= len(chunk) * (log_norm + 0.5 * outputs)
    for column, sample in enumerate(chunk):
        log_prob = -log_norm
        for k in range(outputs):
            z = (samples.actions[sample, k] - work[means + k, column]) * precisions[k]
            work[deltas + k, column] = z
            log_prob -= 0.5 * z * z
        log_ratio = log_prob - samples.log_probs[sample]
        slope = share * _clipped_objective(log_ratio, advantages[column], settings.clip_range, totals)
        for k in range(outputs):
            z = work[deltas + k, column]
            work[deltas + k, column] = slope * z * precisions[k]
            gradient[log_std + k] += slope * (z * z - 1) - share * settings.ent_coef


@fast_kernel
def _categorical_loss(
    head: np.void, work: ndarray,
    samples: Samples, chunk: ndarray, advantages: ndarray, share: float, settings: Settings, totals: ndarray,
) -> None:  # fmt: skip
    logits, deltas, outputs = head["output"], head["output_gradient"], head["outputs"]
    for column, sample in enumerate(chunk):
        log_total, chosen = log_sum_exp(work, logits, outputs, column), int(samples.actions[sample, 0])
        entropy = 0.0
        for k in range(outputs):
            log_p = work[logits + k, column] - log_total
            work[deltas + k, column] = math.exp(log_p)
            entropy -= work[deltas + k, column] * log_p
        totals[ENTROPY_LOSS] -= entropy
        log_ratio = work[logits + chosen, column] - log_total - samples.log_probs[sample]
        slope = share * _clipped_objective(log_ratio, advantages[column], settings.clip_range, totals)
        for k in range(outputs):
            p, log_p = work[deltas + k, column], work[logits + k, column] - log_total
            work[deltas + k, column] = slope * ((k == chosen) - p) + share * settings.ent_coef * p * (
                log_p + entropy
            )


@fast_kernel
def _value_loss(
    head: np.void,
    work: ndarray,
    samples: Samples,
    chunk: ndarray,
    share: float,
    settings: Settings,
    totals: ndarray,
) -> None:
    for column, sample in enumerate(chunk):
        value = work[head["output"], column]
        change = value - samples.values[sample]
        clipped = abs(change) > settings.clip_range_vf
        if clipped:
            value = samples.values[sample] + math.copysign(settings.clip_range_vf, change)
        error = value - samples.returns[sample]
        totals[VALUE_LOSS] += error * error
        work[head["output_gradient"], column] = 0.0 if clipped else 2 * share * settings.vf_coef * error


@fast_kernel
def _adam_step(
    weights: ndarray, gradient: ndarray, first: ndarray, second: ndarray, step: int, settings: Settings
) -> None:
    squared_norm = float32(0)
    for i in range(len(gradient)):
        squared_norm += gradient[i] * gradient[i]
    shrink = settings.max_grad_norm / (math.sqrt(squared_norm) + 1e-6)
    scale = float32(1.0 if shrink > 1 else shrink)
    rate1, rate2, beta2 = float32(1 - settings.beta1), float32(1 - settings.beta2), float32(settings.beta2)
    debias = math.sqrt(1 - settings.beta2**step)
    step_size = float32(settings.learning_rate * debias / (1 - settings.beta1**step))
    eps, smallest = float32(settings.eps * debias), float32(_SMALLEST_MOMENT)
    for i in range(len(weights)):
        g = gradient[i] * scale
        mean, square = first[i] + rate1 * (g - first[i]), beta2 * second[i] + rate2 * g * g
        first[i] = float32(0) if abs(mean) < smallest else mean
        second[i] = float32(0) if square < smallest else square
        weights[i] -= step_size * mean / (np.sqrt(square) + eps)


@fast_kernel
def run_epoch(
    weights: ndarray, layers: ndarray, critic: int, log_std: int, work: ndarray,
    gradient: ndarray, first_moment: ndarray, second_moment: ndarray, steps_before: int,
    samples: Samples, front: cnn.Front | None, order: ndarray, settings: Settings, statistics: ndarray,
) -> int:  # fmt: skip
    """Step through the samples in `order`, and return the number of Adam steps taken.

    `statistics` is zeros [minibatches, STATISTICS] and gets a row for each. Fewer steps than rows
    mean that `target_kl` stopped the update, at a minibatch that has its row too.
    """
    actor_head, critic_head = layers[-1], layers[critic]
    for index in range(len(statistics)):
        batch, totals = (
            order[index * settings.batch_size : (index + 1) * settings.batch_size],
            statistics[index],
        )
        share = 1 / len(batch)
        advantages = np.empty(len(batch))
        for i, sample in enumerate(batch):
            advantages[i] = samples.advantages[sample]
        if settings.normalize_advantage and len(batch) > 1:
            mean, std = advantages.mean(), advantages.std() * math.sqrt(len(batch) / (len(batch) - 1))
            for i in range(len(batch)):
                advantages[i] = (advantages[i] - mean) / (std + 1e-8)

        gradient[:] = 0
        for start in range(0, len(batch), work.shape[1]):
            chunk = batch[start : start + work.shape[1]]
            for column, sample in enumerate(chunk):
                load_column(work, column, samples.obs, sample)
            if front is not None:
                cnn.forward(front, weights, work, chunk)
            forward(weights, layers, work)
            # Columns past the chunk keep old samples, which a zero gradient silences.
            for head in (actor_head, critic_head):
                work[head["output_gradient"] : head["output_gradient"] + head["outputs"], len(chunk) :] = 0
            if log_std >= 0:
                _gaussian_loss(
                    weights,
                    actor_head,
                    log_std,
                    work,
                    gradient,
                    samples,
                    chunk,
                    advantages[start:],
                    share,
                    settings,
                    totals,
                )
            else:
                _categorical_loss(
                    actor_head, work, samples, chunk, advantages[start:], share, settings, totals
                )
            _value_loss(critic_head, work, samples, chunk, share, settings, totals)
            backward(weights, layers, work, gradient)
            if front is not None:
                cnn.backward(front, weights, work, gradient, len(chunk))

        for i in range(len(totals)):
            totals[i] *= share
        if totals[APPROX_KL] > 1.5 * settings.target_kl:
            return index
        _adam_step(weights, gradient, first_moment, second_moment, steps_before + index + 1, settings)
    return len(statistics)
