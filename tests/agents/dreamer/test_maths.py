"""Worked numbers, each calculated by hand."""

import math

import pytest
import torch
from torch.testing import assert_close

from agents.dreamer.layers import TwoHotHead, initialise
from agents.dreamer.maths import awac_weight, free_kl, lambda_returns, symexp, symlog, two_hot, two_hot_bins
from agents.dreamer.optimiser import Optimiser

T = torch.tensor


def test_symlog_and_its_inverse():
    values = T([-(math.e**2 - 1), 0.0, math.e - 1])
    assert_close(symlog(values), T([-2.0, 0.0, 1.0]))
    assert_close(symexp(T([-2.0, 0.0, 1.0])), values)


def test_bins_are_symexp_of_an_even_grid():
    bins = two_hot_bins()
    assert len(bins) == 255
    assert torch.equal(bins, -bins.flip(0))
    assert_close(bins[[127, 128, 254]], T([0, math.expm1(20 / 127), math.expm1(20)]))


def test_two_hot_interpolates_raw_values_and_saturates():
    bins = T([-10.0, -1.0, 0.0, 1.0, 10.0])
    indices, weights = two_hot(T([3.25, -0.5, 1.0, 99.0, -99.0]), bins)
    expected = [[0, 0, 0, 0.75, 0.25], [0, 0.5, 0.5, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 1], [1, 0, 0, 0, 0]]
    assert_close(torch.zeros(5, 5).scatter_add(1, indices, weights), T(expected))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_a_new_two_hot_head_predicts_exactly_zero(dtype):
    head = TwoHotHead(6, 8, 1)
    initialise(head, torch.Generator().manual_seed(0))
    head = head.double() if dtype is torch.float64 else head
    features = torch.linspace(-3, 3, 24).view(4, 6).to(dtype)
    assert head.predict(features).tolist() == [0, 0, 0, 0]
    loss = head.loss(head(features), [torch.full((4,), 7.0)], T([1.0, 1.0, 0.0, 0.0]))
    assert loss.item() == pytest.approx(math.log(255) / 2)


def test_lambda_returns():
    rewards, values = T([99.0, 1.0, 2.0, 3.0]), T([99.0, 10.0, 20.0, 30.0])
    # R2 = 3 + .9·30 = 30; R1 = 2 + .9·(.5·20 + .5·30) = 24.5; R0 = 1 + .9·(.5·10 + .5·24.5) = 16.525
    assert_close(lambda_returns(rewards, torch.full((4,), 0.9), values, 0.5), T([16.525, 24.5, 30.0]))


def test_free_bits_floor_the_sum_over_latents_and_stop_its_gradient():
    # Two latents of two classes. Each pair (.9, .1) ‖ (.5, .5) is .368 nats; (.9, .1) ‖ (.1, .9) is .8·ln 9.
    posterior = T([[0.9, 0.1, 0.9, 0.1]] * 2, requires_grad=True)
    prior = T([[0.5, 0.5, 0.5, 0.5], [0.5, 0.5, 0.1, 0.9]])
    loss = free_kl(posterior, prior, 1.0)
    assert_close(loss, T([1.0, 0.368064 + 0.8 * math.log(9)]))
    loss.sum().backward()
    assert not posterior.grad[0].any()
    assert posterior.grad[1].all()


def test_awac_weight_is_one_without_advantage_and_capped():
    weights = awac_weight(T([-5.0, 0.0, 0.1, 0.2, 0.4, 1e6]), beta=0.1, cap=20)
    assert_close(weights, T([1, 1, math.e, math.e**2, 20, 20]))


def test_optimiser_clips_then_normalises_then_averages():
    weight = T([3.0, 4.0])
    optimiser = Optimiser([weight], learning_rate=0.1, warmup_updates=2)
    optimiser.step([T([6.0, 8.0])])  # Clipped from norm 10 to .3·5, so (.9, 1.2). The rate starts at 0.
    assert weight.tolist() == [3, 4]
    optimiser.step([T([0.3, -0.4])])  # Within the limit. The rate is .05.
    rms = math.sqrt((0.999 * 0.001 * 0.9**2 + 0.001 * 0.3**2) / (1 - 0.999**2))
    normalised = 0.3 / rms  # The same in size for the second number, which is 4/3 of the first throughout.
    momentum = T([0.09 + 0.1 * normalised, 0.09 - 0.1 * normalised]) / (1 - 0.9**2)
    assert_close(weight, T([3.0, 4.0]) - 0.05 * momentum)


def test_optimiser_moves_a_zero_weight_and_leaves_one_without_gradient():
    zero, idle = torch.zeros(2), torch.ones(2)
    Optimiser([zero, idle], learning_rate=0.1, warmup_updates=0).step([T([5.0, -1.0]), torch.zeros(2)])
    assert_close(zero, T([-0.1, 0.1]))
    assert idle.tolist() == [1, 1]


def test_optimiser_refuses_a_gradient_that_is_not_finite():
    weight = torch.ones(2)
    optimiser = Optimiser([weight], learning_rate=0.1, warmup_updates=0)
    with pytest.raises(FloatingPointError):
        optimiser.step([T([1.0, math.nan])])
    assert (weight.tolist(), optimiser.updates) == ([1, 1], 0)
