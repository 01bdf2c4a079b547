"""The protocol of one run."""

from dataclasses import replace
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from studies import jobs_for, run_here

from benchmark.running import envs
from benchmark.running.evaluation import Evaluator
from benchmark.running.seeds import Seeds
from distractor_envs import factory


@pytest.mark.parametrize("repeat", [1, 3])
def test_no_evaluation_has_seen_more_steps_than_its_label(repeat):
    run = run_here("sound.py:Random", steps=1001, eval_every=250, action_repeat=repeat)
    assert [one.step for one in run.evaluations] == [250, 500, 750, 1000, 1001]
    stride = 4 * repeat
    assert [one.diagnostics["steps"] * repeat for one in run.evaluations] == [
        one.step // stride * stride for one in run.evaluations
    ]
    assert run.evaluations[0].lengths == [-(-200 // repeat)] * 2


def test_evaluation_is_the_tasks_own_return_on_the_same_episodes_for_every_agent():
    env, expected = gym.make("Pendulum-v1"), []
    for seed in Seeds(0, False).evaluation_envs(2):
        env.reset(seed=seed)
        expected.append(sum(env.step(np.zeros(1))[1] for _ in range(200)))
    for agent in ("sound.py:Random", "sound.py:Watcher"):
        assert run_here(agent).evaluations[-1].returns == pytest.approx(expected, rel=1e-12)


def test_episodes_of_different_lengths_are_each_counted_once():
    last = run_here("ppo", "Noisy-CartPole-v1", eval_episodes=12, eval_actions="sample").evaluations[-1]
    assert last.returns == last.lengths and len(set(last.lengths)) > 3


def test_evaluation_simulates_no_step_after_an_episodes_end(monkeypatch):
    steps, step = [], CartPoleEnv.step
    monkeypatch.setattr(CartPoleEnv, "step", lambda *arguments: steps.append(1) or step(*arguments))
    (job,) = jobs_for("ppo", "Noisy-CartPole-v1", 100, eval_episodes=12)
    batched = Evaluator(job.key.protocol, Seeds(0, False))
    monkeypatch.setattr(factory, "BATCHED_TASKS", ())
    looped = Evaluator(job.key.protocol, Seeds(0, False))
    agent = SimpleNamespace(policy=lambda *_: lambda obs: (obs[:, -1] > 0).astype(int), diagnostics=dict)
    for _ in range(2):
        steps.clear()
        evaluation = looped.evaluate(agent, 0)
        assert len(steps) == sum(evaluation.lengths) and len(set(evaluation.lengths)) > 3
        assert evaluation == batched.evaluate(agent, 0)


def test_no_two_streams_or_seeds_share_an_env_seed():
    drawn = [
        seed
        for seeds in (Seeds(number, tuning) for number in range(20) for tuning in (False, True))
        for seed in (seeds.agent, *seeds.training_envs(8), *seeds.evaluation_envs(10))
    ]
    assert len(set(drawn)) == len(drawn)


@pytest.mark.parametrize(
    ("agent", "settings"),
    [("pilot", {"n_steps": 16}), ("rnd", {"n_steps": 16, "compiled": False}), ("stable_baselines3:A2C", {})],
)
def test_evaluation_does_not_change_training(agent, settings):
    rarely, often = (
        run_here(
            agent,
            "NoisyTV-Pendulum-v1",
            1700,
            settings,
            eval_every=every,
            eval_actions="sample",
            eval_episodes=1,
        )
        for every in (1700, 333)
    )
    assert rarely.training == often.training and sum(rarely.training["episodes"]) == 8
    assert rarely.evaluations[-1] == often.evaluations[-1]


@pytest.mark.parametrize(
    "condition", [{"noise_dims": 0}, {}, {"noise_trigger": "action"}, {"noise_trigger": "region"}]
)
def test_training_bins_equal_a_count_by_hand_under_any_condition(condition):
    bins = run_here("sound.py:Watcher", steps=2000, conditions=[condition]).training
    reference = gym.make_vec(
        "Noisy-Pendulum-v1", 4, "sync", {"autoreset_mode": "SameStep"}, noise_trigger="region"
    )
    reference.reset(seed=Seeds(0, False).training_envs(4))
    steps = [reference.step(np.array([[-2.0], [0], [0], [2]])) for _ in range(500)]
    assert bins["step"] == list(range(40, 2001, 40))
    assert (bins["actions"], bins["remote"]) == ([40] * 50, [10] * 50)
    assert (
        bins["region"] == np.reshape([step[4]["noise_on"] for step in steps], (50, -1)).sum(axis=1).tolist()
    )
    assert (sum(bins["episodes"]), sum(bins["length_sum"])) == (8, 1600)
    assert bins["return_sum"][19] == pytest.approx(sum(step[1].sum() for step in steps[:200]), rel=1e-6)


def test_mixing_hides_the_region_unless_it_is_the_trigger():
    assert run_here("sound.py:Random", conditions=[{"noise_mix": True}]).training["region"] is None
    assert sum(
        run_here("sound.py:Random", conditions=[{"noise_mix": True, "noise_trigger": "region"}]).training[
            "region"
        ]
    )


@pytest.mark.parametrize(
    ("agent", "error", "message"),
    [
        ("NanActions", FloatingPointError, "an action is not finite"),
        ("NanPolicy", FloatingPointError, "an action is not finite"),
        ("HidesErrors", FloatingPointError, "an action is not finite"),
        ("NanBonus", FloatingPointError, "a bonus from NanBonus is not finite"),
        ("WrongShape", ValueError, r"shape \(4,\).*shape \(4, 1\)"),
        ("GivesUp", RuntimeError, "returned after 0 of 2,100 steps"),
    ],
)
def test_a_fault_never_becomes_a_score(agent, error, message):
    with pytest.raises(error, match=message):
        run_here(f"faulty.py:{agent}", steps=2100)


@pytest.mark.parametrize("phase", ["training", "evaluation"])
@pytest.mark.parametrize(("part", "what"), [(0, "an observation"), (1, "a reward")])
def test_a_non_finite_observation_or_reward_fails_the_run(part, what, phase, monkeypatch):
    make_vec = gym.make_vec

    def broken(env_id, count, **kwargs):
        env = make_vec(env_id, count, **kwargs)
        step = env.step

        def poisoned(actions):
            result = step(actions)
            result[part][0] = np.inf
            return result

        env.step = poisoned if (count == 4) == (phase == "training") else step
        return env

    monkeypatch.setattr(envs.gym, "make_vec", broken)
    with pytest.raises(FloatingPointError, match=f"{what} is not finite"):
        run_here("sound.py:Random")


def test_a_run_resumes_from_its_checkpoint_and_ignores_a_damaged_one(tmp_path):
    (job,) = jobs_for("sound.py:Long", "NoisyTV-Pendulum-v1", 1200)
    whole = job.execution().run()
    job = replace(job, checkpoint=tmp_path / "checkpoint", checkpoint_seconds=0.15)
    job.execution().run()
    resumed = job.execution().run()
    assert whole.weights == b"None" and 0 < int(resumed.weights) <= 1200
    job.checkpoint.write_bytes(job.checkpoint.read_bytes()[:-100])
    restarted = job.execution().run()
    assert restarted.weights == b"None"
    for other in (resumed, restarted):
        assert (other.run.evaluations, other.run.training) == (whole.run.evaluations, whole.run.training)
