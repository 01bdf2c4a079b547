import math

import pytest
import torch
from torch import distributions
from torch.testing import assert_close

from agents.dreamer.actor import Categorical, Gaussian
from agents.dreamer.gate import gate_probability
from agents.dreamer.model import Replayed
from agents.dreamer.settings import GatedSettings

T = torch.tensor


def random_settings(seed):
    draws = torch.rand(7, generator=torch.Generator().manual_seed(seed)).tolist()
    return GatedSettings.resolve(
        p_min=0.3 * draws[0],
        p_max=0.6 + 0.4 * draws[1],
        gate_alpha=1 + 9 * draws[2],
        gate_bias=0.4 * draws[3] - 0.2,
        divergence_tolerance=5 * draws[4],
        divergence_scale=50 + 200 * draws[5],
        divergence_weight=0.1 + draws[6],
    )


def test_algorithm_1_with_the_papers_constants():
    p = gate_probability(T([0.2, 1.0]), T([150.0, 0.0]), GatedSettings())
    assert_close(p, T([1 / (1 + math.exp(-5 * (0.2 - 0.3 * math.tanh(1) - 0.05))), 0.7]))


@pytest.mark.parametrize("seed", range(20))
def test_p_is_bounded_rises_with_the_entropy_gap_and_falls_with_divergence(seed):
    settings = random_settings(seed)
    axes = torch.linspace(-1, 1, 41, dtype=torch.float64), torch.linspace(6, 300, 30, dtype=torch.float64)
    p = gate_probability(*torch.meshgrid(*axes, indexing="ij"), settings)
    assert settings.p_min <= p.min() and p.max() <= settings.p_max
    unclipped = (settings.p_min < p) & (p < settings.p_max)
    assert unclipped.any()
    assert (p.diff(dim=0) >= 0).all() and (p.diff(dim=0)[unclipped[1:]] > 0).all()
    assert (p.diff(dim=1) <= 0).all() and (p.diff(dim=1)[unclipped[:, 1:]] < 0).all()


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize(("alpha", "bias"), [(5, 0.05), (2, -0.3)])
def test_equal_policies_give_sigmoid_of_minus_alpha_bias(make_learner, discrete, alpha, bias):
    model = make_learner(gated=True, discrete=discrete, gate_alpha=alpha, gate_bias=bias).model
    model.awac_actor.load_state_dict(model.actor.state_dict())
    _, logs = model.policy(torch.randn(50, model.world.feature_size), torch.rand(50))
    assert_close(logs["gate/p"], torch.full((50,), 1 / (1 + math.exp(alpha * bias))))
    assert not logs["gate/entropy_gap"].any() and not logs["gate/divergence"].any()


def test_a_more_confident_awac_actor_is_preferred_up_to_p_max(make_learner):
    model = make_learner(gated=True).model
    model.awac_actor.load_state_dict(model.actor.state_dict())
    with torch.no_grad():
        model.awac_actor.spread.bias -= 4
    _, logs = model.policy(torch.randn(1000, model.world.feature_size), torch.arange(1000) / 1000 + 1e-4)
    assert_close(logs["gate/p"], torch.full((1000,), 0.7))
    assert logs["gate/awac_share"].sum() == 700


def choices(learner, steps, envs):
    """Whether AWAC acted, read from the actions themselves: [steps, envs] for envs that are all alike."""
    model, generator = learner.model, torch.Generator().manual_seed(0)
    with torch.no_grad():
        model.actor.choice.bias -= 20
        model.awac_actor.choice.bias += 20
    obs = {"vector": torch.zeros(envs, 5), "image": torch.zeros(envs, 16, 32, 3, dtype=torch.uint8)}
    acted = [model.act(model.initial_state(envs), obs, generator, deterministic=True) for _ in range(steps)]
    used = torch.stack([state.action[:, 0] > 0 for state, _ in acted]).float()
    assert torch.equal(used, torch.stack([logs["gate/awac_share"] for _, logs in acted]))
    return used, acted[0][1]["gate/p"][0].item()


