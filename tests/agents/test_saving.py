"""Saved agents."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import torch
from stable_baselines3.common.utils import LinearSchedule

from agents import ICM, L2, PILOT, PPO, RE3, RND

OBS = np.random.default_rng(0).normal(size=(20, 8)).astype(np.float32)


def envs(count=2):
    return gym.make_vec("Noisy-Pendulum-v1", count)


def acts(model):
    return model.predict(OBS, deterministic=True)[0]


def edited(path, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "agent.json":
                change(document := json.loads(content))
                content = json.dumps(document)
            new.writestr(name, content)
    return stream


@pytest.mark.parametrize("agent", [PPO, PILOT, ICM, RE3, RND, L2])
def test_a_loaded_agent_acts_the_same_and_trains_on_as_the_original(agent, tmp_path):
    schedule = LinearSchedule(1e-3, 1e-4, 1.0)
    model = agent("MlpPolicy", envs(), schedule, n_steps=64, seed=0, bonus_final_weight=0.05).learn(384)
    model.save(tmp_path / "agent")
    assert np.array_equal(acts(agent.load(tmp_path / "agent")), acts(model))

    before, loaded = acts(model), PPO.load(tmp_path / "agent.zip", envs())
    model.set_env(envs())
    model.env.seed(0)
    for one in (model, loaded):
        one.learn(256, reset_num_timesteps=False)
    assert loaded.num_timesteps == 640 and not np.array_equal(acts(loaded), before)
    torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict(), rtol=0, atol=0)


def test_settings_buffers_and_another_number_of_envs():
    stream, kwargs = io.BytesIO(), {"net_arch": {"pi": [8], "vf": [4]}, "activation_fn": torch.nn.ELU}
    model = RE3(
        "MlpPolicy", envs(), n_steps=32, gamma=0.9, policy_kwargs=kwargs, bonus_kwargs={"k": 2}
    ).learn(64)
    model.save(stream)
    loaded = RE3.load(stream, envs(4), ent_coef=0.1).learn(128)
    assert (loaded.gamma, loaded.ent_coef, loaded.bonus.k, loaded.policy_kwargs) == (0.9, 0.1, 2, kwargs)


def test_parameters_carry_the_normalisers(tmp_path):
    model = PILOT("MlpPolicy", envs(), n_steps=64).learn(128)
    model.save(tmp_path / "agent.v1")
    for source in (model.get_parameters(), tmp_path / "agent.v1"):
        fresh = PILOT("MlpPolicy", envs())
        fresh.set_parameters(source)
        assert np.array_equal(acts(fresh), acts(model))


def test_a_function_is_needed_again_only_for_training(tmp_path):
    model = PPO("MlpPolicy", envs(), lambda remaining: 1e-3 * remaining, n_steps=32).learn(64)
    model.save(tmp_path / "agent")
    loaded = PPO.load(tmp_path / "agent", envs())
    assert np.array_equal(acts(loaded), acts(model))
    with pytest.raises(ValueError, match=r"load\(\.\.\., learning_rate="):
        loaded.learn(64)
    assert (
        PPO.load(tmp_path / "agent", envs(), custom_objects={"learning_rate": 1e-3}).learn(64).num_timesteps
        == 64
    )


def test_the_file_is_plain_data_and_cannot_name_code(tmp_path):
    PILOT("MlpPolicy", envs()).save(tmp_path / "agent")
    with zipfile.ZipFile(tmp_path / "agent.zip") as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".npy"}
    for name in ("builtins:print", "this:s"):
        code = {"policy_kwargs": {"activation_fn": {"$code": name}}}
        with pytest.raises(ValueError, match="code is not saved"):
            PILOT.load(
                edited(
                    tmp_path / "agent.zip",
                    lambda document, code=code: document["agent"]["settings"].update(code),
                )
            )


def test_wrong_files_get_a_message(tmp_path):
    path = tmp_path / "agent.zip"
    ICM("MlpPolicy", envs()).save(path)
    with pytest.raises(ValueError, match="does not hold a PILOT"):
        PILOT.load(path)
    with pytest.raises(ValueError, match="Observation spaces do not match"):
        ICM.load(path, gym.make("Noisy-Pendulum-v1", noise_dims=1))
    with pytest.raises(ValueError, match="Upgrade"):
        ICM.load(edited(path, lambda document: document.update(format_version=99)))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged"):
        ICM.load(path)
    stable_baselines3.PPO("MlpPolicy", "Pendulum-v1").save(path)
    with pytest.raises(ValueError, match="own files are not read"):
        PPO.load(path)


def test_an_agent_saved_in_format_1_still_opens_acts_and_trains():
    model = PILOT.load(Path(__file__).with_name("pilot-format-1.zip"), envs())
    np.testing.assert_allclose(acts(model)[:3, 0], [0.252268, -0.17293, 0.06549], atol=1e-5)
    assert model.learn(64, reset_num_timesteps=False).num_timesteps == 384


def test_training_saving_and_loading_never_import_torchs_compiler(tmp_path):
    program = (
        "import sys, distractor_envs, agents\n"
        "agents.PILOT('MlpPolicy', 'Noisy-Pendulum-v1', n_steps=64).learn(128).save('agent')\n"
        "agents.PILOT.load('agent')\n"
        "print('torch._dynamo' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr
