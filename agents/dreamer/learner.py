"""A model with its optimiser: what it takes to update, to act, and to be saved."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import Space

from agents.dreamer import ops
from agents.dreamer.gate import GatedModel
from agents.dreamer.model import Model
from agents.dreamer.optimiser import Optimiser
from agents.dreamer.settings import GatedSettings, Settings
from agents.dreamer.spaces import Actions, Observations
from agents.dreamer.world_model import State

WEIGHTS, TRAINING, ACTING, REPLAY, PREDICTING = range(5)


def seed_for(seed: int, purpose: int) -> int:
    return int(np.random.SeedSequence([seed, purpose]).generate_state(1)[0])


def build_model(observations: Observations, actions: Actions, settings: Settings) -> Model:
    """With weights that have no values yet."""
    if isinstance(settings, GatedSettings):
        return GatedModel(observations, actions, settings)
    return Model(observations, actions, settings)


@contextlib.contextmanager
def _at_most_threads(limit: int) -> Iterator[None]:
    threads = torch.get_num_threads()
    if threads <= limit:
        yield
        return
    torch.set_num_threads(limit)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Learner:
    def __init__(self, observation_space: Space, action_space: Space, seed: int, settings: Settings) -> None:
        self.settings, self.seed = settings, seed
        self.observations, self.actions = Observations(observation_space), Actions(action_space)
        self.device = torch.device(settings.device)
        self.model = build_model(self.observations, self.actions, settings)
        self.model.initialise(torch.Generator().manual_seed(seed_for(seed, WEIGHTS)))
        self.model.to(self.device)
        self.optimiser = Optimiser(self.model.trainable(), settings.learning_rate, settings.warmup_updates)
        self.generator = self.new_generator(seed, TRAINING)

    def new_generator(self, seed: int, purpose: int) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(seed_for(seed, purpose))

    def act(
        self,
        state: State,
        obs: dict[str, np.ndarray],
        generator: torch.Generator,
        deterministic: bool = False,
    ) -> tuple[State, dict[str, torch.Tensor]]:
        with _at_most_threads(self.settings.max_threads):
            return self.model.act(state, self._tensors(obs), generator, deterministic)

    def update(self, batch: dict[str, np.ndarray]) -> tuple[dict[str, float], dict[str, np.ndarray]]:
        """One gradient step. Returns the losses, and the batch's states as replay stores them.

        Raises FloatingPointError, with the weights as they were, if a loss or a gradient is not finite.
        """
        with _at_most_threads(self.settings.max_threads):
            return self._update(batch)

    def _update(self, batch: dict[str, np.ndarray]) -> tuple[dict[str, float], dict[str, np.ndarray]]:
        outcome = self.model.losses(
            self._tensors(batch), self.generator, getattr(torch, self.settings.precision)
        )
        terms = torch.stack(list(outcome.losses.values()))
        losses = dict(zip(outcome.losses, terms.tolist(), strict=True))
        try:
            if broken := [name for name, value in losses.items() if not math.isfinite(value)]:
                raise FloatingPointError(f"the loss is not finite ({', '.join(broken)})")
            self.optimiser.step(torch.autograd.grad(terms.sum(), self.optimiser.parameters))
        except FloatingPointError as error:
            raise FloatingPointError(
                f"Dreamer stopped at update {self.optimiser.updates + 1:,}: {error}. The weights and any "
                "checkpoint are from before it. Check the env's rewards, or lower learning_rate."
            ) from None
        self.model.finish_update(outcome)
        return losses, stored_state(outcome.states.h, outcome.states.z)

    def state(self) -> dict[str, Any]:
        return {
            "settings": dataclasses.asdict(self.settings),
            "weights": dict(self.model.state_dict()),
            "optimiser": self.optimiser.state(),
            "generator": self.generator.get_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        ours, theirs = (
            {name: tuple(weight.shape) for name, weight in weights.items()}
            for weights in (self.model.state_dict(), state["weights"])
        )
        if differing := sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
            name = differing[0]
            raise ValueError(
                f"the saved agent has other networks: {name} is {theirs.get(name, 'absent')} there and "
                f"{ours.get(name, 'absent')} here. Load it with the agent, spaces and sizes that saved it."
            )
        self.model.load_state_dict(state["weights"])
        self.optimiser.restore(state["optimiser"])
        restore_generator(self.generator, state["generator"])

    def _tensors(self, arrays: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}


def stored_state(h: torch.Tensor, z: torch.Tensor) -> dict[str, np.ndarray]:
    return {"h": h.detach().half().cpu().numpy(), "z": ops.latent_classes(z.detach()).byte().cpu().numpy()}


def restore_generator(generator: torch.Generator, state: torch.Tensor) -> None:
    # A generator of another kind of device cannot go on from this state, so it keeps its seed.
    if state.shape == generator.get_state().shape:
        generator.set_state(state)
