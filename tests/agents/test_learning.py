"""Every agent learns, on every kind of space."""

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from toys import Match, Spaces

from agents import ICM, L2, PILOT, PPO, RE3, RND

AGENTS = [PPO, PILOT, ICM, RE3, RND, L2]
IMAGE, VECTOR = spaces.Box(0, 255, (36, 40, 3), np.uint8), spaces.Box(-1, 1, (3,))


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize(
    "action_space", [*(spaces.Box(-1, 1, (size,)) for size in (1, 2, 6)), spaces.Discrete(4)], ids=repr
)
def test_learns_to_match_a_target(agent, action_space):
    envs = SyncVectorEnv([lambda: Match(action_space)] * 4)
    model = agent("MlpPolicy", envs, seed=0, n_steps=128, gamma=0.1, learning_rate=1e-3)
    judge = Monitor(Match(action_space))
    judge.reset(seed=0)
    assert evaluate_policy(model, judge, 10)[0] < -1.5
    assert evaluate_policy(model.learn(6000), judge, 10)[0] > -0.4
    assert model.uses_compiled_path


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize(
    ("policy", "observation_space", "action_space"),
    [
        ("MlpPolicy", spaces.Discrete(5), spaces.MultiDiscrete([2, 3])),
        ("MlpPolicy", spaces.MultiDiscrete([2, 3]), spaces.Discrete(3)),
        ("MlpPolicy", VECTOR, spaces.MultiBinary(3)),
        ("CnnPolicy", IMAGE, spaces.Box(0, 1, (2, 2))),
        (
            "MultiInputPolicy",
            spaces.Dict(image=IMAGE, noise=VECTOR, room=spaces.Discrete(3)),
            spaces.Discrete(3),
        ),
    ],
    ids=["discrete", "multi-discrete", "binary", "image", "dict"],
)
def test_other_spaces_train_and_reload(agent, policy, observation_space, action_space, tmp_path):
    """The reward is the sum of the action, so the actions should grow."""
    envs = SyncVectorEnv([lambda: Spaces(observation_space, action_space)] * 2)
    model = agent(policy, envs, seed=0, n_steps=32, gamma=0.0, n_epochs=4, learning_rate=1e-3).learn(192)
    assert model.uses_compiled_path == (policy == "CnnPolicy")
    obs, _ = envs.reset(seed=1)
    actions = model.predict(obs, deterministic=True)[0]
    assert actions.sum() > 0
    np.testing.assert_allclose(model.frozen_policy(True, 0)(obs), actions, atol=1e-5)
    model.save(tmp_path / "agent")
    assert np.array_equal(agent.load(tmp_path / "agent").predict(obs, deterministic=True)[0], actions)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_steps": -1}, "n_steps must be"),
        ({"n_epochs": 0}, "n_epochs must be"),
        ({"gamma": 1.5}, "from 0 to 1"),
        ({"learning_rate": "fast"}, "learning_rate must be"),
        ({"bonus_weight": float("nan")}, "bonus_weight must be"),
        ({"bonus_kwargs": {"features": 0}}, "features must be"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        PILOT("MlpPolicy", "Noisy-Pendulum-v1", **settings)
