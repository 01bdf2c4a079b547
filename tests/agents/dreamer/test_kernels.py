"""Each kernel, with its hand-written gradient, against its definition under autograd in float64."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from agents.dreamer import images, ops
from agents.dreamer.layers import initialise
from agents.dreamer.maths import two_hot_bins

both_types = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def check(op, differentiable, fixed=()):
    tolerance = 2e-5 if differentiable[0].dtype is torch.float32 else 1e-2
    results = []
    for convert in (torch.clone, torch.Tensor.double):
        inputs = [convert(x).requires_grad_() for x in differentiable]
        out = op(*inputs, *(convert(x) if x.is_floating_point() else x for x in fixed))
        upstream = torch.arange(out.numel()).view(out.shape) % 5 - 1.5
        results.append([out, *torch.autograd.grad(out, inputs, upstream.to(out.dtype))])
    for fast, exact in zip(*results, strict=True):
        assert_close(fast.double(), exact, rtol=tolerance, atol=tolerance * exact.abs().max().item())


@both_types
@pytest.mark.parametrize("width", [3, 16, 41])
def test_norm_silu(dtype, width):
    check(ops.norm_silu, [(3 * torch.randn(37, width)).to(dtype), torch.randn(width), torch.randn(width)])


@both_types
@pytest.mark.parametrize("size", [2, 19])
def test_gru_gate(dtype, size):
    x, h = 3 * torch.randn(8, 5, 3 * size), torch.randn(5, 8 * size)
    check(ops.gru_gate, [x.to(dtype), torch.randn(24 * size), h.to(dtype)])


@both_types
def test_pool_with_ties(dtype):
    check(ops.pool, [torch.randint(-3, 1, (9, 4, 21)).to(dtype)])


@both_types
def test_cross_entropy(dtype):
    indices = torch.tensor([[0, 1, 1, 2], [253, 254, 127, 128], [5, 6, 5, 6]])
    check(
        ops.cross_entropy,
        [(5 * torch.randn(3, 255)).to(dtype), torch.randn(255)],
        [indices, torch.rand(3, 4)],
    )


@both_types
def test_pixel_error(dtype):
    pixels = torch.randint(256, (2, 8, 8, 12), dtype=torch.uint8)
    check(ops.pixel_error, [torch.randn(2, 8, 8, 12).to(dtype), torch.randn(12)], [pixels])


@both_types
def test_two_hot_mean(dtype):
    peaks = torch.tensor([[0], [100], [127], [131], [254]])
    x, bias = (-2.0 * (torch.arange(255) - peaks).abs() + 200).to(dtype), torch.randn(255)
    exact = (x.double() + bias).softmax(-1) @ two_hot_bins().double()
    assert_close(ops.two_hot_mean(x, bias, two_hot_bins()).double(), exact, rtol=1e-4, atol=1e-6)


def test_latent_samples_match_the_definition_and_the_mixed_probabilities():
    probabilities = torch.tensor([0.7, 0.3, 1e-30])
    logits, uniform = probabilities.log().repeat_interleave(32).expand(4000, 96), torch.rand(4000, 32)
    z = ops.sample_latents(logits, uniform)
    assert (z != ops.sample_latents(logits.double(), uniform)).sum() <= 2  # A draw may fall on a boundary.
    assert torch.equal(ops.one_hot_latents(ops.latent_classes(z), 3).float(), z)
    assert_close(z.view(-1, 3, 32).mean((0, 2)), 0.99 * probabilities + 0.01 / 3, rtol=0.15, atol=0)


@both_types
def test_nan_is_never_turned_into_a_number(dtype):
    x = torch.zeros(2, 255, dtype=dtype)
    x[1, 200] = torch.nan
    bias = torch.zeros(255)
    assert ops.norm_silu(x, bias, bias + 1).isnan().all(1).tolist() == [False, True]
    assert ops.two_hot_mean(x, bias, two_hot_bins()).isnan().tolist() == [False, True]
    assert ops.cross_entropy(x, bias, torch.zeros(2, 1, dtype=torch.long), torch.ones(2, 1)).isnan()


@pytest.mark.parametrize("channels", [3, 12])
def test_folded_convolutions_equal_plain_ones(channels):
    convolution = images.Convolution(channels, 5)
    initialise(convolution, torch.Generator().manual_seed(0))
    x = torch.randn(2, 8, 12, channels)

    def plain(x):
        return functional.conv2d(x, convolution.weight.permute(0, 3, 1, 2), padding=2)

    pooled = functional.max_pool2d(plain(x.permute(0, 3, 1, 2)), 2)
    assert_close(convolution.then_pool(x), pooled.permute(0, 2, 3, 1))
    doubled = plain(functional.interpolate(x.permute(0, 3, 1, 2), scale_factor=2))
    assert_close(images.unfold(convolution.after_doubling(x)), doubled.permute(0, 2, 3, 1))
