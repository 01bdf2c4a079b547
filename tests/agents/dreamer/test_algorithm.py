"""The Stable-Baselines3 interface."""

import itertools
import json
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from torch.testing import assert_close

from agents import PPO, Dreamer, GatedDreamer


class Recall(gym.Env):
    """Shows a sign, hides it, and then pays for an action of that sign. It needs memory.

    The hidden step pays the sign itself, so that a model has cause to remember before its actor gains by it.
    """

    observation_space = spaces.Box(-5, 5, (16,))

    def __init__(self, discrete):
        self.action_space = spaces.Discrete(2, start=3) if discrete else spaces.Box(3, 4, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.time = self.np_random.choice([-1, 1]), 0
        return np.float32([5 * self.sign] * 16), {}

    def step(self, action):
        self.time += 1
        factor = 1.0 if self.time == 1 else 2.0 * np.asarray(action).item() - 7
        return np.zeros(16, np.float32), self.sign * factor, self.time == 2, False, {}


class Anything(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        return self.observation_space.sample(), 1.0, False, self.time == 9, {}


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("algorithm", "discrete", "settings"),
    [(Dreamer, False, {}), (Dreamer, True, {}), (GatedDreamer, False, {"gate": "awac"})],
    ids=["continuous", "discrete", "awac alone"],
)
def test_learns_a_task_that_needs_memory(algorithm, discrete, settings):
    env = make_vec_env(lambda: Recall(discrete), 8)
    sizes = {"h_size": 128, "units": 64, "batch_size": 32, "batch_length": 3, "imagination_steps": 2}
    # At this learning rate, less entropy lets some actors settle on one action before the model remembers.
    rates = {"train_ratio": 12, "learning_rate": 3e-3, "warmup_updates": 100, "entropy_weight": 0.15}
    model = algorithm("MlpPolicy", env, seed=0, preset="cpu", **sizes, **rates, **settings)

    def answers_after_more_training():
        model.learn(1200, reset_num_timesteps=False)
        _, state = model.predict(np.float32([[-5] * 16, [5] * 16]), deterministic=True)
        return model.predict(np.zeros((2, 16)), state, deterministic=True)[0].ravel()

    right = (answers_after_more_training() == pytest.approx([3, 4], abs=0.2) for _ in range(12))
    assert any(all(pair) for pair in itertools.pairwise(right))  # Twice running, and so not by chance.


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (image(20, 37, 3), spaces.Discrete(3, start=-1)),
        (image(1, 16, 16), spaces.Box(-1, 3, (2, 2), np.float64)),
        (spaces.Discrete(4), spaces.Box(-1e10, 1e10, (1,))),
        (
            spaces.Dict(
                a=image(16, 16, 3),
                b=image(16, 16, 1),
                c=spaces.Box(0, 1, (2, 3)),
                d=spaces.MultiDiscrete([2, 3]),
            ),
            spaces.Discrete(2),
        ),
    ],
    ids=["odd image", "channels first", "discrete", "mixed"],
)
def test_trains_saves_and_loads_on_any_space(tiny, tmp_path, observations, actions):
    model = GatedDreamer("MultiInputPolicy", Anything(observations, actions), seed=0, **tiny).learn(45)
    assert model.trainer.learner.optimiser.updates > 0
    model.save(tmp_path / "agent")
    loaded, obs = GatedDreamer.load(tmp_path / "agent"), observations.sample()
    assert_close(loaded.get_parameters(), model.get_parameters(), rtol=0, atol=0)
    action, state = loaded.predict(obs)
    assert actions.contains(action)
    assert_close((action, state), model.predict(obs), rtol=0, atol=0)


def test_predict_carries_and_forgets_state_for_each_env(tiny):
    model, obs = Dreamer("MlpPolicy", "Pendulum-v1", seed=0, **tiny), np.ones((2, 3), np.float32)
    first, state = model.predict(obs, deterministic=True)
    kept = [part.copy() for part in state]
    second, _ = model.predict(obs, state, np.array([True, False]), deterministic=True)
    assert second.shape == (2, 1)
    assert second[0] == first[0] and second[1] != first[1]
    assert_close(list(state), kept)
    with pytest.raises(ValueError, match="state must be what predict"):
        model.predict(obs[0], state)
    with pytest.raises(FloatingPointError, match="observation is not finite"):
        model.predict(obs * np.nan)


def test_the_seed_decides_the_run_and_predict_does_not_disturb_it(tiny):
    class Predicts(BaseCallback):
        def _on_step(self):
            return self.model.predict(self.locals["new_obs"]) is not None

    def weights(seed, callback=None):
        return Dreamer("MlpPolicy", "CartPole-v1", seed=seed, **tiny).learn(60, callback).get_parameters()

    assert_close(weights(1), weights(1, Predicts()), rtol=0, atol=0)
    with pytest.raises(AssertionError):
        assert_close(weights(1), weights(2))


def test_the_gate_is_all_that_parts_the_two_agents(tiny):
    plain = Dreamer("MlpPolicy", "Pendulum-v1", seed=0, **tiny).learn(60).get_parameters()["model"]
    gated = GatedDreamer("MlpPolicy", "Pendulum-v1", seed=0, gate="dreamer", **tiny).learn(60)
    assert_close({name: gated.get_parameters()["model"][name] for name in plain}, plain, rtol=0, atol=0)


def test_sb3_callbacks_and_loggers_work(tiny, tmp_path):
    model = GatedDreamer("MlpPolicy", gym.make_vec("CartPole-v1", 2, "sync"), seed=0, **tiny)
    model.set_logger(configure(str(tmp_path), ["json"]))
    evaluation = EvalCallback(
        make_vec_env("CartPole-v1"), eval_freq=40, n_eval_episodes=1, verbose=0, warn=False
    )
    with pytest.warns(UserWarning, match="not of the same type"):
        model.learn(1e2, [evaluation, CheckpointCallback(50, str(tmp_path))], log_interval=1)
    logged = {
        name for line in (tmp_path / "progress.json").read_text().splitlines() for name in json.loads(line)
    }
    assert {"rollout/ep_rew_mean", "eval/mean_reward", "loss/awac", "gate/p"} <= logged
    loaded = GatedDreamer.load(tmp_path / "rl_model_100_steps", "CartPole-v1", learning_rate=0.5)
    assert loaded.trainer.learner.optimiser.learning_rate == 0.5
    assert loaded.learn(40, reset_num_timesteps=False).num_timesteps == 140
    assert loaded.trainer.learner.optimiser.updates > model.trainer.learner.optimiser.updates


def test_files_hold_no_code_and_wrong_ones_are_refused(tiny, tmp_path):
    Dreamer("MlpPolicy", "CartPole-v1", **tiny).save(tmp_path / "dreamer")
    with zipfile.ZipFile(tmp_path / "dreamer.zip") as archive:
        assert b"$code" not in archive.read("agent.json")
        assert all(name.endswith((".json", ".npy")) for name in archive.namelist())
    PPO("MlpPolicy", "CartPole-v1", device="cpu").save(tmp_path / "ppo")
    for load, message in [
        (lambda: Dreamer.load(tmp_path / "ppo"), "another kind of agent"),
        (lambda: GatedDreamer.load(tmp_path / "dreamer"), "use Dreamer.load"),
        (lambda: Dreamer.load(tmp_path / "dreamer", units=24), "other networks"),
        (lambda: Dreamer.load(tmp_path / "dreamer", "Pendulum-v1"), "spaces do not match"),
        (lambda: Dreamer.load(tmp_path / "dreamer").learn(1), "needs an env"),
    ]:
        with pytest.raises(ValueError, match=message):
            load()
