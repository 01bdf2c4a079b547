"""What reaches the bonus and the advantages."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from toys import Counter

from agents import PILOT, PPO, Bonus

RAW = {"normalize_obs": False, "normalize_reward": False, "seed": 0, "n_steps": 32, "learning_rate": 0.0}
both_paths = pytest.mark.parametrize("compiled", [True, False])


class Scripted(Bonus):
    def __init__(self, observations, actions, script):
        super().__init__(observations, actions)
        self.script, self.rollouts = script, []

    def forward(self, rollout):
        self.rollouts.append(rollout)
        return self.script(rollout)


def trained(env, script, steps=64, **settings):
    model = PPO("MlpPolicy", env, bonus=Scripted, bonus_kwargs={"script": script}, **RAW | settings)
    return model.learn(steps)


def counters(length=1000, ending="truncated"):
    return [lambda: Counter(length, ending)] * 2


def nothing(rollout):
    return torch.zeros(rollout.terminated.shape)


@both_paths
def test_a_bonus_reaches_earlier_advantages_scaled_by_gamma_lambda(compiled):
    def spikes(rollout):  # Their mean is 0, so centring leaves them alone, and their std is √(2/64).
        bonuses = nothing(rollout)
        bonuses[20, 0], bonuses[5, 1] = 1, -1
        return bonuses

    settings = {"compiled": compiled, "gamma": 0.9, "gae_lambda": 0.8, "batch_size": 64, "bonus_weight": 0.5}
    paid, unpaid = (
        trained(DummyVecEnv(counters()), script, **settings).rollout_buffer for script in (spikes, nothing)
    )
    gain = paid.advantages - unpaid.advantages
    gain = gain.reshape(2, 32)[0] if paid.generator_ready else gain[:, 0]  # SB3's update flattens env by env.
    expected = [0.5 / (2 / 64) ** 0.5 * 0.72 ** (20 - step) if step <= 20 else 0 for step in range(32)]
    np.testing.assert_allclose(gain, expected, atol=1e-5)


ENV_FORMS = [
    DummyVecEnv,
    *(lambda fns, mode=mode: SyncVectorEnv(fns, autoreset_mode=mode) for mode in AutoresetMode),
]


@pytest.mark.parametrize("ending", ["terminated", "truncated", "both"])
@pytest.mark.parametrize("vectorize", ENV_FORMS)
def test_a_bonus_sees_true_transitions_and_executed_actions(vectorize, ending):
    model = trained(vectorize(counters(5, ending)), nothing, steps=192, bonus_final_weight=0.05)
    obs, actions, next_obs, terminated, truncated = map(torch.cat, zip(*model.bonus.rollouts, strict=True))
    assert obs[:, 0, 0].tolist() == [step % 5 for step in range(96)]
    assert torch.equal(next_obs, obs + 1)
    assert torch.equal(truncated if ending == "truncated" else terminated, next_obs[..., 0] == 5)
    assert not (terminated if ending == "truncated" else truncated).any()
    np.testing.assert_allclose(actions[-32:], 2 * np.clip(model.rollout_buffer.actions, -0.5, 0.5))


@both_paths
@pytest.mark.parametrize(
    ("ending", "bootstraps"), [("terminated", False), ("truncated", True), ("both", False)]
)
def test_time_limits_bootstrap_and_terminations_do_not(compiled, ending, bootstraps):
    model = PPO("MlpPolicy", SyncVectorEnv(counters(4, ending)), compiled=compiled, **RAW).learn(64)
    final_value = model.policy.predict_values(torch.tensor([[4.0]])).item()
    assert abs(final_value) > 0.05
    buffer = model.rollout_buffer
    last_steps = buffer.returns.ravel()[buffer.observations.ravel() == 3]
    np.testing.assert_allclose(last_steps, np.full(16, 1 + 0.99 * final_value * bootstraps), atol=1e-5)


def test_the_weight_fades_to_zero_at_half_the_budget_and_the_bonus_then_rests():
    weights = []
    model = PPO("MlpPolicy", DummyVecEnv(counters()), bonus=Scripted, bonus_kwargs={"script": nothing}, **RAW)
    score = model.score_bonus
    model.score_bonus = lambda *arguments: (weights.append(model.current_bonus_weight()), score(*arguments))[
        1
    ]
    model.learn(512)
    assert len(weights) == 4  # These are read at each rollout's end, so one rollout after they applied.
    np.testing.assert_allclose(weights, [0.0375, 0.025, 0.0125, 0])


def test_a_bonus_cannot_corrupt_the_policys_observations():
    model = trained(DummyVecEnv(counters()), lambda rollout: rollout.obs.zero_()[..., 0])
    assert model.rollout_buffer.observations[:, 0, 0].tolist() == list(range(32))


@both_paths
def test_with_no_weight_a_bonus_agent_is_plain_ppo(compiled):
    settings = {"seed": 1, "n_steps": 64, "compiled": compiled, "n_epochs": 2}
    plain = PPO("MlpPolicy", gym.make("Noisy-Pendulum-v1"), **settings).learn(128)
    tiny = PILOT("MlpPolicy", gym.make("Noisy-Pendulum-v1"), bonus_weight=1e-30, **settings).learn(128)
    assert np.array_equal(plain.policy.parameters_to_vector(), tiny.policy.parameters_to_vector())


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("what", ["observation", "reward", "bonus"])
def test_a_non_finite_number_raises_before_it_reaches_the_weights(what, value, normalize):
    env = Counter(1000, "truncated")
    if what == "observation":
        env = gym.wrappers.TransformObservation(env, lambda obs: np.where(obs == 9, value, obs), None)
    elif what == "reward":
        env = gym.wrappers.TransformReward(env, lambda reward: value)
    script = {"script": lambda rollout: nothing(rollout) + (value if what == "bonus" else 0)}
    model = PPO("MlpPolicy", env, n_steps=64, bonus=Scripted, bonus_kwargs=script, normalize_obs=normalize)
    with pytest.raises(FloatingPointError, match=f"{what}.* is not finite"):
        model.learn(64)
    assert (
        np.isfinite(model.policy.parameters_to_vector()).all()
        and np.isfinite(model.predict(np.ones(1))[0]).all()
    )


def test_a_bonus_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"shape \(32, 2\), not shape \(32, 2, 1\)"):
        trained(DummyVecEnv(counters()), lambda rollout: rollout.obs)


def test_a_vector_env_that_cannot_reset_one_env_is_refused():
    with pytest.raises(ValueError, match="vectorization_mode='sync'"):
        PPO("MlpPolicy", gym.make_vec("CartPole-v1", 2))


def test_every_form_of_env_trains_alike():
    forms = [
        make_vec_env("Noisy-CartPole-v1", 4),
        gym.make_vec("Noisy-CartPole-v1", 4, "sync"),
        *(gym.make_vec("Noisy-CartPole-v1", 4, autoreset_mode=mode) for mode in AutoresetMode),
    ]
    models = [PILOT("MlpPolicy", env, seed=3, n_steps=64).learn(1024) for env in forms]
    for model in models[1:]:
        assert np.array_equal(model.policy.parameters_to_vector(), models[0].policy.parameters_to_vector())
        episodes = [[(one["r"], one["l"]) for one in each.ep_info_buffer] for each in (model, models[0])]
        assert episodes[0] == episodes[1]


def test_sb3s_callbacks_and_helpers_work_and_leave_training_alone(tmp_path, monkeypatch, capsys):
    class Watcher(BaseCallback):
        def _on_step(self):
            assert self.locals["new_obs"].shape == (2, 8) and self.locals["values"].shape == (2, 1)
            assert self.locals["infos"][0]["noise_on"] is True
            return self.num_timesteps < 400

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    eval_env = Monitor(gym.make("Noisy-Pendulum-v1", max_episode_steps=10))
    callbacks = [
        Watcher(),
        EvalCallback(
            eval_env,
            n_eval_episodes=1,
            eval_freq=50,
            deterministic=False,
            best_model_save_path=tmp_path / "saved",
        ),
        CheckpointCallback(100, tmp_path / "saved"),
    ]
    watched, alone = (
        PILOT("MlpPolicy", gym.make_vec("Noisy-Pendulum-v1", 2), seed=0, n_steps=64, verbose=1)
        for _ in range(2)
    )
    watched.learn(10_000, callbacks)
    alone.learn(10_000, lambda *_: alone.num_timesteps < 400)
    assert watched.num_timesteps == 400
    assert np.array_equal(watched.policy.parameters_to_vector(), alone.policy.parameters_to_vector())
    assert "approx_kl" in capsys.readouterr().out
    assert evaluate_policy(PILOT.load(tmp_path / "saved" / "best_model"), eval_env, 1)[0] < 0
    assert not list(tmp_path.glob("SB3-*"))


def test_vecnormalize_switches_our_normalisation_off():
    model = PPO("MlpPolicy", VecNormalize(make_vec_env("Noisy-Pendulum-v1", 2)))
    assert not model.normalize_obs and not model.normalize_reward and model.n_steps == 1024


def test_the_frozen_policy_ignores_the_rollout_in_progress():
    model = PPO("MlpPolicy", gym.make("Noisy-Pendulum-v1"), n_steps=64, seed=0).learn(128)
    obs = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)
    before = model.frozen_policy(True, 0)(obs)
    model.learn(64, lambda *_: model.num_timesteps < 180, reset_num_timesteps=False)
    assert np.array_equal(model.frozen_policy(True, 0)(obs), before)
    np.testing.assert_allclose(model.predict(obs, deterministic=True)[0], before, atol=1e-6)
