import copy
import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.testing import assert_close

from agents.dreamer import fused
from agents.dreamer.learner import build_model
from agents.dreamer.settings import GatedSettings, Settings
from agents.dreamer.spaces import Actions, Observations
from agents.dreamer.world_model import State


def losses(model, batch, dtype=torch.float32):
    return model.losses(batch, torch.Generator().manual_seed(0), dtype)


def reached_by(model, loss):
    """The networks that get a gradient."""
    names, parameters = zip(*((n, p) for n, p in model.named_parameters() if p.requires_grad), strict=True)
    gradients = torch.autograd.grad(loss, parameters, allow_unused=True, retain_graph=True)
    reached = (name for name, gradient in zip(names, gradients, strict=True) if gradient is not None)
    return {name.removeprefix("world.").split(".")[0] for name in reached}


def test_the_1m_preset_has_the_official_number_of_parameters():
    walker = Observations(spaces.Box(-np.inf, np.inf, (24,))), Actions(spaces.Box(-1, 1, (6,)))
    plain, gated = (build_model(*walker, kind.resolve(preset="1m")) for kind in (Settings, GatedSettings))
    assert sum(map(torch.numel, plain.trainable())) == 640_867
    assert sum(map(torch.numel, gated.trainable())) == 640_867 + sum(
        map(torch.numel, plain.actor.parameters())
    )


