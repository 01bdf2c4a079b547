"""SB3's policy in the form that the kernels take, and the test of whether it has that form."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import CategoricalDistribution, DiagGaussianDistribution
from stable_baselines3.common.policies import (
    ActorCriticCnnPolicy,
    ActorCriticPolicy,
    MultiInputActorCriticPolicy,
)
from stable_baselines3.common.preprocessing import is_image_space, maybe_transpose
from stable_baselines3.common.torch_layers import FlattenExtractor, MlpExtractor
from torch import nn

from agents.adam import Adam
from agents.ppo.flat_cnn import FlatConvolutions, image_features
from agents.ppo.kernels import cnn, mlp

Reader = Callable[[Any], tuple[np.ndarray, cnn.Front | None]]

_POLICIES = (ActorCriticPolicy, ActorCriticCnnPolicy, MultiInputActorCriticPolicy)
_ACTIVATIONS: dict[type, int] = {nn.Tanh: mlp.TANH, nn.ReLU: mlp.RELU}
_CNN_PARAMETERS = 8
_PLAIN_ADAM_LACKS = ("weight_decay", "amsgrad", "maximize", "capturable", "differentiable")


def can_flatten(policy: ActorCriticPolicy) -> bool:
    """Whether the kernels compute exactly this policy and its optimiser. Subclasses never qualify."""
    if type(policy) not in _POLICIES or type(policy.mlp_extractor) is not MlpExtractor:
        return False
    parameters, groups = list(policy.parameters()), policy.optimizer.param_groups
    trunks = list(policy.mlp_extractor.value_net), list(policy.mlp_extractor.policy_net)
    linears = [*trunks[0][::2], *trunks[1][::2], policy.value_net, policy.action_net]
    gaussian = type(policy.action_dist) is DiagGaussianDistribution
    is_plain = (
        isinstance(policy.observation_space, spaces.Box)
        and not is_image_space(policy.observation_space)
        and type(policy.pi_features_extractor) is type(policy.vf_features_extractor) is FlattenExtractor
    )
    return (
        (is_plain or image_features(policy) is not None)
        and (gaussian or type(policy.action_dist) is CategoricalDistribution)
        and all(type(linear) is nn.Linear for linear in linears)
        and all(len(trunk) % 2 == 0 and all(type(f) in _ACTIVATIONS for f in trunk[1::2]) for trunk in trunks)
        and len(parameters) == 2 * len(linears) + gaussian + (0 if is_plain else _CNN_PARAMETERS)
        and all(p.is_cpu and p.dtype == torch.float32 and p.requires_grad for p in parameters)
        and not any(p._backward_hooks for p in parameters)
        and not any(m._forward_hooks or m._forward_pre_hooks or m._backward_hooks for m in policy.modules())
        and type(policy.optimizer) in (Adam, torch.optim.Adam)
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

        self._features, self._feature_count = image_features(policy), policy.features_dim
        self._rows = mlp.INPUT + self._feature_count
        to_features = [-1 if self._features is None else self._reserve(self._feature_count) for _ in range(2)]
        critic = self._describe(policy.mlp_extractor.value_net, policy.value_net, to_features[0])
        actor = self._describe(policy.mlp_extractor.policy_net, policy.action_net, to_features[1])
        self.layers = np.array(critic + actor, mlp.LAYER)
        self.critic = len(critic) - 1
        gaussian = type(policy.action_dist) is DiagGaussianDistribution
        self.log_std = self._offsets[policy.log_std] if gaussian else -1
        if self._features is not None:
            start = self._features.columns[self._features.image].start
            self._gradient_rows = to_features[0] + start, to_features[1] + start
            self._dense = self._describe_dense(self._features.network.linear[0], mlp.INPUT + start)

    def reader(self, work: np.ndarray) -> Reader:
        """A function from a batch of observations to the `obs` and `front` that the kernels take."""
        features, count = self._features, self._feature_count
        if features is None:
            # The reshape also refuses a size that the kernels would read past.
            return lambda obs: (obs.reshape(len(obs), count), None)
        flat = FlatConvolutions(features.network, self._offsets, work.shape[1])
        network = flat.records, flat.tables, flat.values, self._dense, self._gradient_rows

        def read(obs: Any) -> tuple[np.ndarray, cnn.Front]:
            parts = obs if isinstance(obs, dict) else {None: obs}
            pixels = maybe_transpose(parts[features.image], features.network._observation_space)
            images = np.ascontiguousarray(pixels, np.uint8).reshape(
                len(pixels), flat.records[0]["input_size"]
            )
            vectors = np.zeros((len(images), count), np.float32)  # The CNN fills its own columns.
            for key, columns in features.columns.items():
                if key != features.image:
                    vectors[:, columns] = parts[key].reshape(len(images), columns.stop - columns.start)
            return vectors, cnn.Front(images, *network)

        return read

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

    def _reserve(self, rows: int) -> int:
        self._rows += rows
        return self._rows - rows

    def _describe_dense(self, linear: Any, output: int) -> np.ndarray:
        """The CNN's last layer, whose input is the convolutions' output."""
        outputs, inputs = linear.weight.shape
        offsets = self._offsets[linear.weight], self._offsets[linear.bias]
        rows = self._reserve(inputs), output, self._reserve(inputs), self._reserve(outputs)
        return np.array([(inputs, outputs, *offsets, mlp.RELU, *rows)], mlp.LAYER)

    def _describe(self, trunk: nn.Sequential, head: Any, source_gradient: int) -> list[tuple[int, ...]]:
        modules: list[Any] = list(trunk)
        activations = [_ACTIVATIONS[type(function)] for function in modules[1::2]]
        layers: list[tuple[int, ...]] = []
        source = mlp.INPUT
        for linear, activation in zip([*modules[::2], head], [*activations, mlp.LINEAR], strict=True):
            outputs, inputs = linear.weight.shape
            output, output_gradient = self._reserve(outputs), self._reserve(outputs)
            offsets = self._offsets[linear.weight], self._offsets[linear.bias]
            layers.append(
                (inputs, outputs, *offsets, activation, source, output, source_gradient, output_gradient)
            )
            source, source_gradient = output, output_gradient
        return layers
