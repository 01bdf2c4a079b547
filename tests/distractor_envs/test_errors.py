"""Bad options are refused when the env is made."""

import subprocess
import sys

import gymnasium as gym
import pytest
from gymnasium import spaces

from distractor_envs import AddNoise


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("Pendulum-v1", {"noise_dims": -1}, "from 0 to 100,000, not -1"),
        ("Pendulum-v1", {"noise_dims": 10**12}, "from 0 to 100,000"),
        ("Pendulum-v1", {"noise_dims": 2.5}, "whole number"),
        ("Pendulum-v1", {"noise_dims": True}, "whole number"),
        ("Pendulum-v1", {"noise_scale": float("nan")}, "finite number from 0"),
        ("Pendulum-v1", {"noise_scale": "1"}, "finite number"),
        ("Pendulum-v1", {"noise_dim": 3}, "Did you mean 'noise_dims'"),
        ("Pendulum-v1", {"noise_kind": "gausian"}, "Did you mean 'gaussian'.*uniform, drift"),
        ("Pendulum-v1", {"noise_trigger": None}, "always, action, region"),
        ("Pendulum-v1", {"noise_mix": "no"}, "true or false"),
        ("Pendulum-v1", {"noise_mix": True, "noise_dims": 5000}, "at most 2,048"),
        ("Pendulum-v1", {"noise_pixels": 8}, "needs image observations"),
        ("Pendulum-v1", {"noise_trigger": "action", "noise_action": 0}, "for discrete actions"),
        ("Pendulum-v1", {"noise_region": (0, 0, 1)}, "needs noise_trigger='region'"),
        ("Pendulum-v1", {"noise_trigger": "region", "noise_region": (3, 0, 1)}, "from 0 to 2, not 3"),
        ("Pendulum-v1", {"noise_trigger": "region", "noise_region": (0, 1, 0)}, "high end"),
        ("CartPole-v1", {"noise_trigger": "action", "noise_action": 2}, "from 0 to 1, not 2"),
        ("Crafter-v1", {"noise_mix": True}, "needs vector observations"),
        ("Crafter-v1", {"noise_pixels": 10**6}, "from 0 to 1,024"),
        ("walker-walk-v0", {"obs_type": "pixel"}, "Did you mean 'pixels'"),
        ("walker-walk-v0", {"image_size": 32}, "needs obs_type='pixels'"),
        ("walker-walk-v0", {"camera_id": 9}, "from -1 to 1"),
    ],
)
def test_bad_options(make, task, options, message):
    with pytest.raises(ValueError, match=message):
        make(f"Noisy-{task}", **options)


def test_the_wrapper_refuses_what_it_cannot_do():
    env = gym.make("CartPole-v1")
    with pytest.raises(ValueError, match="Did you mean 'noise_scale'"):
        AddNoise(env, noise_scael=1)
    with pytest.raises(ValueError, match="needs noise_region"):
        AddNoise(env, noise_trigger="region")
    env.observation_space = spaces.Sequence(spaces.Discrete(2))
    with pytest.raises(ValueError, match="fixed size"):
        AddNoise(env)


def test_the_papers_lunar_lander_points_to_its_successor():
    with (
        pytest.raises(gym.error.DeprecatedEnv, match="Noisy-LunarLanderContinuous-v3"),
        pytest.warns(DeprecationWarning),
    ):
        gym.make("Noisy-LunarLanderContinuous-v2")


def errors_in_new_process(setup, *calls):
    attempts = "".join(
        f"try: {call}\nexcept gym.error.DependencyNotInstalled as error: print(error)\n" for call in calls
    )
    code = f"import os, sys, gymnasium as gym, distractor_envs\n{setup}\n{attempts}"
    return subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()


def test_a_missing_extra_gives_the_install_line():
    lines = errors_in_new_process(
        "sys.modules.update(Box2D=None, dm_control=None, crafter=None)",
        "gym.make('Noisy-LunarLander-v3')",
        "gym.make_vec('Noisy-walker-walk-v0')",
        "gym.make('Noisy-Crafter-v1')",
    )
    for line, extra in zip(lines, ("box2d", "dmc", "crafter"), strict=True):
        assert f'pip install ".[{extra}]"' in line
    assert "pip install --no-deps dm-control" in lines[1]


def test_with_no_opengl_states_work_and_pixels_name_the_package():
    (line,) = errors_in_new_process(
        "os.environ['MUJOCO_GL'] = 'off'",
        "gym.make('Noisy-walker-walk-v0').reset()",
        "gym.make('Noisy-walker-walk-v0', obs_type='pixels')",
    )
    assert "apt-get install libegl1" in line
