"""Each bonus against its definition."""

import copy

import numpy as np
import pytest
import torch
from gymnasium import spaces

from agents import Rollout
from agents.bonuses.encoding import ActionEncoding, ObservationEncoding
from agents.bonuses.icm import ICMBonus
from agents.bonuses.l2 import L2Bonus
from agents.bonuses.pilot import PILOTBonus
from agents.bonuses.re3 import RE3Bonus, kth_distance
from agents.bonuses.rnd import RNDBonus

LEARNT, LEARNABLE, UNLEARNABLE = range(3)


def build(kind, size=5, seed=0, **settings):
    torch.manual_seed(seed)
    return kind(
        ObservationEncoding(spaces.Box(-9, 9, (size,))), ActionEncoding(spaces.Box(-1, 1, (2,))), **settings
    )


def rollout(obs, actions, next_obs):
    ends = torch.zeros(obs.shape[:2], dtype=torch.bool)
    return Rollout(obs, actions, next_obs, ends, ends)


def random_rollout(steps=64):
    return rollout(torch.randn(steps, 4, 5), torch.rand(steps, 4, 2), torch.randn(steps, 4, 5))


def rooms(*which):
    """A column for each room. The action moves a point, or its mirror image, or the point jumps at random."""
    room = torch.tensor(which).expand(512, -1)
    position, actions = torch.randn(*room.shape, 2) / 2, torch.rand(*room.shape, 2) * 2 - 1
    outcomes = torch.stack([actions + position, actions - position, torch.randn_like(actions)], dim=2)
    moved = outcomes.take_along_dim(room[..., None, None], dim=2)[:, :, 0]
    door = torch.nn.functional.one_hot(room, 3).float()
    return rollout(torch.cat([door, position], -1), actions, torch.cat([door, moved], -1))


def pay_by_room(kind, seed):
    """The mean bonus of each room in the rollouts after the learnable room opens, [rollouts, rooms]."""
    bonus = build(kind, seed=seed)
    for _ in range(100):
        bonus.score(rooms(LEARNT, UNLEARNABLE))
    return np.array([bonus.score(rooms(LEARNT, LEARNABLE, UNLEARNABLE)).mean(axis=0) for _ in range(30)])


@pytest.mark.parametrize("seed", range(3))
def test_pilot_pays_most_for_the_learnable_while_l2_keeps_paying_for_the_unlearnable(seed):
    pilot, l2 = pay_by_room(PILOTBonus, seed), pay_by_room(L2Bonus, seed)
    early, late = pilot[:15].mean(axis=0), pilot[-10:].mean(axis=0)
    # The learnt room earns some too, since the new room moves the features under it.
    assert early[LEARNABLE] > 2 * max(abs(early[LEARNT]), abs(early[UNLEARNABLE]))
    assert np.abs(late).max() < early[LEARNABLE] / 4
    late = l2[-10:].mean(axis=0)
    assert late[UNLEARNABLE] == pytest.approx(2, rel=0.1)  # The variance of two unit Gaussians.
    assert late[UNLEARNABLE] > 10 * max(late[LEARNT], late[LEARNABLE])


def test_pilot_is_the_signed_fall_in_error_under_the_same_features():
    bonus, data = build(PILOTBonus), random_rollout()
    old_model = copy.deepcopy(bonus.forward_model)
    paid = bonus.score(data)
    features = bonus.encoder(data.obs), data.actions, bonus.encoder(data.next_obs)
    expected = old_model.error(*features) - bonus.forward_model.error(*features)
    np.testing.assert_allclose(paid, expected.detach(), atol=1e-6)
    for _ in range(30):
        paid = bonus.score(random_rollout())
    assert paid.min() < 0 < paid.max()


@pytest.mark.parametrize("kind", [PILOTBonus, ICMBonus])
def test_only_the_inverse_loss_trains_the_features(kind):
    bonus, other, data = build(kind), build(kind), random_rollout()
    for parameter in other.forward_model.parameters():
        parameter.data += 1
    before = copy.deepcopy(bonus.encoder.state_dict())
    for one in (bonus, other):
        torch.manual_seed(0)
        one.score(data)
    torch.testing.assert_close(bonus.encoder.state_dict(), other.encoder.state_dict(), rtol=0, atol=0)
    assert not torch.equal(bonus.encoder[0].weight, before["0.weight"])


