"""The kernels over tensors, with their hand-written gradients joined to autograd."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agents.dreamer.kernels import activations, outputs
from agents.dreamer.kernels.lanes import LANES


def supports(x: Tensor) -> bool:
    return x.is_cpu and (x.dtype is torch.float32 or x.dtype is torch.bfloat16)


def _array(x: Tensor) -> np.ndarray:
    """Shares memory with a contiguous tensor, so that a kernel can write to it."""
    x = x.contiguous()
    return (x.view(torch.int16) if x.dtype is torch.bfloat16 else x.detach()).numpy()


def _rows(x: Tensor) -> np.ndarray:
    return _array(x).reshape(-1, x.shape[-1])


def _like(x: Tensor) -> Tensor:
    return torch.empty_like(x, memory_format=torch.contiguous_format)


def _sums(parameter: Tensor) -> np.ndarray:
    return np.zeros(parameter.shape[0] + LANES, np.float32)


def _trimmed(sums: np.ndarray) -> Tensor:
    return torch.from_numpy(sums[:-LANES])


def _differentiable(forward: Callable[..., Tensor], backward: Callable[..., Any]) -> Callable[..., Tensor]:
    """`backward` takes the inputs of `forward` and then the gradient of its output."""

    class Fused(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, *inputs: Tensor) -> Tensor:
            context.save_for_backward(*inputs)
            return forward(*inputs)

        @staticmethod
        def backward(context: Any, d_out: Tensor) -> Any:
            return backward(*context.saved_tensors, d_out)

    return lambda *inputs: Fused.apply(*inputs) if torch.is_grad_enabled() else forward(*inputs)


def _norm_silu(x: Tensor, bias: Tensor, gain: Tensor) -> Tensor:
    out = _like(x)
    activations.norm_silu(_rows(x), _array(bias), _array(gain), _rows(out))
    return out


def norm_silu_backward(x: Tensor, bias: Tensor, gain: Tensor, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    d_x, d_bias, d_gain = _like(x), _sums(bias), _sums(gain)
    activations.norm_silu_backward(
        _rows(x), _array(bias), _array(gain), _rows(d_out), _rows(d_x), d_bias, d_gain
    )
    return d_x, _trimmed(d_bias), _trimmed(d_gain)


def _gru_gate(x: Tensor, bias: Tensor, h: Tensor) -> Tensor:
    out = _like(h)
    activations.gru_gate(_array(x), _array(bias), _array(h), _array(out))
    return out


def gru_gate_backward(x: Tensor, bias: Tensor, h: Tensor, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    d_x, d_bias, d_h = _like(x), _sums(bias), _like(h)
    activations.gru_gate_backward(
        _array(x), _array(bias), _array(h), _array(d_out), _array(d_x), d_bias, _array(d_h)
    )
    return d_x, _trimmed(d_bias), d_h


def _pool(x: Tensor) -> Tensor:
    out = x.new_empty(x.shape[0], x.shape[2])
    activations.pool(_array(x), _array(out))
    return out


def _pool_backward(x: Tensor, d_out: Tensor) -> Tensor:
    d_x = _like(x)
    activations.pool_backward(_array(x), _array(d_out), _array(d_x))
    return d_x


norm_silu = _differentiable(_norm_silu, norm_silu_backward)
gru_gate = _differentiable(_gru_gate, gru_gate_backward)
pool = _differentiable(_pool, _pool_backward)


def sample_latents(logits: Tensor, uniform: Tensor) -> Tensor:
    out = _like(logits)
    outputs.sample_latents(_array(logits), _array(uniform), _array(out))
    return out


def two_hot_mean(x: Tensor, bias: Tensor, bins: Tensor) -> Tensor:
    out = torch.empty(x.shape[:-1])
    outputs.two_hot_mean(_rows(x), _array(bias), _array(bins), _array(out).reshape(-1))
    return out


class _Loss(torch.autograd.Function):
    """A kernel that gives a sum over rows together with its gradient."""

    @staticmethod
    def forward(context: Any, kernel: Any, x: Tensor, bias: Tensor, targets: tuple[Tensor, ...]) -> Tensor:
        d_x, d_bias = _like(x), _sums(bias)
        loss = kernel(_rows(x), _array(bias), *map(_rows, targets), _rows(d_x), d_bias)
        context.save_for_backward(d_x, _trimmed(d_bias))
        return torch.tensor(loss, dtype=torch.float32)

    @staticmethod
    def backward(context: Any, d_loss: Tensor) -> Any:
        d_x, d_bias = context.saved_tensors
        factor = d_loss.item()
        return None, d_x if factor == 1 else d_x * factor, d_bias * factor, None


def cross_entropy(x: Tensor, bias: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    return _Loss.apply(outputs.cross_entropy, x, bias, (indices, weights))


def pixel_error(x: Tensor, bias: Tensor, pixels: Tensor) -> Tensor:
    """The kernel wants rows of whole vectors, so it gets LANES pixels to a row."""
    width = LANES * bias.shape[0]
    return _Loss.apply(
        outputs.pixel_error, x.reshape(-1, width), bias.repeat(LANES), (pixels.reshape(-1, width),)
    )
