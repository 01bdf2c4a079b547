"""The convolutional encoder and decoder, over [N, height, width, channels].

Convolutions with few channels waste a processor's vectors. So 2×2 pixels are folded into channels, where
a 5×5 convolution becomes a 3×3 one with rearranged weights. The result is the same.
"""

import functools
import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from agents.dreamer import ops
from agents.dreamer.layers import BlockLinear, Layer, Linear, Weights, block_product

DEPTH_MULTIPLES = (2, 3, 4, 4)
SHRINK = 2 ** len(DEPTH_MULTIPLES)
# Folding costs the encoder 44% more arithmetic, which pays only while channels are this few.
_MOST_CHANNELS_FOLDED = 8


def fold(x: Tensor) -> Tensor:
    """[N, H, W, C] as [N, H/2, W/2, 4·C]."""
    count, height, width, channels = x.shape
    x = x.reshape(count, height // 2, 2, width // 2, 2 * channels).transpose(2, 3)
    return x.reshape(count, height // 2, width // 2, 4 * channels)


def unfold(x: Tensor) -> Tensor:
    count, height, width, channels = x.shape
    x = x.reshape(count, height, width, 2, channels // 2).transpose(2, 3)
    return x.reshape(count, 2 * height, 2 * width, channels // 4)


@functools.cache
def _taps(device: torch.device, dtype: torch.dtype) -> Tensor:
    """[a, p, c, k] is 1 where tap k of output pixel a in a fold reads pixel c of the fold at offset p - 1."""
    a, p, c, k = torch.meshgrid(*(torch.arange(size) for size in (2, 3, 2, 5)), indexing="ij")
    return (2 * (p - 1) + c == a + k - 2).to(device, dtype)


def _convolve(x: Tensor, weight: Tensor) -> Tensor:
    """With the weight as [outputs, height, width, inputs]."""
    weight = weight.to(x.dtype).contiguous().permute(0, 3, 1, 2)
    return functional.conv2d(x.permute(0, 3, 1, 2), weight, padding=weight.shape[-1] // 2).permute(0, 2, 3, 1)


class Convolution(Weights):
    """5×5, without its bias, which commutes with pooling and is added by the next fused step."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(outputs, 5, 5, inputs, fan_in=25 * inputs, outputs=outputs)

    def then_pool(self, x: Tensor) -> Tensor:
        """The convolution, then 2×2 max-pooling."""
        outputs, _, _, inputs = self.weight.shape
        if inputs > _MOST_CHANNELS_FOLDED:
            folded = fold(_convolve(x, self.weight))
        else:
            taps = _taps(x.device, self.weight.dtype)
            weight = torch.einsum("apck,okli,bqdl->abopqcdi", taps, self.weight, taps)
            folded = _convolve(fold(x), weight.reshape(4 * outputs, 3, 3, 4 * inputs))
        return ops.pool(folded.reshape(-1, 4, outputs)).view(*folded.shape[:3], outputs)

    def after_doubling(self, x: Tensor) -> Tensor:
        """Each pixel repeated 2×2, then the convolution. The result is folded."""
        taps = _taps(x.device, self.weight.dtype).sum(2)
        weight = torch.einsum("apk,okli,bql->abopqi", taps, self.weight, taps)
        return _convolve(x, weight.flatten(0, 2))


class _Stage(Convolution):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.gain = nn.Parameter(torch.ones(outputs))

    def activate(self, x: Tensor) -> Tensor:
        return ops.norm_silu(x.reshape(-1, len(self.gain)), self.bias, self.gain).view(x.shape)


class ImageEncoder(nn.Module):
    def __init__(self, shape: tuple[int, ...], depth: int) -> None:
        super().__init__()
        channels = [shape[2], *(depth * multiple for multiple in DEPTH_MULTIPLES)]
        self.stages = nn.ModuleList(_Stage(*pair) for pair in itertools.pairwise(channels))
        self.size = shape[0] * shape[1] // SHRINK**2 * channels[-1]

    def forward(self, pixels: Tensor, dtype: torch.dtype) -> Tensor:
        x = pixels.to(dtype).sub_(127.5).div_(255)
        for stage in self.stages:
            assert isinstance(stage, _Stage)
            x = stage.activate(stage.then_pool(x))
        return x.flatten(1)


class ImageDecoder(nn.Module):
    def __init__(self, shape: tuple[int, ...], depth: int, h_size: int, z_size: int, units: int) -> None:
        super().__init__()
        channels = [depth * multiple for multiple in reversed(DEPTH_MULTIPLES)]
        self.grid = (shape[0] // SHRINK, shape[1] // SHRINK)
        size = self.grid[0] * self.grid[1] * channels[0]
        self.from_h = BlockLinear(h_size, size)
        self.from_z = nn.Sequential(Layer(z_size, 2 * units), Linear(2 * units, size))
        self.gain = nn.Parameter(torch.ones(channels[0]))
        self.stages = nn.ModuleList(_Stage(*pair) for pair in itertools.pairwise(channels))
        self.output = Convolution(channels[-1], shape[2])

    def forward(self, h: Tensor, z: Tensor) -> Tensor:
        """The folded image, before the last bias and the sigmoid."""
        blocks = block_product(h, self.from_h.blocks(h.dtype))
        blocks = blocks + self.from_h.bias.view(len(blocks), 1, -1)
        # Each block fills its own channels at every place of the grid.
        x = blocks.unflatten(2, (*self.grid, -1)).permute(1, 2, 3, 0, 4).flatten(3)
        x = (x + self.from_z(z).view(x.shape)).to(h.dtype)
        x = ops.norm_silu(x, torch.zeros_like(self.gain), self.gain)
        for stage in self.stages:
            assert isinstance(stage, _Stage)
            x = unfold(stage.activate(stage.after_doubling(x)))
        return self.output.after_doubling(x)

    def loss(self, h: Tensor, z: Tensor, pixels: Tensor) -> Tensor:
        """The squared error, summed over an image and averaged over the batch."""
        return ops.pixel_error(self(h, z), self.output.bias.repeat(4), fold(pixels)) / len(pixels)
