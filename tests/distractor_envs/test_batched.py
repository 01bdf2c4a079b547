"""Each batched env gives what its single envs give."""

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, random_actions
from gymnasium.vector import AutoresetMode

from distractor_envs.batched.env import BatchedEnv
from distractor_envs.catalogue import BATCHED_TASKS, TASKS

CLASSIC, BOX2D, CONTROL_SUITE = (
    sorted(name for name in BATCHED_TASKS if TASKS[name].family == family)
    for family in ("classic", "box2d", "dmc")
)


def compare(task, steps, mode=AutoresetMode.NEXT_STEP, count=3, choose=None, tolerance=0.0, **kwargs):
    """Returns the rewards and the number of terminations, so that tests can see what was covered."""
    batch = gym.make_vec(f"Noisy-{task}", count, autoreset_mode=mode, **kwargs)
    loop = gym.make_vec(f"Noisy-{task}", count, "sync", {"autoreset_mode": mode}, **kwargs)
    assert isinstance(batch, BatchedEnv)
    assert (batch.observation_space, batch.action_space) == (loop.observation_space, loop.action_space)
    result = batch.reset(seed=7)
    assert_same(result, loop.reset(seed=7), tolerance)
    rewards, terminations = [], 0
    for actions in random_actions(batch.action_space, steps):
        actions = choose(result[0], actions) if choose else actions
        result, expected = batch.step(actions), loop.step(actions)
        assert_same(result[1], expected[1], 1e-7)
        assert_same((result[0], *result[2:]), (expected[0], *expected[2:]), tolerance)
        rewards.append(result[1])
        terminations += result[2].sum()
        if mode == AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
            result = batch.reset(options={"reset_mask": ended})
            assert_same(result, loop.reset(options={"reset_mask": ended}), tolerance)
    assert_same(batch.reset(), loop.reset(), tolerance)
    return np.array(rewards), terminations


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("task", CLASSIC)
def test_classic_tasks_are_bit_equal_in_each_mode(task, mode):
    compare(task, 1100, mode)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("task", BOX2D)
def test_box2d_tasks_are_bit_equal_in_each_mode(task, mode):
    assert compare(task, 400, mode, max_episode_steps=120, noise_trigger="action")[1] > 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 3])
def test_continuous_actions_of_either_precision_and_out_of_bounds(dtype, size):
    compare("Pendulum-v1", 450, choose=lambda obs, actions: size * actions.astype(dtype) * 0.987654321)

    def swing(obs, actions):  # Reaches the goal, the wall and the speed limit.
        return (size * np.sign(obs[:, 1:2]) * (0.7 + 0.3 * actions.astype(dtype))).astype(dtype)

    assert compare("MountainCarContinuous-v0", 900, count=8, choose=swing)[1] > 10


def test_the_discrete_car_reaches_its_goal():
    assert compare("MountainCar-v0", 400, choose=lambda obs, _: 2 * (obs[:, 1] > 0))[1] > 3


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options",
    [
        {"noise_dims": 0, "noise_trigger": "action"},
        {"noise_dims": 3000, "noise_kind": "uniform", "noise_scale": 2},
        {"noise_dims": 600, "noise_kind": "drift"},
        {"noise_trigger": "action", "noise_action": 1},
        {"noise_trigger": "region", "max_episode_steps": 9},
        {"noise_trigger": "region", "noise_mix": True, "tolerance": 1e-6},
    ],
    ids=str,
)
def test_every_noise_option_with_episodes_out_of_step(options, mode):
    assert compare("CartPole-v1", 150, mode, **options)[0].size


@pytest.mark.parametrize("task", CONTROL_SUITE)
def test_control_suite_over_an_episode_and_a_reset(task):
    compare(task, 1010, count=2, noise_trigger="action")


@pytest.mark.parametrize("task", CONTROL_SUITE)
def test_control_suite_over_many_starts(task):
    """Random actions seldom earn the sparse rewards, but some starts do."""
    rewards, _ = compare(task, 450, AutoresetMode.SAME_STEP, count=2, max_episode_steps=3)
    assert rewards.any()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
def test_control_suite_in_the_other_modes(mode):
    compare("reacher-easy-v0", 30, mode, max_episode_steps=7)


def test_seed_lists_reset_options_and_partial_resets():
    batch, loop = gym.make_vec("Noisy-Pendulum-v1", 3), gym.make_vec("Noisy-Pendulum-v1", 3, "sync")
    mask, actions = np.array([True, False, True]), np.ones((3, 1), np.float32)
    for seed, options in [([5, 1, 9], {"x_init": 0.1}), ([3, None, None], {"reset_mask": mask}), (None, {})]:
        assert_same(
            batch.reset(seed=seed, options=dict(options)), loop.reset(seed=seed, options=dict(options))
        )
        assert_same(batch.step(actions), loop.step(actions), 1e-12)


def test_results_belong_to_the_caller():
    batch, twin = gym.make_vec("NoisyTV-CartPole-v1", 2), gym.make_vec("NoisyTV-CartPole-v1", 2)
    batch.reset(seed=0), twin.reset(seed=0)
    for actions in random_actions(batch.action_space, 60):
        result = batch.step(actions)
        assert_same(result, twin.step(actions))
        for array in (*result[:4], *result[4].values()):
            array[:] = 1


def test_task_options_and_rendering_fall_back_to_single_envs():
    heavy = gym.make_vec("Noisy-Pendulum-v1", 2, g=20.0)
    assert heavy.get_attr("g") == (20.0, 20.0)


def test_misuse_is_refused():
    envs = gym.make_vec("Noisy-CartPole-v1", 2, autoreset_mode="Disabled", max_episode_steps=1)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset()
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        envs.step([0, 0, 0])
    with pytest.raises(ValueError, match="outside the Discrete"):
        envs.step([0, 2])
    envs.step([0, 1])
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])


def test_a_nan_action_is_a_physics_error_until_reset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log.
    envs = gym.make_vec("Noisy-reacher-easy-v0", 2)
    from dm_control.rl.control import PhysicsError

    envs.reset()
    with pytest.raises(PhysicsError, match=r"envs \[1\]"):
        envs.step([[0, 0], [np.nan, 0]])
    envs.reset()
    assert np.isfinite(envs.step(np.zeros((2, 2)))[0]).all()
