"""DreamerV3's formulas, as functions of arrays. Time is the first axis."""

import torch
from torch import Tensor

from agents.dreamer.kernels.constants import BINS


def symlog(x: Tensor) -> Tensor:
    return x.sign() * x.abs().log1p()


def symexp(x: Tensor) -> Tensor:
    return x.sign() * x.abs().expm1()


def two_hot_bins() -> Tensor:
    """symexp of an even grid on [-20, 20], exactly symmetric."""
    upper = symexp(torch.linspace(0, 20, BINS // 2 + 1, dtype=torch.float64, device="cpu")).float()
    return torch.cat([-upper[1:].flip(0), upper])


def two_hot(values: Tensor, bins: Tensor) -> tuple[Tensor, Tensor]:
    """The indices and weights [..., 2] of the two bins whose weighted mean is each value.

    Interpolation is between raw values, not their symlogs. Values beyond the ends count as the ends.
    """
    above = torch.searchsorted(bins, values.contiguous()).clamp(1, len(bins) - 1)
    low, high = bins[above - 1], bins[above]
    share = ((values - low) / (high - low)).clamp(0, 1)
    return torch.stack([above - 1, above], -1), torch.stack([1 - share, share], -1)


def lambda_returns(rewards: Tensor, discounts: Tensor, values: Tensor, lambdas: Tensor | float) -> Tensor:
    """R[t] = r[t+1] + d[t+1]·((1 - λ[t+1])·V[t+1] + λ[t+1]·R[t+1]), from R[T-1] = V[T-1].

    Inputs are [T, ...] and describe the arrival at each step. Returns [T-1, ...].
    """
    carried = discounts * lambdas
    immediate = rewards + (discounts - carried) * values
    returns = [values[-1]]
    for now, share in zip(immediate.unbind()[:0:-1], carried.unbind()[:0:-1], strict=True):
        returns.append(torch.addcmul(now, share, returns[-1]))
    return torch.stack(returns[:0:-1])


def free_kl(posterior: Tensor, prior: Tensor, free_nats: float) -> Tensor:
    """KL(posterior ‖ prior) of probabilities [..., all latents' classes], floored after the sum over them."""
    return (posterior * (posterior.log() - prior.log())).sum(-1).clamp(min=free_nats)


def awac_weight(advantage: Tensor, beta: float, cap: float) -> Tensor:
    """Equation 6 of the gated Dreamer's paper, exp(max(A, 0)/β), capped so that no one step rules a batch."""
    return (advantage.clamp(min=0) / beta).exp().clamp(max=cap)
