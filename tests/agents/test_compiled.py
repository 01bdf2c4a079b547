"""The kernels against Stable-Baselines3's own code."""

import copy
import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import torch
from gymnasium import spaces
from scipy import stats
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize
from toys import Spaces

from agents import PPO
from agents.ppo import algorithm
from agents.ppo.kernels.mlp import tanh
from agents.ppo.trace import stack
from agents.sb3 import suitable_policy

pytestmark = pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")

ACTION_SPACES = [spaces.Box(-1, 1, (1,)), spaces.Box(-2, 1, (2, 3)), spaces.Discrete(2), spaces.Discrete(17)]
OPTIONS = [
    {},
    {"ent_coef": 0.05, "vf_coef": 0.9, "clip_range_vf": 0.05, "clip_range": 0.05, "max_grad_norm": 100.0},
    {"batch_size": 85, "normalize_advantage": False, "learning_rate": lambda remaining: 1e-3},
    {
        "batch_size": 256,
        "policy_kwargs": {"net_arch": {"pi": [33, 5, 70], "vf": []}, "activation_fn": torch.nn.ReLU},
    },
    {"batch_size": 20, "target_kl": 1e-4, "learning_rate": 5e-3, "policy_kwargs": {"net_arch": [7]}},
]


def collect(model):
    _, callback = model._setup_learn(10**6, reset_num_timesteps=False)
    assert model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)
    return model.rollout_buffer


def pair(action_space, options, observation_space=None):
    observation_space = observation_space or spaces.Box(-2, 2, (11,))
    policy = suitable_policy(PPO, observation_space)
    settings = {"n_steps": 64, "n_epochs": 3, "seed": 0, "device": "cpu", **options}
    ours, theirs = (
        kind(policy, make_vec_env(lambda: Spaces(observation_space, action_space), 4), **settings)
        for kind in (PPO, stable_baselines3.PPO)
    )
    theirs.set_logger(Logger(None, []))
    assert ours.uses_compiled_path
    return ours, theirs


def assert_updates_match(ours, theirs, monkeypatch):
    for _ in range(2):  # The second starts from Adam's moments.
        theirs.rollout_buffer = copy.deepcopy(collect(ours))
        generator = ours._generator(algorithm._SHUFFLING)

        def same_order(size, generator=generator):
            step, env = np.divmod(generator.permutation(size), ours.n_envs)
            return env * ours.n_steps + step  # SB3 flattens env by env.

        monkeypatch.setattr(np.random, "permutation", same_order)
        before = ours.policy.parameters_to_vector()
        ours.train()
        theirs.train()
        after = theirs.policy.parameters_to_vector()
        assert np.abs(after - before).max() > 5e-4
        # Where a gradient is near zero, Adam magnifies its rounding by learning_rate / eps.
        np.testing.assert_allclose(ours.policy.parameters_to_vector(), after, atol=5e-6)
        states = (model.policy.optimizer.state_dict()["state"] for model in (ours, theirs))
        torch.testing.assert_close(*states, rtol=1e-3, atol=2e-6)
        assert ours.logger.name_to_value == pytest.approx(theirs.logger.name_to_value, rel=1e-3, abs=2e-6)


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: ",".join(options))
@pytest.mark.parametrize("action_space", ACTION_SPACES, ids=repr)
def test_the_update_equals_sb3s_on_the_same_rollout(action_space, options, monkeypatch):
    ours, theirs = pair(action_space, options)
    assert_updates_match(ours, theirs, monkeypatch)
    if "target_kl" in options:
        assert ours._n_updates < 6


@pytest.mark.parametrize("seed", range(12))
def test_the_update_equals_sb3s_for_random_shapes(seed, monkeypatch):
    sizes = np.random.default_rng(seed).integers(1, 90, 7).tolist()
    action_space = spaces.Discrete(sizes[0] + 1) if seed % 2 else spaces.Box(-1, 1, (sizes[0] % 9 + 1,))
    options = {
        "batch_size": sizes[1] + 30,
        "policy_kwargs": {"net_arch": {"pi": sizes[2:4], "vf": sizes[4:6]}},
    }
    assert_updates_match(*pair(action_space, options, spaces.Box(-2, 2, sizes[6:])), monkeypatch)


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