def test_icm_and_l2_pay_the_error_from_before_their_update():
    icm, l2, data = build(ICMBonus), build(L2Bonus), random_rollout()
    for bonus, encode in ((icm, icm.encoder), (l2, lambda obs: obs)):
        predicted = bonus.forward_model.network(torch.cat([encode(data.obs), data.actions], -1))
        expected = (predicted - encode(data.next_obs)).square().sum(-1).detach()
        np.testing.assert_allclose(bonus.score(data), expected, rtol=1e-5)


def test_rnd_whitens_by_all_data_so_far_and_clips():
    bonus, first, second = build(RNDBonus), torch.randn(50, 2, 5) * 3 + 7, torch.randn(90, 2, 5)
    second[0, 0, 0] = 300
    bonus.whiten(first)
    everything = torch.cat([first, second]).flatten(0, 1)
    expected = ((second - everything.mean(0)) / everything.std(0, correction=0)).clamp(-5, 5)
    torch.testing.assert_close(bonus.whiten(second), expected)
    assert expected.max() == 5


@pytest.mark.parametrize("kind", [RNDBonus, RE3Bonus])
def test_novel_states_pay_more_and_the_random_network_stays_frozen(kind):
    bonus = build(kind)
    frozen = bonus.target if kind is RNDBonus else bonus.encoder
    before = copy.deepcopy(frozen.state_dict())
    for _ in range(20):
        bonus.score(random_rollout(256))
    data = random_rollout()
    data.next_obs[:, 0] += 4
    paid = bonus.score(data).mean(axis=0)
    assert paid[0] > 2 * paid[1:].max()
    torch.testing.assert_close(frozen.state_dict(), before, rtol=0, atol=0)


def test_kth_distance_by_hand_and_against_sorting():
    points = torch.tensor([[0.0, 0], [3, 4], [6, 8], [0, 1]])
    assert kth_distance(torch.zeros(1, 2), points, 3).tolist() == [5]
    generator = torch.Generator().manual_seed(0)
    for count, k in [(3, 3), (70, 1), (1000, 3), (2048, 5), (999, 40)]:
        queries, points = (torch.randn(size, 6, generator=generator) + 50 for size in (300, count))
        expected = torch.cdist(queries.double(), points.double()).sort().values[:, k - 1]
        torch.testing.assert_close(kth_distance(queries, points, k), expected.float(), rtol=1e-3, atol=1e-4)


def test_re3_is_the_log_distance_to_a_bounded_uniform_sample_of_the_past():
    bonus = build(RE3Bonus, size=1, memory_size=1000)
    bonus.encoder = torch.nn.Linear(1, 32)
    bonus.encoder.weight.data, bonus.encoder.bias.data = torch.eye(32, 1), torch.zeros(32)
    for start in range(0, 10_000, 500):
        states = torch.arange(start, start + 500.0).view(-1, 1, 1)
        remembered = bonus.memory[:start, 0].sort().values
        paid = bonus.score(rollout(states, states, states))
        if start:
            np.testing.assert_allclose(paid[:, 0], (states.ravel() - remembered[-3]).log1p(), atol=0.05)
    assert bonus.memory.shape == (1000, 32)
    counts = torch.histc(bonus.memory[:, 0], bins=5, min=0, max=10_000)
    assert ((counts - 200).abs() < 50).all()


def test_actions_are_scaled_or_one_hot():
    box = ActionEncoding(spaces.Box(np.float32([0, -4]), np.float32([10, 0])))
    assert box.encode(np.float32([[[10, -3]]])).tolist() == [[[1, -0.5]]]
    several = ActionEncoding(spaces.MultiDiscrete([2, 3]))
    encoded = several.encode(np.array([[1, 2]]))
    assert encoded.tolist() == [[0, 1, 0, 0, 1]]
    assert several.loss(torch.zeros(1, 5), encoded).item() == pytest.approx((np.log(2) + np.log(3)) / 2)
