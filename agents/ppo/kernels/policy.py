"""Actions, values and advantages.

`layers` lists the critic's layers and then the actor's; `critic` is the index of the critic's last.
A Gaussian policy has its log standard deviations at the offset `log_std` in the weights, and a
categorical one has a `log_std` of -1. `front` is None without images, and Numba then drops its code.
"""

import math

import numpy as np
from numpy import float32, ndarray

from agents.ppo.kernels import cnn
from agents.ppo.kernels.mlp import forward, load_column
from distractor_envs.jit import fast_kernel

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@fast_kernel
def log_sum_exp(work: ndarray, first: int, count: int, column: int) -> float32:
    largest = work[first, column]
    for row in range(first + 1, first + count):
        largest = max(largest, work[row, column])
    total = float32(0)
    for row in range(first, first + count):
        total += math.exp(work[row, column] - largest)
    return largest + float32(math.log(total))


@fast_kernel
def act(
    weights: ndarray, layers: ndarray, critic: int, log_std: int, work: ndarray, bounds: ndarray,
    obs: ndarray, front: cnn.Front | None, noise: ndarray, step: int,
    actions: ndarray, values: ndarray, log_probs: ndarray, executed: ndarray,
) -> None:  # fmt: skip
    """Act on obs [envs, size], filling row `step` of actions, values and log_probs, and `executed`.

    noise[step] is [envs, outputs]: standard normal for a Gaussian policy and Gumbel for a categorical
    one. Zeros give the mode of either. `executed` is the action clipped to bounds [2, outputs].
    """
    head, outputs = layers[-1]["output"], layers[-1]["outputs"]
    for first in range(0, len(obs), work.shape[1]):
        count = min(work.shape[1], len(obs) - first)
        for column in range(count):
            load_column(work, column, obs, first + column)
        if front is not None:
            cnn.forward(front, weights, work, np.arange(first, first + count))
        forward(weights, layers, work)
        for column in range(count):
            env = first + column
            values[step, env] = work[layers[critic]["output"], column]
            if log_std >= 0:
                log_prob = 0.0
                for k in range(outputs):
                    draw = noise[step, env, k]
                    action = work[head + k, column] + float32(math.exp(weights[log_std + k])) * draw
                    log_prob -= 0.5 * draw * draw + weights[log_std + k] + HALF_LOG_TWO_PI
                    actions[step, env, k] = action
                    low, high = bounds[0, k], bounds[1, k]
                    executed[env, k] = low if action < low else high if action > high else action
            else:
                chosen, best = 0, work[head, column] + noise[step, env, 0]
                for k in range(1, outputs):
                    if work[head + k, column] + noise[step, env, k] > best:
                        chosen, best = k, work[head + k, column] + noise[step, env, k]
                log_prob = work[head + chosen, column] - log_sum_exp(work, head, outputs, column)
                actions[step, env, 0] = executed[env, 0] = chosen
            log_probs[step, env] = log_prob


@fast_kernel
def estimate_advantages(
    rewards: ndarray,
    values: ndarray,
    dones: ndarray,
    last_values: ndarray,
    gamma: float,
    lam: float,
    out: ndarray,
) -> None:
    """Generalised advantage estimation over [steps, envs] arrays."""
    for env in range(rewards.shape[1]):
        advantage, next_value = 0.0, last_values[env]
        for step in range(len(rewards) - 1, -1, -1):
            discount = 0.0 if dones[step, env] else gamma
            advantage = rewards[step, env] + discount * (next_value + lam * advantage) - values[step, env]
            out[step, env], next_value = advantage, values[step, env]
