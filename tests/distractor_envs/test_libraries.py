"""With no noise, each ID is its library's own env."""

import hashlib
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, play, random_actions, require_opengl

from distractor_envs.catalogue import TASKS


def names(*families):
    return [name for name, task in TASKS.items() if task.family in families]


@pytest.mark.parametrize("task", names("classic", "box2d"))
def test_gymnasium_tasks(task):
    limit = {"max_episode_steps": 40} if task == "CarRacing-v3" else {}  # It draws 100 frames a second.
    ours, theirs = gym.make(f"Noisy-{task}", noise_dims=0, **limit), gym.make(task, **limit)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    actions = random_actions(ours.action_space, theirs.spec.max_episode_steps + 20)
    assert_same([step[:4] for step in play(ours, actions)], [step[:4] for step in play(theirs, actions)])


@pytest.mark.parametrize("task", names("dmc"))
def test_control_suite_tasks_over_an_episode_and_a_reset(task):
    if "escape" in task:
        require_opengl()
    ours = gym.make(f"Noisy-{task}", noise_dims=0)
    from dm_control import suite
    from shimmy import DmControlCompatibilityV0

    theirs = gym.wrappers.FlattenObservation(DmControlCompatibilityV0(suite.load(*task.split("-")[:2])))
    np.testing.assert_allclose(ours.action_space.high, theirs.action_space.high, rtol=1e-6)
    actions = random_actions(ours.action_space, 1005)
    expected = [(obs.astype(np.float32), *outcome) for obs, *outcome, _ in play(theirs, actions)]
    assert expected[1000][3] and expected[1001][1] is None
    assert_same([step[:4] for step in play(ours, actions)], expected)
    ours.close()


def test_a_used_bipedal_walker_repeats_a_fresh_one():
    used = gym.make("Noisy-BipedalWalkerHardcore-v3")
    for seed in range(25):
        actions = random_actions(used.action_space, 150, seed)
        fresh = gym.make("Noisy-BipedalWalkerHardcore-v3")
        assert_same(play(used, actions, seed), play(fresh, actions, seed))


def sorted_crafter(seed):
    import crafter

    game = crafter.Env(seed=seed)
    balance = game._balance_chunk
    game._balance_chunk = lambda chunk, objs: balance(chunk, sorted(objs, key=lambda obj: tuple(obj.pos)))
    return game


@pytest.mark.parametrize(("seed", "sleepy"), [(1, False), (2, True)])
def test_crafter_through_nights_deaths_and_resets(seed, sleepy):
    ours, game = gym.make("Noisy-Crafter-v1", noise_dims=0, render_mode="rgb_array"), sorted_crafter(seed)
    assert_same(ours.reset(seed=seed)[0], game.reset())
    deaths = nights = 0
    for index, action in enumerate(random_actions(ours.action_space, 900, seed)):
        action = 6 if sleepy and index % 3 == 0 else action
        obs, reward, terminated, truncated, info = ours.step(action)
        frame, their_reward, done, their_info = game.step(action)
        assert_same(
            (obs, ours.render(), reward, terminated, truncated), (frame, frame, their_reward, done, False)
        )
        for key in ("achievements", "inventory", "semantic"):
            assert_same(info[key], their_info[key])
        nights += game._world.daylight < 0.5
        if done:
            deaths += 1
            assert info["inventory"]["health"] == 0
            assert_same(ours.reset()[0], game.reset())
    assert deaths >= 2 and nights > 20


def test_crafter_worlds_and_the_draws_that_they_leave():
    ours, game = gym.make("Noisy-Crafter-v1", noise_dims=0), sorted_crafter(5)
    world, materials, creatures = ours.unwrapped._game._world, set(), set()
    for episode in range(25):
        assert_same(ours.reset(seed=None if episode else 5)[0], game.reset())
        assert_same(world._mat_map, game._world._mat_map)
        assert_same(*([(type(obj), obj.pos) for obj in one.objects] for one in (world, game._world)))
        assert world.random.uniform() == game._world.random.uniform()
        materials.update(world._mat_map.flat)
        creatures.update(map(type, world.objects))
    assert (len(materials), len(creatures)) == (10, 4)


@pytest.mark.parametrize("corner", [(0, 0), (63, 1), (2, 62), (63, 63), (61, 30)])
def test_crafter_frames_at_the_edges_of_the_world(corner):
    ours, game = gym.make("Noisy-Crafter-v1", noise_dims=0), sorted_crafter(0)
    ours.reset(seed=0), game.reset()
    for one in (ours.unwrapped._game, game):
        one._world.move(one._player, corner)
    for action in range(5):
        assert_same(ours.step(action)[0], game.step(action)[0])


CRAFTER_DIGEST = """
import hashlib, gymnasium as gym, distractor_envs
env, digest = gym.make("Noisy-Crafter-v1", noise_dims=0), hashlib.sha256()
env.reset(seed=4)
for step in range(700):
    obs, _, terminated, _, info = env.step(step * 7 % 17)
    digest.update(obs.tobytes() + info["semantic"].tobytes())
    if terminated:
        env.reset()
"""


def test_crafter_repeats_across_processes():
    here = {"hashlib": hashlib}
    exec(CRAFTER_DIGEST, here)
    there = subprocess.check_output(
        [sys.executable, "-c", CRAFTER_DIGEST + "print(digest.hexdigest())"], text=True
    )
    assert there.strip() == here["digest"].hexdigest()


def test_crafter_leaves_the_global_generator_alone_and_refuses_negative_actions():
    before = np.random.get_state()[1:3]
    env = gym.make("Noisy-Crafter-v1")
    env.reset()
    assert_same(np.random.get_state()[1:3], before)
    with pytest.raises(ValueError, match="outside Discrete"):
        env.step(-1)
