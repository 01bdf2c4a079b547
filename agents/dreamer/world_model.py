"""The world model: it infers states from observations, predicts from them, and imagines further ones."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from agents.dreamer import ops
from agents.dreamer.actor import Actor
from agents.dreamer.filtering import Posterior, Sequence, filter_states
from agents.dreamer.images import ImageDecoder, ImageEncoder
from agents.dreamer.kernels.constants import LATENTS
from agents.dreamer.layers import Linear, TwoHotHead, mlp
from agents.dreamer.maths import free_kl, symlog
from agents.dreamer.rssm import RSSM, Step
from agents.dreamer.settings import Settings

REPRESENTATION_WEIGHT = 0.1

Batch = dict[str, Tensor]
"""Columns of replay as [T + 1, B, ...]. Row 0 only gives the state and action before the first step."""


class State(NamedTuple):
    """What an acting agent remembers, for each env. All zero at the start of an episode."""

    h: Tensor
    z: Tensor
    action: Tensor


def draw_uniform(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.rand((*shape, LATENTS), generator=generator, device=generator.device)


class WorldModel(nn.Module):
    def __init__(self, shapes: dict[str, tuple[int, ...]], action_size: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        units, z_size = settings.units, settings.classes * LATENTS
        self.feature_size = settings.h_size + z_size
        self.vector_encoder = self.vector_decoder = self.image_encoder = self.image_decoder = None
        embedding_size = 0
        if "vector" in shapes:
            self.vector_encoder = mlp(shapes["vector"][0], units, 3)
            self.vector_decoder = mlp(self.feature_size, units, 3).append(Linear(units, shapes["vector"][0]))
            embedding_size += units
        if "image" in shapes:
            self.image_encoder = ImageEncoder(shapes["image"], settings.depth)
            self.image_decoder = ImageDecoder(shapes["image"], settings.depth, settings.h_size, z_size, units)
            embedding_size += self.image_encoder.size
        self.rssm = RSSM(settings.h_size, units, settings.classes, action_size, embedding_size)
        self.reward = TwoHotHead(self.feature_size, units, 1)
        self.continuation = mlp(self.feature_size, units, 1).append(Linear(units, 1))

    def evidence(self, obs: dict[str, Tensor], dtype: torch.dtype) -> Tensor:
        """What a batch of observations [N, ...] tells the posterior."""
        parts = []
        if self.vector_encoder is not None:
            parts.append(self.vector_encoder(symlog(obs["vector"]).to(dtype)))
        if self.image_encoder is not None:
            parts.append(self.image_encoder(obs["image"], dtype))
        return self.rssm.embed_evidence(torch.cat(parts, 1))

    def observe(self, state: State, obs: dict[str, Tensor], uniform: Tensor | None) -> tuple[Tensor, Tensor]:
        """The next h and z while acting. Without `uniform`, each latent takes its likeliest class."""
        step = Step(self.rssm, state.h.dtype)
        h, _ = step.advance(state.h, state.z, self.rssm.embed_action(state.action))
        logits, _ = step.posterior(h, self.evidence(obs, h.dtype))
        if uniform is None:
            return h, ops.one_hot_latents(ops.latent_classes(logits), self.rssm.classes).to(h.dtype)
        return h, ops.sample_latents(logits, uniform)

    def replay(self, batch: Batch, uniform: Tensor, dtype: torch.dtype) -> Posterior:
        """The states [T, B, ...] of a batch."""
        keep = (~batch["is_first"][1:, :, None]).to(dtype)
        evidence = self.evidence(_observations(batch), dtype)
        sequence = Sequence(
            start_h=batch["h"][0].to(dtype),
            start_z=ops.one_hot_latents(batch["z"][0], self.rssm.classes).to(dtype),
            embedded_actions=self.rssm.embed_action(batch["action"][:-1].to(dtype) * keep),
            evidence=evidence.unflatten(0, keep.shape[:2]),
            keep=keep,
            uniform=uniform,
        )
        return filter_states(self.rssm, sequence)

    def losses(self, batch: Batch, states: Posterior, features: Tensor) -> dict[str, Tensor]:
        """Each term of the loss, weighted, and averaged over batch and time."""
        obs, rewards, free_nats = _observations(batch), batch["reward"][1:], self.settings.free_nats
        posterior, prior = states.probabilities, ops.latent_probabilities(self.rssm.prior_logits(states.h))
        going_on = self.continuation(features).squeeze(-1)
        # The discount is part of the target, so imagination applies none of its own.
        discounts = (~batch["is_terminal"][1:]).to(going_on.dtype) * self.settings.discount
        losses = {
            "dynamics": free_kl(posterior.detach(), prior, free_nats).mean(),
            "representation": REPRESENTATION_WEIGHT * free_kl(posterior, prior.detach(), free_nats).mean(),
            "reward": self.reward.loss(self.reward(features), [rewards], torch.ones_like(rewards)),
            "continuation": functional.binary_cross_entropy_with_logits(going_on, discounts),
        }
        if self.vector_decoder is not None:
            error = self.vector_decoder(features.flatten(0, 1)) - symlog(obs["vector"])
            losses["vector"] = error.square().sum(-1).mean()
        if self.image_decoder is not None:
            losses["image"] = self.image_decoder.loss(
                states.h.flatten(0, 1), states.z.flatten(0, 1), obs["image"]
            )
        return losses

    @torch.no_grad()
    def imagine(self, starts: Tensor, actor: Actor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """From features [N, F]: the features [H + 1, N, F] of the rollouts, and their actions [H, N, A]."""
        rssm, length, dtype = self.rssm, self.settings.imagination_steps, starts.dtype
        step = Step(rssm, dtype)
        features = starts.new_empty(length + 1, *starts.shape)
        features[0] = starts
        h, z = (part.contiguous() for part in starts.split([rssm.h_size, rssm.z_size], 1))
        actions = []
        for t, uniform in enumerate(draw_uniform(generator, length, len(starts))):
            actions.append(actor(features[t]).sample(generator))
            h, _ = step.advance(h, z, rssm.embed_action(actions[-1].to(dtype)))
            z = ops.sample_latents(rssm.prior_logits(h), uniform).to(dtype)
            torch.cat([h, z], 1, out=features[t + 1])
        return features, torch.stack(actions)


def _observations(batch: Batch) -> dict[str, Tensor]:
    return {name: batch[name][1:].flatten(0, 1) for name in ("vector", "image") if name in batch}
