"""The noise's distribution, and when it shows."""

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, play, random_actions
from gymnasium import spaces
from scipy import stats

from distractor_envs import AddNoise
from distractor_envs.catalogue import TASKS

STEPS = 20_000


@pytest.mark.parametrize(("kind", "autocorrelation"), [("gaussian", 0), ("uniform", 0), ("drift", 0.9)])
def test_moments_and_independence(kind, autocorrelation):
    envs = gym.make_vec("Noisy-Pendulum-v1", 3, noise_kind=kind, noise_scale=2.5, noise_dims=4)
    envs.reset(seed=0)
    actions = np.random.default_rng(0).uniform(-2, 2, (STEPS, 3, 1))
    obs = np.array([envs.step(action)[0] for action in actions], np.float64)
    noise = obs[:, :, 3:].reshape(STEPS, -1)
    # Four and a half standard errors, which correlation over time widens.
    margin = 4.5 * np.sqrt((1 + autocorrelation) / (1 - autocorrelation) / STEPS)
    assert np.abs(noise.mean(axis=0) / 2.5).max() < margin
    assert np.abs(noise.std(axis=0) / 2.5 - 1).max() < margin
    for lag in (1, 5):
        lagged = [np.corrcoef(column[lag:], column[:-lag])[0, 1] for column in noise.T]
        assert np.abs(np.array(lagged) - autocorrelation**lag).max() < margin
    everything = np.hstack([noise, obs[:, :, :3].reshape(STEPS, -1), actions[:, :, 0]])
    assert np.abs(np.corrcoef(everything.T)[:12] - np.eye(12, 24)).max() < margin
    shape = stats.uniform(-(3**0.5), 2 * 3**0.5) if kind == "uniform" else stats.norm
    assert stats.kstest(noise[::100].ravel() / 2.5, shape.cdf).pvalue > 0.001


def test_drift_has_its_full_spread_from_the_first_observation():
    obs, _ = gym.make("Noisy-Pendulum-v1", noise_kind="drift", noise_dims=5000).reset(seed=0)
    assert obs[3:].std() == pytest.approx(1, abs=0.04)


def test_first_observations_are_independent_of_the_start_state_over_seeds():
    env = gym.make("Noisy-CartPole-v1", noise_kind="uniform", noise_dims=4)
    starts = np.array([env.reset(seed=seed)[0] for seed in range(2000)])
    assert np.abs(np.corrcoef(starts.T)[:4, 4:]).max() < 0.1


def test_the_first_values_of_this_revision():
    """If this changes, so must NOISE_REVISION."""
    obs, _ = gym.make("Noisy-Pendulum-v1", noise_dims=2).reset(seed=0)
    mixed, _ = gym.make("Noisy-Pendulum-v1", noise_dims=2, noise_mix=True).reset(seed=0)
    np.testing.assert_allclose([*obs[3:], *mixed[:2]], [1.398586, 0.971411, -0.198963, 1.693107], rtol=1e-5)


def test_the_remote_is_the_lowest_quarter_of_the_first_component():
    env = gym.make("NoisyTV-Pendulum-v1")
    obs, info = env.reset(seed=0)
    assert not info["noise_on"] and not obs[3:].any()
    for torque, on in [(-2, True), (-1.01, True), (-0.99, False), (2, False), (-5, True)]:
        obs, *_, info = env.step(np.array([torque], np.float32))
        assert info["noise_on"] == on == obs[3:].all() == obs[3:].any()


@pytest.mark.parametrize(("options", "chosen"), [({}, 0), ({"noise_action": 2}, 2)])
def test_the_remote_is_one_discrete_action(options, chosen):
    env = gym.make("NoisyTV-MountainCar-v0", **options)
    env.reset(seed=0)
    assert [env.step(action)[4]["noise_on"] for action in range(3)] == [
        action == chosen for action in range(3)
    ]


