"""DreamerV3's optimiser: adaptive gradient clipping, then LaProp, with a linear warm-up."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

CLIP, SMALLEST_NORM = 0.3, 1e-3
MOMENTUM, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-20


class Optimiser:
    """Treats each tensor on its own, so adding parameters changes nothing for the others."""

    def __init__(self, parameters: Sequence[Tensor], learning_rate: float, warmup_updates: int) -> None:
        self.parameters = list(parameters)
        self.learning_rate, self.warmup_updates = learning_rate, warmup_updates
        self.updates = 0
        # Flat, so that most of a step is a few long operations instead of hundreds of short ones.
        sizes = [parameter.numel() for parameter in self.parameters]
        self._squares, self._momentum, self._work = self.parameters[0].new_zeros(3, sum(sizes))
        self._gradients, self._steps = (
            [part.view_as(parameter) for part, parameter in zip(flat.split(sizes), parameters, strict=True)]
            for flat in (self._work, self._momentum)
        )

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        """Raises FloatingPointError, and changes nothing, if a gradient is not finite."""
        torch._foreach_copy_(self._gradients, list(gradients))
        norms = torch.stack(torch._foreach_norm(self._gradients))
        if not norms.isfinite().all():
            raise FloatingPointError("a gradient is not finite")
        limits = CLIP * torch.stack(torch._foreach_norm(self.parameters)).clamp(min=SMALLEST_NORM)
        torch._foreach_div_(self._gradients, (norms / limits).clamp(min=1).tolist())
        rate = self.learning_rate * (min(1, self.updates / self.warmup_updates) if self.warmup_updates else 1)
        self.updates += 1
        self._squares.mul_(SQUARE_DECAY).addcmul_(self._work, self._work, value=1 - SQUARE_DECAY)
        rms = (self._squares / (1 - SQUARE_DECAY**self.updates)).sqrt_().add_(EPSILON)
        # Unlike in Adam, momentum averages gradients that are already normalised.
        self._momentum.mul_(MOMENTUM).addcdiv_(self._work, rms, value=1 - MOMENTUM)
        torch._foreach_add_(self.parameters, self._steps, alpha=-rate / (1 - MOMENTUM**self.updates))

    def state(self) -> dict[str, Any]:
        return {"updates": self.updates, "squares": self._squares, "momentum": self._momentum}

    def restore(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        self._squares.copy_(state["squares"])
        self._momentum.copy_(state["momentum"])
