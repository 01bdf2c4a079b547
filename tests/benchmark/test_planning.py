"""Suites, keys and the refusal of bad input before any training."""

import subprocess
import sys
from dataclasses import replace

import pytest
from studies import PLUGINS, jobs_for, run_here

from benchmark import conditions, estimate
from benchmark.cli import main
from benchmark.plan import Setting, plan
from benchmark.store import Results
from benchmark.suite import built_in_suites, load_suite, override

BASE = 'envs = ["Noisy-Pendulum-v1"]\nagents = ["ppo"]\nsteps = 100\n'


def suite_from(tmp_path, text):
    (tmp_path / "mine.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_suite(str(tmp_path / "mine.toml"))


def test_the_default_suite():
    keys = [job.key for job in plan(load_suite("quick"))]
    assert len(set(keys)) == 2 * 3 * 6 * 3 and {key.protocol.steps for key in keys} == {200_000}
    assert {conditions.describe(key.protocol.options) for key in keys} == {"clean", "5 dims", "5 dims, TV"}


@pytest.mark.parametrize("name", built_in_suites())
def test_every_built_in_suite_loads_and_is_described(name):
    suite = load_suite(name)
    assert suite.description and all(group.size > 0 for group in suite.groups)


def test_sweeps_groups_and_names(tmp_path):
    suite = suite_from(
        tmp_path,
        """
        envs = ["Noisy-Pendulum-v1"]
        steps = 100
        seeds = 1
        agents = [{agent = "pilot", name = "mine", settings = {gamma = 0.9}, sweep = {features = [8, 32]}}]
        [[groups]]
        conditions = [{ noise_dims = [0, 5], noise_kind = ["gaussian", "drift"] }]
        [[groups]]
        steps = 50
        agents = [{ agent = "ppo", sweep = { gamma = [0.5] } }]
        conditions = [{ noise_trigger = "region", noise_region = [0, -1, 0] }]
        """,
    )
    cells = [
        (job.key.agent.name, conditions.describe(job.key.protocol.options), job.key.protocol.steps)
        for job in plan(suite)
    ]
    assert cells == [
        *(
            (name, noise, 100)
            for name in ("mine (features=8)", "mine")
            for noise in ("clean", "5 dims", "5 dims, drift")
        ),
        ("ppo (gamma=0.5)", "5 dims, region, region=[0, -1.0, 0.0]", 50),
    ]


def test_flags_override_the_suite():
    quick = load_suite("quick")
    exact = plan(override(quick, agents=["rnd"], envs=["NoisyTV-CartPole-v1"], seeds=1, steps=77))
    assert [(job.key.protocol.env, job.key.protocol.eval_steps[-1]) for job in exact] == [
        ("NoisyTV-CartPole-v1", 77)
    ]
    swept = plan(
        override(quick, agents=["ppo", "icm"], noise_dims=[0, 20], seeds=1), (Setting("icm", "features", 4),)
    )
    assert {conditions.describe(job.key.protocol.options) for job in swept} == {
        "clean",
        "20 dims",
        "20 dims, TV",
    }
    assert {job.key.agent.name for job in swept} == {"ppo", "icm (features=4)"}


def test_one_run_has_one_key_however_it_is_spelt():
    def key(env, settings=None, **options):
        return jobs_for("pilot", env, settings=settings, conditions=[options])[0].key

    assert key("NoisyTV-Pendulum-v1") == key(
        "Noisy-Pendulum-v1", {"gamma": 0.99}, noise_trigger="action", noise_scale=1
    )
    assert key("NoisyTV-Pendulum-v1", noise_dims=0, noise_mix=True) == key("Noisy-Pendulum-v1", noise_dims=0)


def test_every_choice_changes_the_key():
    variants = [
        {},
        {"steps": 401},
        {"eval_every": 7},
        {"eval_episodes": 3},
        {"eval_actions": "sample"},
        {"action_repeat": 2},
        {"tuning": True},
        {"settings": {"gamma": 0.9}},
        {"conditions": [{"noise_scale": 2}]},
        {"conditions": [{"g": 5.0}]},
        {"conditions": [{"max_episode_steps": 5}]},
    ]
    assert len({jobs_for("ppo", **variant)[0].key.id for variant in variants}) == len(variants)


@pytest.mark.parametrize(
    "form",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"\n# é\n{text}\n\n",
    ],
    ids=["byte-order mark", "CRLF", "comments"],
)
def test_a_suite_as_editors_save_it(tmp_path, form):
    assert suite_from(tmp_path, form(BASE)) == suite_from(tmp_path, BASE)