@pytest.mark.parametrize("task", ["Pendulum-v1", "CartPole-v1", "LunarLander-v3", "cartpole-swingup-v0"])
def test_the_default_region_holds_starts_and_about_a_quarter_of_random_play(task):
    env = gym.make(f"Noisy-{task}", noise_trigger="region")
    coordinate, low, high = TASKS[task].constants["region"]
    steps = play(env, random_actions(env.action_space, 6000, seed=1), seed=1)
    shown = [info["noise_on"] for *_, info in steps]
    assert (
        shown == [low <= obs[coordinate] <= high for obs, *_ in steps] == [obs[-1] != 0 for obs, *_ in steps]
    )
    assert 0.12 < np.mean(shown) < 0.42
    assert np.mean([env.reset()[1]["noise_on"] for _ in range(40)]) > 0.4


def test_mixing_is_one_rotation_for_every_seed_and_hides_the_task():
    constants = TASKS["Pendulum-v1"].constants
    rotations = []
    for seed in (0, 1):
        plain, mixed = (
            np.array([step[0] for step in play(env, random_actions(env.action_space, 100), seed)])
            for env in (gym.make("Noisy-Pendulum-v1", noise_mix=mix) for mix in (False, True))
        )
        plain[:, :3] = (plain[:, :3] - constants["mean"]) / constants["std"]
        rotations.append(np.linalg.lstsq(plain, mixed)[0])
    np.testing.assert_allclose(rotations[0], rotations[1], atol=1e-4)
    np.testing.assert_allclose(rotations[0] @ rotations[0].T, np.eye(8), atol=1e-4)
    assert (np.square(rotations[0][3:]).sum(axis=0) > 0.1).all()


def test_the_panel_is_static_while_on_and_black_while_off():
    env = gym.make("NoisyTV-Crafter-v1", noise_pixels=16, noise_dims=0)
    assert env.observation_space == spaces.Box(0, 255, (64, 80, 3), np.uint8)
    off, first, second, off_again = (step[0][:, 64:] for step in play(env, [0, 0, 1]))
    assert not off.any() and not off_again.any()
    assert first.mean() == pytest.approx(127.5, abs=5) and first.std() == pytest.approx(73.9, abs=3)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.08


def test_the_region_of_an_image_task_follows_its_state():
    env = gym.make("Noisy-Crafter-v1", noise_trigger="region")
    steps = play(env, [1, 1, 1, 2, 2, 2], seed=0)
    assert [info["noise_on"] for *_, info in steps] == [True, True, False, False, False, True, True]


class Sampler(gym.Env):
    def __init__(self, observation_space, action_space=None):
        self.observation_space, self.action_space = observation_space, action_space or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {"mine": 1}


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(-1, 1, ()),
        spaces.Box(-1, 1, (2, 3), np.float64),
        spaces.Box(0, 255, (7,), np.uint8),
        spaces.Box(0, 1, (4, 4, 3)),
        spaces.Discrete(4, start=-1),
        spaces.MultiDiscrete([2, 3]),
        spaces.MultiBinary(3),
        spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
        spaces.Dict(b=spaces.Box(0, 1, ()), a=spaces.Dict(c=spaces.Discrete(3))),
    ],
    ids=repr,
)
def test_any_fixed_size_space_becomes_a_flat_vector(space):
    env = AddNoise(Sampler(space), noise_dims=2)
    for plain, (obs, *_, info) in zip(play(Sampler(space), [0] * 3), play(env, [0] * 3), strict=True):
        assert obs in env.observation_space and obs[-2:].all()
        assert_same(obs[:-2], spaces.flatten(space, plain[0]).astype(np.float32))
        assert info == {**plain[4], "noise_on": True}


def test_a_dict_with_an_image_keeps_its_parts():
    space = spaces.Dict(view=spaces.Box(0, 255, (3, 8, 10), np.uint8), speed=spaces.Box(0, 1, (2,)))
    env = AddNoise(Sampler(space), noise_pixels=2)
    obs, _ = env.reset(seed=0)
    assert obs in env.observation_space
    assert {key: part.shape for key, part in obs.items()} == {
        "view": (3, 8, 12),
        "speed": (2,),
        "noise": (5,),
    }


def test_the_wrapper_rebuilds_from_its_spec_and_stacks():
    env = AddNoise(gym.make("Noisy-CartPole-v1"), noise_dims=5)
    obs, _ = env.reset(seed=0)
    assert_same(gym.make(env.spec).reset(seed=0)[0], obs)
    assert not np.isin(obs[4:9], obs[9:]).any()