def test_initial_weights_have_the_official_scales():
    model = build_model(
        Observations(spaces.Box(0, 1, (4,))), Actions(spaces.Discrete(9)), Settings.resolve(preset="1m")
    )
    model.initialise(torch.Generator().manual_seed(0))
    rssm = model.world.rssm
    assert rssm.h_in.weight.std().item() == pytest.approx(512**-0.5, rel=0.02)
    assert rssm.h_in.weight.abs().max() <= 2 * 1.1368 / math.sqrt(512)
    assert rssm.hidden.weight.std().item() == pytest.approx((512 + 8 * 192) ** -0.5, rel=0.02)
    assert model.actor.choice.weight.std().item() == pytest.approx(0.01 / 8, rel=0.1)
    assert_close(model.slow_critic.state_dict(), model.critic.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("discrete", [False, True])
def test_kernels_and_backward_through_time_match_autograd(make_learner, make_batch, discrete):
    learner = make_learner(gated=True, discrete=discrete)
    batch, fast, exact = make_batch(learner), learner.model, copy.deepcopy(learner.model).double()
    ours, theirs = losses(fast, batch).losses, losses(exact, batch, torch.float64).losses
    assert_close(ours, theirs, check_dtype=False, rtol=1e-4, atol=1e-5)
    sum(ours.values()).backward()
    sum(theirs.values()).backward()
    for (name, a), b in zip(fast.named_parameters(), exact.parameters(), strict=True):
        if a.requires_grad:
            assert (a.grad - b.grad).norm() < 1e-4 * b.grad.norm(), name


@pytest.mark.parametrize("kernels", [True, False], ids=["kernels", "plain torch, as on a GPU"])
def test_bfloat16_gradients_point_the_same_way(make_learner, make_batch, monkeypatch, kernels):
    monkeypatch.setattr(fused, "supports", lambda x: kernels)
    learner = make_learner(batch_size=32)
    batch, model = make_batch(learner), learner.model
    for name, module in [("vector", model.world.rssm.gates), ("image", model.world.image_decoder)]:
        wide, narrow = (
            torch.autograd.grad(losses(model, batch, dtype).losses[name], list(module.parameters()))
            for dtype in (torch.float32, torch.bfloat16)
        )
        wide, narrow = (torch.cat([part.flatten() for part in parts]) for parts in (wide, narrow))
        assert torch.cosine_similarity(wide, narrow, 0) > 0.97


def test_each_loss_reaches_only_its_own_networks(make_learner, make_batch):
    learner = make_learner(gated=True)
    terms = losses(learner.model, make_batch(learner)).losses
    state = {"rssm", "vector_encoder", "image_encoder"}
    assert {name: reached_by(learner.model, loss) for name, loss in terms.items()} == {
        "dynamics": state,
        "representation": state,
        "reward": state | {"reward"},
        "continuation": state | {"continuation"},
        "vector": state | {"vector_decoder"},
        "image": state | {"image_decoder"},
        "replay_critic": state | {"critic"},
        "critic": {"critic"},
        "actor": {"actor"},
        "awac": {"awac_actor"},
    }


def test_acting_and_training_infer_the_same_states_across_episodes(make_learner, make_batch):
    learner = make_learner()
    batch, world, uniform = make_batch(learner), learner.model.world, torch.rand(6, 4, 32)
    states = world.replay(batch, uniform, torch.float32)
    for t in range(1, 6):
        keep = ~batch["is_first"][t + 1, :, None]
        before = State(states.h[t - 1] * keep, states.z[t - 1] * keep, batch["action"][t] * keep)
        h, z = world.observe(before, {name: batch[name][t + 1] for name in ("vector", "image")}, uniform[t])
        assert_close((h, z), (states.h[t], states.z[t]))


def test_replay_returns_bootstrap_at_a_time_limit_but_not_at_death(make_learner):
    model = make_learner(horizon=10, return_lambda=0.5).model
    # Columns: no end; a time limit at step 1; death at step 1. Row 0 is context.
    is_last, is_terminal = torch.zeros(2, 4, 3, dtype=torch.bool)
    is_last[2, 1:] = is_terminal[2, 2] = True
    batch = {
        "reward": torch.tensor([[9.0], [9], [1], [2]]).expand(4, 3),
        "is_last": is_last,
        "is_terminal": is_terminal,
    }
    returns = model._replay_returns(batch, torch.tensor([[0.0], [10], [20]]).expand(3, 3))
    assert_close(returns[0], torch.tensor([1 + 0.9 * (5 + 0.5 * (2 + 0.9 * 20)), 1 + 0.9 * 10, 1]))


def test_awac_ignores_the_empty_action_of_a_last_step(make_learner, make_batch):
    learner = make_learner(gated=True)
    batch = make_batch(learner)
    before = losses(learner.model, batch).losses["awac"]
    batch["action"][2, 0] = 50
    assert losses(learner.model, batch).losses["awac"] == before
    batch["action"][2, 2] = 50
    assert losses(learner.model, batch).losses["awac"] > before + 1


def test_an_update_moves_the_slow_critic_and_the_return_scale_a_little(make_learner, make_batch):
    learner = make_learner()
    model, batch = learner.model, {name: column.numpy() for name, column in make_batch(learner).items()}
    slow, twin = model.slow_critic.output.weight.clone(), make_learner()
    twin.model.percentiles += torch.tensor([-100.0, 100.0])
    learner.update(batch)
    twin.update(batch)
    assert_close(model.slow_critic.output.weight, 0.98 * slow + 0.02 * model.critic.output.weight)
    assert 0 < model.percentiles[0] < model.percentiles[1]
    assert_close(twin.model.percentiles - model.percentiles, torch.tensor([-99.0, 99.0]))


def test_a_loss_that_is_not_finite_stops_the_update_and_changes_nothing(make_learner, make_batch):
    learner = make_learner()
    batch = {name: column.numpy() for name, column in make_batch(learner).items()}
    batch["reward"][3, 2] = np.nan
    before = copy.deepcopy(learner.model.state_dict())
    with pytest.raises(FloatingPointError, match=r"update 1: the loss is not finite \(reward"):
        learner.update(batch)
    assert_close(learner.model.state_dict(), before, rtol=0, atol=0)


def test_the_cpu_preset_updates_on_one_thread_and_gives_the_others_back(make_learner, make_batch):
    learner, seen = make_learner(), set()
    learner.model.actor.register_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
    batch = {name: column.numpy() for name, column in make_batch(learner).items()}
    torch.set_num_threads(2)
    learner.update(batch)
    assert (seen, torch.get_num_threads()) == ({1}, 2)
