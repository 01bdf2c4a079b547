"""Torch's Adam, without its guards for torch.compile, whose import takes most of an agent's start-up."""

import inspect
from typing import Any

import torch


class Adam(torch.optim.Adam):
    add_param_group = inspect.unwrap(torch.optim.Adam.add_param_group)
    load_state_dict = inspect.unwrap(torch.optim.Adam.load_state_dict)
    state_dict = inspect.unwrap(torch.optim.Adam.state_dict)
    zero_grad = inspect.unwrap(torch.optim.Adam.zero_grad)
    _unguarded_step = inspect.unwrap(torch.optim.Adam.step)

    def step(self, closure: Any = None) -> Any:
        with torch.set_grad_enabled(self.defaults["differentiable"]):
            return self._unguarded_step(closure)