def test_the_draw_is_independent_for_each_env_and_step(make_learner):
    used, p = choices(make_learner(gated=True), steps=500, envs=8)
    assert 0.2 < p < 0.7
    assert used.mean().item() == pytest.approx(p, abs=0.03)
    assert (torch.corrcoef(used.T) - torch.eye(8)).abs().max() < 0.18
    assert torch.corrcoef(torch.stack([used[1:].flatten(), used[:-1].flatten()]))[0, 1].abs() < 0.06


@pytest.mark.parametrize(("gate", "share"), [("dreamer", 0), ("awac", 1), ("coin", 0.2)])
def test_ablations_fix_the_share(make_learner, gate, share):
    used, p = choices(make_learner(gated=True, gate=gate, coin_p=0.2), steps=4, envs=500)
    assert p == pytest.approx(share)
    assert used.mean().item() == pytest.approx(share, abs=0.03 if gate == "coin" else 0)


def test_the_awac_loss_weights_likelihood_by_scaled_advantage(make_learner):
    model = make_learner(gated=True).model
    features, actions = torch.randn(1, 3, model.world.feature_size), torch.randn(1, 3, 2)
    replayed = Replayed(features, actions, T([[7.0, 1.0, 9.0]]), T([[6.0, 5.0, 0.0]]), T([[1.0, 1.0, 0.0]]))
    likelihood = distributions.Normal(*model.awac_actor(features)).log_prob(actions).sum(-1)[0]
    # The advantages are .1, -.4 and masked; β is .1.
    assert_close(
        model.replay_losses(replayed, T(10.0))["awac"], -(math.e * likelihood[0] + likelihood[1]) / 3
    )


def test_distributions_agree_with_torch():
    torch.manual_seed(0)
    gaussians = [Gaussian(torch.randn(7, 3), 0.1 + torch.rand(7, 3)) for _ in range(2)]
    categoricals = [Categorical(torch.randn(7, 4).softmax(-1)) for _ in range(2)]
    for (a, b), reference in [
        (gaussians, lambda d: distributions.Independent(distributions.Normal(*d), 1)),
        (categoricals, lambda d: distributions.OneHotCategorical(*d)),
    ]:
        p, q, action = reference(a), reference(b), a.sample(torch.Generator().manual_seed(0))
        assert_close(a.log_probability(action), p.log_prob(action))
        assert_close(a.entropy(), p.entropy())
        assert_close(
            a.symmetric_kl(b), (distributions.kl_divergence(p, q) + distributions.kl_divergence(q, p)) / 2
        )


def test_discrete_samples_follow_their_probabilities():
    samples = Categorical(T([0.2, 0.5, 0.3]).expand(20_000, 3)).sample(torch.Generator().manual_seed(0))
    assert_close(samples.mean(0), T([0.2, 0.5, 0.3]), rtol=0, atol=0.01)


def test_bounded_entropy_runs_from_zero_to_one():
    stds = T([[0.1, 0.1], [0.1, 1.0], [1.0, 1.0]])
    assert_close(Gaussian(torch.zeros(3, 2), stds).bounded_entropy(), T([0.0, 0.5, 1.0]))
    probabilities = T([[1, 1e-12, 1e-12, 1e-12], [0.5, 0.5, 1e-12, 1e-12], [0.25] * 4])
    assert_close(Categorical(probabilities).bounded_entropy(), T([0.0, 0.5, 1.0]))


def test_opposed_discrete_actors_have_a_finite_divergence(make_learner):
    model = make_learner(gated=True, discrete=True).model
    with torch.no_grad():
        model.actor.choice.bias[0] = model.awac_actor.choice.bias[1] = 1e4
    _, logs = model.policy(torch.zeros(1, model.world.feature_size), torch.zeros(1))
    assert logs["gate/divergence"].item() == pytest.approx(0.99 * math.log(298), rel=1e-4)
