"""The agent contract."""

import contextlib
import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorWrapper
from torch.testing import assert_close

from agents import GatedDreamer
from agents.dreamer.agent import DreamerAgent, GatedDreamerAgent
from agents.dreamer.settings import Settings


class Stop(BaseException):
    pass


class Limited(VectorWrapper):
    """Four CartPoles that stop training after `limit` calls, and call `on_step` within each."""

    def __init__(self, limit, on_step=lambda: None):
        super().__init__(gym.make_vec("CartPole-v1", 4, "sync", {"autoreset_mode": AutoresetMode.SAME_STEP}))
        self.limit, self.on_step, self.actions, self.bonus = limit, on_step, [], 0

    def reset(self, **_):
        return super().reset(seed=0)

    def step(self, actions):
        if len(self.actions) == self.limit:
            raise Stop
        self.on_step()
        self.actions.append(actions)
        obs, rewards, *rest = super().step(actions)
        return obs, rewards + self.bonus, *rest


def build(settings, seed=0, kind=GatedDreamerAgent):
    env = gym.make("CartPole-v1")
    return kind(env.observation_space, env.action_space, seed, **settings)


def train(agent, env):
    with contextlib.suppress(Stop):
        agent.train(env, 4 * env.limit)
    return agent.trainer.learner.model.state_dict(), np.array(env.actions), agent.diagnostics()


@pytest.mark.parametrize(("stop", "capacity"), [(3, 1000), (31, 1000), (37, 80)])
def test_a_resumed_run_equals_an_uninterrupted_one(tiny, tmp_path, stop, capacity):
    tiny["replay_capacity"] = capacity
    agent, env = build(tiny), Limited(50)
    agent.between_steps = lambda: (
        len(env.actions) == stop and agent.save_checkpoint(tmp_path / "checkpoint.zip")
    )
    expected = train(agent, env)

    resumed, restored = build(tiny), Limited(50)
    restored.reset()
    for actions in env.actions[:stop]:
        restored.step(actions)
    resumed.load_checkpoint(tmp_path / "checkpoint.zip")
    assert_close(train(resumed, restored), expected, rtol=0, atol=0)
    with pytest.raises(ValueError, match=r"has train_ratio=4, and this run has 5"):
        build(tiny | {"train_ratio": 5}).load_checkpoint(tmp_path / "checkpoint.zip")


def test_evaluation_does_not_change_training(tiny):
    agent = build(tiny)
    evaluated = train(agent, Limited(25, lambda: agent.policy(False, 1)(np.ones((3, 4), np.float32))))
    assert_close(evaluated, train(build(tiny), Limited(25)), rtol=0, atol=0)


def test_diagnostics_are_means_since_the_last_call(tiny):
    agent = build(tiny)
    means = train(agent, Limited(50))[2]
    assert {"gate/p", "gate/awac_share", "gate/entropy_gap", "gate/divergence"} <= set(means)
    assert means["gate/awac_share"] == pytest.approx(means["gate/p"], abs=0.12)
    assert json.dumps(means, allow_nan=False)
    assert agent.diagnostics() == {}


def test_a_saved_agent_acts_as_the_trained_one(tiny, tmp_path):
    agent, other = build(tiny), build(tiny, seed=5)
    train(agent, Limited(20))
    agent.save(tmp_path / "agent.zip")
    other.load(tmp_path / "agent.zip")
    episodes = np.random.default_rng(0).normal(size=(5, 30, 4))
    ours, theirs, reseeded = (
        np.array(list(map(one.policy(False, seed), episodes)))
        for one, seed in [(agent, 1), (other, 1), (agent, 2)]
    )
    assert (ours == theirs).all() and (ours != reseeded).any()
    assert GatedDreamer.load(tmp_path / "agent.zip").num_timesteps == 80


def test_a_run_that_goes_non_finite_fails_and_its_checkpoint_still_works(tiny, tmp_path):
    agent, env = build(tiny), Limited(200)

    def checkpoint_then_break():
        if len(env.actions) == 20:
            agent.save_checkpoint(tmp_path / "checkpoint.zip")
            env.bonus = np.nan

    agent.between_steps = checkpoint_then_break
    with pytest.raises(FloatingPointError, match=r"stopped at update \d+: the loss is not finite"):
        train(agent, env)
    resumed, sound = build(tiny), Limited(10)
    sound.reset()
    resumed.load_checkpoint(tmp_path / "checkpoint.zip")
    assert all(weight.isfinite().all() for weight in train(resumed, sound)[0].values())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "2m"}, "unknown preset '2m'"),
        ({"train_ration": 1}, "Did you mean 'train_ratio'"),
        ({"h_size": 100}, "multiple of 8"),
        ({"depth": 3}, "depth must be even"),
        ({"learning_rate": float("nan")}, "learning_rate must be a finite number"),
        ({"batch_size": 1.5}, "batch_size must be a whole number"),
        ({"replay_capacity": 10}, "replay_capacity must be a whole number of at least"),
        ({"device": "tpu"}, "device must be"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"gate": "both"}, "unknown gate"),
        ({"p_min": 0.8}, "p_max must be a finite number from 0.8"),
        ({"awac_beta": 0}, "awac_beta"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        build(settings)


def test_unusable_spaces_are_refused():
    with pytest.raises(ValueError, match="Discrete actions or a Box"):
        DreamerAgent(spaces.Box(0, 1), spaces.MultiBinary(2), 0)
    with pytest.raises(ValueError, match="cannot observe"):
        DreamerAgent(spaces.Text(5), spaces.Discrete(2), 0)


def test_the_default_preset_follows_the_device(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert Settings.resolve() == Settings.resolve(preset="cpu", device="cpu")
    assert Settings.resolve(**DreamerAgent.default_settings) == Settings.resolve()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with_gpu = Settings.resolve(precision="float32")
    assert (with_gpu.device, with_gpu.preset, with_gpu.learning_rate) == ("cuda", "200m", 4e-5)
    in_a_study = build({"precision": "float32"}, kind=DreamerAgent).settings
    assert (in_a_study.device, in_a_study.preset) == ("cuda", "cpu")