def refusal(capsys, *arguments):
    assert main([str(argument) for argument in arguments]) == 2
    error = capsys.readouterr().err
    assert error.startswith("error: ") and error.count("\n") == 1
    return error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agents pilto", "unknown agent 'pilto'. Did you mean 'pilot'?"),
        ("--agents PPO", "Did you mean 'ppo'?"),
        ("--agents ,", "agents must be a list"),
        ("--envs Pendulum-v1", "Did you mean 'Noisy-Pendulum-v1'?"),
        ("--envs Noisy-LunarLanderContinuous-v2", "Did you mean 'Noisy-LunarLanderContinuous-v3'?"),
        ("--suite quik", "Did you mean 'quick'?"),
        ("--suite nowhere.toml", "nowhere.toml: No such file"),
        ("--seed 3", "Did you mean --seeds?"),
        ("--seeds -1", "seeds must be a whole number from 1"),
        ("--steps 0", "steps must be a whole number from 1"),
        ("--steps many", "--steps"),
        ("--noise-dims=-5", "noise_dims must be a whole number from 0"),
        ("--noise-dims five", "such as 0,5"),
        ("-j 0", "-j must be"),
        ("--shard 0/2", "from 1 to N"),
        ("--seeds 99999", "3,599,964 runs, and the limit is 100,000"),
        ("--agents ppo --set gama=0.9", "ppo: unknown setting 'gama'. Did you mean 'gamma'?"),
        ("--agents ppo --set gamma=2", "gamma must be a finite number from 0 to 1"),
        ("--agents ppo --set gamma=nan", "must be finite"),
        ("--agents ppo --set pop:gamma=0.9", "Did you mean 'ppo'?"),
        ("--agents stable_baselines3:SCA", "Did you mean 'SAC'?"),
        ("--agents stable_baselines3:SAC --envs Noisy-CartPole-v1", "only supports"),
        ("--agents nowhere:Agent", "No module named 'nowhere'"),
        (f"--agents {PLUGINS}/sonud.py", "Did you mean 'sound.py'?"),
        (f"--agents {PLUGINS}/sound.py", "choose one, as in sound.py:Random"),
    ],
)
def test_bad_flags_get_one_line_and_nothing_is_written(arguments, message, capsys, tmp_path):
    assert message in refusal(capsys, "run-all", *arguments.split(), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "seeds = ", "line 4|end of document"),
        (BASE + "seed = 2", "unknown key 'seed'. Did you mean 'seeds'?"),
        (BASE + "seeds = '2'", "whole number"),
        (BASE + "eval_actions = 'mean'", "mode, sample"),
        (BASE + "conditions = [{ noise_dim = 2 }]", "Did you mean 'noise_dims'?"),
        (BASE + "conditions = [{ noise_pixels = 2 }]", "Noisy-Pendulum-v1: noise_pixels needs image"),
        (BASE + "conditions = [{ noise_dims = [] }]", "at least one"),
        (BASE + "conditions = [{ g = 'strong' }]", "Noisy-Pendulum-v1"),
        (BASE.replace('["ppo"]', '"ppo"'), "agents must be a list"),
        (BASE.replace('"ppo"', "{ name = 'x' }"), "needs the key 'agent'"),
        (BASE.replace('"ppo"', "{ agent = 'ppo', sweep = { gamma = 0.9 } }"), "table of lists"),
        ("", "needs the key 'envs'"),
        (BASE.encode("utf-16"), "save it as UTF-8"),
        ("#" * 1_000_001, "limit"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_broken_suite_gets_one_line(text, message, capsys, tmp_path):
    (tmp_path / "mine.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    error = refusal(capsys, "run-all", "--suite", tmp_path / "mine.toml", "--out", tmp_path / "out")
    assert any(part in error for part in message.split("|"))


def test_an_unwritable_folder_and_an_unknown_command(capsys, tmp_path):
    (tmp_path / "file").touch()
    assert "Choose another --out" in refusal(
        capsys, "run-all", "--agents", "ppo", "--out", tmp_path / "file" / "out"
    )
    assert "Did you mean 'run-all'?" in refusal(capsys, "runall")


def test_help_imports_nothing_slow():
    code = """
import contextlib, sys
from benchmark.cli import COMMANDS, main
for arguments in [[], *([name] for name in COMMANDS)]:
    with contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
sys.exit(str({"numpy", "torch", "pandas", "gymnasium"} & sys.modules.keys()))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.strip() == "set()" and "--dry-run" in done.stdout


def test_list_shows_every_env_agent_and_suite(capsys):
    from distractor_envs import ENV_IDS

    assert main(["list"]) == 0
    words = set(capsys.readouterr().out.replace(",", " ").split())
    assert {*ENV_IDS, "pilot", "gated-dreamer", "quick"} <= words


def test_estimates_come_from_the_most_similar_stored_run(tmp_path, monkeypatch):
    monkeypatch.setattr(estimate, "published_suites", list)
    monkeypatch.setattr(
        estimate, "_time_one_step", lambda protocol: 0.01 if "Acrobot" in protocol.env else 0.001
    )
    run = run_here("pilot", steps=1000, eval_every=1000, eval_episodes=1)
    Results(tmp_path).store(replace(run, cpu_seconds=3.2))  # 1.2 s of it for 1,200 simulator steps.
    costs = estimate.Costs(Results(tmp_path))

    def seconds(agent, env, **settings):
        return costs.seconds(jobs_for(agent, env, 2000, settings, eval_every=2000, eval_episodes=1)[0])

    assert seconds("pilot", "NoisyTV-Pendulum-v1") == pytest.approx(6.4)
    assert seconds("pilot", "Noisy-Acrobot-v1") == pytest.approx(2 * 2 + 2500 * 0.01)
    assert seconds("faulty.py:NanBonus", "Noisy-Pendulum-v1") == pytest.approx(6.4)
    assert seconds("sound.py:Random", "Noisy-Pendulum-v1") is None
    assert seconds("pilot", "Noisy-Pendulum-v1", bonus_weight=0.1) == pytest.approx(6.4)
    assert seconds("pilot", "Noisy-Pendulum-v1", n_epochs=100) is None


@pytest.mark.parametrize(("name", "runs"), [("dreamer", 12), ("awac-only", 3), ("pilot-short", 12)])
def test_an_agent_picked_from_a_suite_gets_exactly_its_own_runs(name, runs):
    suite = load_suite("low-data")
    picked = [job.key for job in plan(override(suite, agents=[name]))]
    assert picked == [job.key for job in plan(suite) if job.key.agent.name == name]
    assert len(picked) == runs