IMAGE_SPACES = [
    image(64, 64, 3),
    image(1, 47, 85),
    spaces.Dict(image=image(36, 44, 3), noise=spaces.Box(-2, 2, (5,))),
    spaces.Dict(angle=spaces.Box(-2, 2, (2, 3)), camera=image(4, 52, 38), noise=spaces.Box(-2, 2, (1,))),
]


@pytest.mark.parametrize(("space", "batch_size"), list(zip(IMAGE_SPACES, [64, 37, 70, 5], strict=True)))
def test_the_cnns_update_equals_sb3s_for_random_shapes(space, batch_size, monkeypatch):
    options = {"n_steps": 19, "n_epochs": 1, "batch_size": batch_size, "learning_rate": 4e-4}
    assert_updates_match(*pair(ACTION_SPACES[batch_size % 4], options, space), monkeypatch)


@pytest.mark.parametrize("space", IMAGE_SPACES)
def test_a_cnn_acts_as_sb3s_predict_on_raw_observations(space):
    ours, _ = pair(spaces.Box(-9, 9, (3,)), {"n_steps": 8, "n_epochs": 1}, space)
    space.seed(0)
    for count in (1, 70):
        obs = stack([space.sample() for _ in range(count)])
        expected = ours.learn(32).predict(obs, deterministic=True)[0]
        np.testing.assert_allclose(ours.frozen_policy(True, 0)(obs), expected, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize(
    ("space", "policy_kwargs"),
    [
        (image(36, 36, 3), {"share_features_extractor": False}),
        (image(36, 36, 3), {"normalize_images": False}),
        (spaces.Dict(left=image(36, 36, 3), right=image(36, 36, 3)), {}),
        (spaces.Dict(image=image(36, 36, 3), mode=spaces.Discrete(3)), {}),
    ],
)
def test_other_cnns_run_on_sb3s_code(space, policy_kwargs):
    env = Spaces(space, spaces.Discrete(2))
    model = PPO(suitable_policy(PPO, space), env, device="cpu", policy_kwargs=policy_kwargs)
    assert not model.uses_compiled_path


def test_the_kernels_for_processors_without_avx512(tmp_path):
    environment = {
        **os.environ,
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "random_shapes",
    ]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "16 passed" in done.stdout, done.stdout


@pytest.mark.parametrize("action_space", ACTION_SPACES, ids=repr)
def test_the_rollouts_values_log_probabilities_and_advantages_equal_sb3s(action_space):
    ours, _ = pair(action_space, {"learning_rate": 0.01})
    buffer = collect(ours.learn(256))
    actions = torch.tensor(buffer.actions).flatten(0, 1)
    with torch.no_grad():
        values, log_probs, _ = ours.policy.evaluate_actions(
            torch.tensor(buffer.observations).flatten(0, 1),
            actions[:, 0] if action_space.shape == () else actions,
        )
        last_values = ours.policy.predict_values(torch.tensor(ours._last_obs))
    np.testing.assert_allclose(buffer.values.ravel(), values.ravel(), atol=1e-5)
    np.testing.assert_allclose(buffer.log_probs.ravel(), log_probs, atol=1e-5)
    expected = copy.deepcopy(buffer)
    expected.compute_returns_and_advantage(last_values, ours._last_episode_starts)
    np.testing.assert_allclose(
        [buffer.advantages, buffer.returns], [expected.advantages, expected.returns], atol=1e-5
    )


def test_samples_follow_the_policys_distribution():
    obs = np.zeros((20_000, 11), np.float32)
    gaussian, _ = pair(spaces.Box(-99, 99, (2,)), {"policy_kwargs": {"log_std_init": -1.0}})
    gaussian.policy.action_net.bias.data = torch.tensor([0.5, -2.0])
    draws = (gaussian.frozen_policy(False, seed=0)(obs) - [0.5, -2]) / np.exp(-1)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.001 and abs(np.corrcoef(draws.T)[0, 1]) < 0.03

    categorical, _ = pair(spaces.Discrete(3), {})
    categorical.policy.action_net.bias.data = torch.tensor([0.1, 0.6, 0.3]).log()
    counts = np.bincount(categorical.frozen_policy(False, seed=0)(obs))
    assert stats.chisquare(counts, [2000, 12_000, 6000]).pvalue > 0.001


def test_tanh_is_right_to_float32_rounding_and_keeps_nan():
    points = np.concatenate([np.linspace(-12, 12, 5001), np.geomspace(1e-20, 1e20, 200), [np.inf, np.nan]])
    points = points.astype(np.float32)
    np.testing.assert_allclose([tanh(x) for x in points], np.tanh(points.astype(float)), rtol=5e-7)


@pytest.mark.parametrize("options", [{}, {"use_sde": True, "sde_sample_freq": 4}])
@pytest.mark.parametrize("normalize", [False, True])
def test_our_collector_on_sb3s_code_trains_as_sb3_with_vecnormalize(options, normalize):
    settings = {"n_steps": 256, "n_epochs": 1, "seed": 0, **options}
    envs = make_vec_env("Noisy-Pendulum-v1", 2)
    theirs = stable_baselines3.PPO("MlpPolicy", VecNormalize(envs) if normalize else envs, **settings)
    theirs.set_logger(Logger(None, []))
    theirs.learn(1024)
    settings |= {"compiled": False, "normalize_obs": normalize, "normalize_reward": normalize}
    ours = PPO("MlpPolicy", gym.make_vec("Noisy-Pendulum-v1", 2), **settings).learn(1024)
    np.testing.assert_allclose(
        ours.policy.parameters_to_vector(), theirs.policy.parameters_to_vector(), atol=2e-5
    )
    assert [one["r"] for one in ours.ep_info_buffer] == pytest.approx(
        [one["r"] for one in theirs.ep_info_buffer], rel=1e-3
    )


class OwnPolicy(ActorCriticPolicy):
    pass


class OwnBuffer(RolloutBuffer):
    pass


@pytest.mark.parametrize(
    "options",
    [
        {"policy": OwnPolicy},
        {"rollout_buffer_class": OwnBuffer},
        {"use_sde": True},
        {"compiled": False},
        {"policy_kwargs": {"activation_fn": torch.nn.ELU}},
        {"policy_kwargs": {"optimizer_class": torch.optim.AdamW}},
        {"policy_kwargs": {"optimizer_kwargs": {"weight_decay": 0.1}}},
        {"policy_kwargs": {"optimizer_kwargs": {"amsgrad": True}}},
    ],
    ids=str,
)
def test_other_options_run_on_sb3s_code(options, monkeypatch):
    calls, train = [], stable_baselines3.PPO.train
    monkeypatch.setattr(stable_baselines3.PPO, "train", lambda model: calls.append(train(model)))
    model = PPO(**{"policy": "MlpPolicy", **options}, env="Noisy-Pendulum-v1", n_steps=64, n_epochs=1).learn(
        64
    )
    assert not model.uses_compiled_path and len(calls) == 1


def test_edits_to_the_policy_between_updates_are_honoured():
    model = PPO("MlpPolicy", gym.make("Noisy-Pendulum-v1"), n_steps=64, learning_rate=0.0).learn(64)
    model.policy.load_from_vector(np.zeros_like(model.policy.parameters_to_vector()))
    assert not collect(model).values.any()

    model = PPO("MlpPolicy", gym.make("Noisy-Pendulum-v1"), n_steps=64).learn(64)
    frozen = model.policy.log_std.requires_grad_(False).clone()
    model.learn(64)
    assert (
        model.policy.log_std == frozen
        and model.policy.optimizer.state[model.policy.value_net.bias]["step"] == 20
    )


def test_a_machine_with_a_gpu_still_takes_the_compiled_path(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    PPO("MlpPolicy", "Noisy-Pendulum-v1").save(tmp_path / "agent")
    assert PPO.load(tmp_path / "agent").uses_compiled_path
