"""One contract for every registered ID."""

import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, play, random_actions, require_opengl
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from distractor_envs import ENV_IDS
from distractor_envs.catalogue import TASKS
from distractor_envs.factory import add_noise
from distractor_envs.layouts import has_image

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # The checkers' advice on unbounded spaces.

EITHER = [
    {},
    {"noise_dims": 40, "noise_scale": 3.0, "noise_kind": "uniform"},
    {"noise_kind": "drift"},
    {"noise_trigger": "action"},
    {"noise_trigger": "region"},
]
VECTORS_ONLY = [{"noise_mix": True}, {"noise_mix": True, "noise_trigger": "region"}]
IMAGES_ONLY = [{"noise_pixels": 8}, {"noise_pixels": 8, "noise_dims": 0, "noise_trigger": "action"}]


def make(env_id, **kwargs):
    if (
        "escape" in env_id
        or kwargs.get("obs_type") == "pixels"
        or ("render_mode" in kwargs and "-v0" in env_id)
    ):
        require_opengl()
    return gym.make(env_id, **kwargs)


def assert_invariant(task, raw):
    actions = random_actions(raw.action_space, 8)
    clean = play(add_noise(task, raw, noise_dims=0), actions, seed=3, reset_every=5)
    images = has_image(raw.observation_space)
    for options in EITHER + (IMAGES_ONLY if images else VECTORS_ONLY):
        env = add_noise(task, raw, **options)
        for expected, (obs, *outcome, _) in zip(
            clean, play(env, actions, seed=3, reset_every=5), strict=True
        ):
            assert obs in env.observation_space
            assert outcome == list(expected[1:4])
            if images:
                own = (obs["image"] if isinstance(obs, dict) else obs)[:, : expected[0].shape[1]]
            else:
                own = env.unmix(obs)[: len(expected[0])]
            assert_same(own, expected[0], tolerance=1e-3 if "noise_mix" in options else 0)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_contract(env_id):
    env = make(env_id, max_episode_steps=4)
    check_env(env, skip_render_check=True, skip_close_check=True)
    actions = random_actions(env.action_space, 6)
    steps = play(env, actions, seed=2**40)
    assert [truncated for _, _, _, truncated, _ in steps] == [False] * 4 + [True] + [False] * 3
    assert all(obs in env.observation_space and type(info["noise_on"]) is bool for obs, *_, info in steps)
    parts = [part for obs, *_ in steps for part in (obs.values() if isinstance(obs, dict) else [obs])]
    assert not any(np.shares_memory(a, b) for index, a in enumerate(parts) for b in parts[:index])

    rebuilt = gym.make(pickle.loads(pickle.dumps(env.spec)))
    assert rebuilt.spec == env.spec == EnvSpec.from_json(env.spec.to_json())
    assert_same(play(rebuilt, actions, seed=2**40), steps)
    if env_id.startswith("Noisy-"):  # The TV ID is among the options.
        assert_invariant(TASKS[env.spec.kwargs["task"]], env.unwrapped)
    for closed in (env, env, rebuilt):
        closed.close()


def test_the_catalogue_has_all_of_the_control_suite_but_lqr():
    make("Noisy-walker-walk-v0").close()  # Chooses the OpenGL backend.
    from dm_control import suite

    ours = {name for name, task in TASKS.items() if task.family == "dmc"}
    assert ours == {f"{domain}-{task}-v0" for domain, task in suite.ALL_TASKS if domain != "lqr"}


@pytest.mark.parametrize(
    "task", [name for name in TASKS if not name.startswith("dog") or name == "dog-run-v0"]
)
def test_make_vec_takes_an_autoreset_mode(task):
    if "escape" in task:
        require_opengl()
    envs = gym.make_vec(f"NoisyTV-{task}", 1, autoreset_mode=AutoresetMode.SAME_STEP, max_episode_steps=1)
    envs.reset(seed=0)
    obs, _, _, truncated, info = envs.step(envs.action_space.sample())
    assert obs in envs.observation_space and truncated.all()
    assert info["final_obs"][0] in envs.single_observation_space
    envs.close()


