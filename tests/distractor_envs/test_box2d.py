"""Our quicker Box2D steps give Gymnasium's bits, also where random actions never get."""

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, play, random_actions


def pair(task, **kwargs):
    return gym.make(f"Noisy-{task}", noise_dims=0, **kwargs), gym.make(task, **kwargs)


def last_step_of_episode(ours, theirs, seed, choose):
    obs, _ = ours.reset(seed=seed)
    assert_same(obs, theirs.reset(seed=seed)[0])
    while True:
        action = choose(obs)
        obs, reward, terminated, truncated, _ = result = ours.step(action)
        assert_same(result[:4], theirs.step(action)[:4])
        if terminated or truncated:
            return reward, terminated


@pytest.mark.parametrize("task", ["LunarLander-v3", "LunarLanderContinuous-v3"])
def test_landings(task):
    ours, theirs = pair(task)
    from gymnasium.envs.box2d.lunar_lander import heuristic

    ends = [last_step_of_episode(ours, theirs, seed, lambda obs: heuristic(theirs, obs)) for seed in range(5)]
    assert (100, True) in ends


@pytest.mark.parametrize("task", ["BipedalWalker-v3", "BipedalWalkerHardcore-v3"])
def test_the_lidar_and_the_ends_all_over_the_course(task):
    ours, theirs = pair(task)
    generator, hits, finishes = np.random.default_rng(0), 0, 0
    ours.reset(seed=0), theirs.reset(seed=0)
    for count, action in enumerate(random_actions(ours.action_space, 3000)):
        if count % 300 == 0:
            ours.reset(), theirs.reset()
        target = generator.uniform((-2, 1), (96, 9))  # Also under the ground, and inside obstacles.
        for env in (ours.unwrapped, theirs.unwrapped):
            shift, env.game_over = tuple(target - tuple(env.hull.position)), False
            for body in (env.hull, *env.legs):
                body.position += shift
        obs, reward, terminated, _, _ = result = ours.step(action)
        assert_same(result[:4], theirs.step(action)[:4])
        hits, finishes = hits + (obs[14:] < 1).sum(), finishes + (terminated and reward != -100)
    assert hits > 10_000 and finishes > 20


@pytest.mark.filterwarnings("ignore:.*(action|Casting)")
@pytest.mark.parametrize("convert", [np.float32, np.float64, np.int64, np.ndarray.tolist])
@pytest.mark.parametrize("task", ["BipedalWalker-v3", "LunarLanderContinuous-v3"])
def test_actions_of_any_type_and_out_of_bounds(task, convert):
    ours, theirs = pair(task)
    actions = [convert(2.3 * action.astype(float)) for action in random_actions(ours.action_space, 300)]
    assert_same([step[:4] for step in play(ours, actions)], [step[:4] for step in play(theirs, actions)])


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("LunarLander-v3", {"enable_wind": True}),
        ("LunarLander-v3", {"gravity": -3.0}),
        ("LunarLander-v3", {"render_mode": "rgb_array"}),
        ("BipedalWalker-v3", {"render_mode": "rgb_array"}),
    ],
)
def test_the_tasks_own_options(task, options):
    ours, theirs = pair(task, **options)
    actions = random_actions(ours.action_space, 40)
    assert_same([step[:4] for step in play(ours, actions)], [step[:4] for step in play(theirs, actions)])
    if "render_mode" in options:
        assert_same(ours.render(), theirs.render())


def test_a_discrete_lander_refuses_an_unknown_action():
    env = gym.make("Noisy-LunarLander-v3")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="outside Discrete"):
        env.step(4)
