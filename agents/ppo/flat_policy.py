"""SB3's MLP policy in the form that the kernels take, and the test of whether it has that form."""

import itertools
import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import CategoricalDistribution, DiagGaussianDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor, MlpExtractor
from torch import nn

from agents.ppo.kernels import mlp

_ACTIVATIONS: dict[type, int] = {nn.Tanh: mlp.TANH, nn.ReLU: mlp.RELU}
_PLAIN_ADAM_LACKS = ("weight_decay", "amsgrad", "maximize", "capturable", "differentiable")


def can_flatten(policy: ActorCriticPolicy) -> bool:
    """Whether the kernels compute exactly this policy and its optimiser. Subclasses never qualify."""
    if type(policy) is not ActorCriticPolicy or type(policy.mlp_extractor) is not MlpExtractor:
        return False
    parameters, groups = list(policy.parameters()), policy.optimizer.param_groups
    trunks = list(policy.mlp_extractor.value_net), list(policy.mlp_extractor.policy_net)
    linears = [*trunks[0][::2], *trunks[1][::2], policy.value_net, policy.action_net]
    gaussian = type(policy.action_dist) is DiagGaussianDistribution
    return (
        isinstance(policy.observation_space, spaces.Box)
        and not is_image_space(policy.observation_space)
        and type(policy.pi_features_extractor) is type(policy.vf_features_extractor) is FlattenExtractor
        and (gaussian or type(policy.action_dist) is CategoricalDistribution)
        and all(type(linear) is nn.Linear for linear in linears)
        and all(len(trunk) % 2 == 0 and all(type(f) in _ACTIVATIONS for f in trunk[1::2]) for trunk in trunks)
        and len(parameters) == 2 * len(linears) + gaussian
        and all(p.is_cpu and p.dtype == torch.float32 and p.requires_grad for p in parameters)
        and not any(p._backward_hooks for p in parameters)
        and not any(m._forward_hooks or m._forward_pre_hooks or m._backward_hooks for m in policy.modules())
        and type(policy.optimizer) is torch.optim.Adam
        and len(groups) == 1
        and len(groups[0]["params"]) == len(parameters)
        and not any(groups[0][option] for option in _PLAIN_ADAM_LACKS)
    )


class FlatPolicy:
    """Moves a policy's parameters and Adam's moments into flat vectors, of which they become views."""

    def __init__(self, policy: ActorCriticPolicy) -> None:
        self._optimizer = policy.optimizer
        self._parameters = list(policy.parameters())
        starts = list(itertools.accumulate((p.numel() for p in self._parameters), initial=0))
        self._offsets = dict(zip(self._parameters, starts, strict=False))
        self.weights, self.first_moment, self.second_moment, self.gradient = (
            mlp.aligned_zeros(starts[-1]) for _ in range(4)
        )
        for parameter in self._parameters:
            parameter.data = self._move(parameter, parameter.data, self.weights)

        self._rows = mlp.INPUT + policy.features_dim
        critic = self._describe(policy.mlp_extractor.value_net, policy.value_net)
        actor = self._describe(policy.mlp_extractor.policy_net, policy.action_net)
        self.layers = np.array(critic + actor, mlp.LAYER)
        self.critic = len(critic) - 1
        gaussian = type(policy.action_dist) is DiagGaussianDistribution
        self.log_std = self._offsets[policy.log_std] if gaussian else -1

    def workspace(self, samples: int) -> np.ndarray:
        """Room for these samples, or for as many at a time as the kernels take."""
        work = mlp.aligned_zeros(self._rows, min(mlp.FULL_WIDTH, mlp.LANES * math.ceil(samples / mlp.LANES)))
        work[mlp.ONES] = 1
        return work

    def adopt_optimizer_state(self) -> int:
        """Make Adam's moments views of the flat ones, and return the number of steps it has taken."""
        for parameter in self._parameters:
            state = self._optimizer.state[parameter]
            for key, flat in (("exp_avg", self.first_moment), ("exp_avg_sq", self.second_moment)):
                state[key] = self._move(parameter, state.get(key, torch.zeros(())), flat)
        return int(state.get("step", 0))

    def set_optimizer_steps(self, steps: int) -> None:
        for parameter in self._parameters:
            self._optimizer.state[parameter]["step"] = torch.tensor(float(steps))

    def _move(self, parameter: nn.Parameter, values: torch.Tensor, flat: np.ndarray) -> torch.Tensor:
        start = self._offsets[parameter]
        return torch.from_numpy(flat[start : start + parameter.numel()].reshape(parameter.shape)).copy_(
            values
        )

    def _describe(self, trunk: nn.Sequential, head: Any) -> list[tuple[int, ...]]:
        modules: list[Any] = list(trunk)
        activations = [_ACTIVATIONS[type(function)] for function in modules[1::2]]
        layers: list[tuple[int, ...]] = []
        source, source_gradient = mlp.INPUT, -1
        for linear, activation in zip([*modules[::2], head], [*activations, mlp.LINEAR], strict=True):
            outputs, inputs = linear.weight.shape
            output, output_gradient = self._rows, self._rows + outputs
            offsets = self._offsets[linear.weight], self._offsets[linear.bias]
            layers.append(
                (inputs, outputs, *offsets, activation, source, output, source_gradient, output_gradient)
            )
            source, source_gradient = output, output_gradient
            self._rows += 2 * outputs
        return layers