@pytest.mark.parametrize(
    "env_id", [one for one in ENV_IDS if TASKS[one.partition("-")[2]].family == "classic"]
)
def test_the_sb3_checker_passes(env_id):
    sb3_check_env(gym.make(env_id))


@pytest.mark.parametrize("task", ["Pendulum-v1", "LunarLander-v3", "walker-walk-v0", "Crafter-v1"])
def test_rendering_gives_frames_and_does_not_change_the_episode(task):
    env, quiet = make(f"Noisy-{task}", render_mode="rgb_array_list"), make(f"Noisy-{task}")
    actions = random_actions(env.action_space, 3)
    assert_same(play(env, actions), play(quiet, actions))
    frames = env.render()
    assert len(frames) == 4 and frames[0].dtype == np.uint8 and frames[0].std() > 5
    env.close()


def test_control_suite_pixels_keep_the_contract_and_the_dynamics():
    env = make("Noisy-walker-walk-v0", obs_type="pixels", image_size=32)
    check_env(env, skip_render_check=True)
    assert_invariant(TASKS["walker-walk-v0"], env.unwrapped)
    actions = random_actions(env.action_space, 5)
    for pixels, state in zip(
        play(env, actions), play(make("Noisy-walker-walk-v0", noise_dims=0), actions), strict=True
    ):
        assert pixels[0]["image"].shape == (32, 32, 3) and pixels[0]["image"].std() > 5
        assert_same((pixels[4]["task_state"], pixels[1]), state[:2])
    env.close()


def test_a_spec_can_be_remade_with_other_options_or_as_a_vector():
    spec = gym.make("Noisy-Pendulum-v1", noise_dims=2).spec
    assert gym.make(spec, noise_dims=7).observation_space.shape == (10,)
    assert gym.make_vec(spec, 3).observation_space.shape == (3, 5)


def test_the_time_limit_may_exceed_the_control_suites_own():
    env = make("Noisy-point_mass-easy-v0", max_episode_steps=1003)
    ends = [step[3] for step in play(env, [np.zeros(2, np.float32)] * 1003)]
    assert ends.index(True) == 1003


def run_python(code):
    return subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True, text=True)


def test_importing_loads_no_simulator_and_no_torch():
    heavy = "{'torch', 'numba', 'mujoco', 'dm_control', 'shimmy', 'crafter', 'Box2D', 'pygame', 'scipy'}"
    done = run_python(
        "import sys, gymnasium as gym; gym.make('distractor_envs:Noisy-Pendulum-v1').reset()\n"
        f"print(sorted({heavy} & sys.modules.keys()))"
    )
    assert done.stdout.strip() == "[]", done.stderr


def test_box2d_survives_warnings_as_errors():
    done = run_python("import gymnasium as gym; gym.make('distractor_envs:Noisy-LunarLander-v3').reset()")
    assert done.returncode == 0, done.stderr


def test_the_control_suite_prints_nothing_and_leaves_warnings_as_they_were():
    done = run_python(
        "import warnings, pytest, gymnasium as gym\n"
        "env = gym.make('distractor_envs:Noisy-reacher-easy-v0')\n"
        "env.reset(), env.step(env.action_space.sample())\n"
        "with pytest.raises(DeprecationWarning): warnings.warn('an error still', DeprecationWarning)"
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_torchs_optimisers_work_once_opengl_is_loaded():
    code = (
        "import gymnasium as gym, torch\n"
        "gym.make('distractor_envs:Noisy-reacher-easy-v0')\n"
        "torch.optim.Adam(torch.nn.Linear(1, 1).parameters())"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_subprocess_workers_find_the_ids():
    envs = gym.make_vec("Noisy-Pendulum-v1", 1, "async", {"context": "spawn"})
    assert_same(envs.reset(seed=5)[0], gym.make_vec("Noisy-Pendulum-v1", 1).reset(seed=5)[0])
    envs.close()
