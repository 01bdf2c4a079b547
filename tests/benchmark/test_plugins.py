"""The three ways in, `new`, `check` and `watch`."""

import pytest
from PIL import Image, ImageSequence
from studies import PLUGINS, jobs_for, results_of, run_here

from benchmark.cli import main
from benchmark.plugins import checking
from benchmark.running.worker import Worker
from benchmark.store import Results

AGENT = """
import numpy as np
from agents import Agent
from helpers.torque import TORQUE

class Mine(Agent):
    def train(self, env, budget):
        env.reset()
        while True:
            env.step(np.zeros((1, 1)))

    def policy(self, deterministic, seed):
        return lambda obs: np.zeros((len(obs), 1))

    def diagnostics(self):
        return {"torque": TORQUE}
"""


def write_plugin(folder, torque, name="agents.py"):
    (folder / "helpers").mkdir(parents=True, exist_ok=True)
    (folder / "helpers" / "torque.py").write_text(f"TORQUE = {torque}")
    (folder / name).write_text(AGENT)


def torque_of(job):
    return job.execution().run().run.evaluations[-1].diagnostics["torque"]


@pytest.mark.parametrize(("name", "reference"), [("agents.py", "agents.py"), ("mine.py", "mine:Mine")])
def test_an_edit_to_an_imported_file_changes_the_key_but_not_a_planned_run(name, reference, tmp_path):
    write_plugin(tmp_path, 1, name)
    (planned,) = jobs_for(reference, folder=tmp_path, steps=10)
    (tmp_path / "unrelated.py").write_text("x = 1")
    assert jobs_for(reference, folder=tmp_path, steps=10)[0].key == planned.key
    write_plugin(tmp_path, 2, name)
    (edited,) = jobs_for(reference, folder=tmp_path, steps=10)
    (tmp_path / name).unlink()
    assert edited.key.id != planned.key.id and str(tmp_path) not in edited.key.text
    assert [torque_of(job) for job in (planned, edited, planned)] == [1, 2, 1]


def test_a_plugin_saved_on_windows_is_the_same_plugin(tmp_path):
    write_plugin(tmp_path, 1)
    (clean,) = jobs_for("agents.py", folder=tmp_path, steps=10)
    (tmp_path / "agents.py").write_bytes(b"\xef\xbb\xbf" + AGENT.replace("\n", "\r\n").encode())
    (windows,) = jobs_for("agents.py", folder=tmp_path, steps=10)
    assert windows.key == clean.key and torque_of(windows) == 1


def test_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "lab-1.0.dist-info").mkdir()
    (tmp_path / "lab-1.0.dist-info" / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (tmp_path / "lab-1.0.dist-info" / "entry_points.txt").write_text(
        "[distractor_benchmark.agents]\nlab = lab_agents:Random\n"
    )
    (tmp_path / "lab_agents.py").write_bytes((PLUGINS / "sound.py").read_bytes())
    monkeypatch.syspath_prepend(tmp_path)
    run = run_here("lab")
    assert run.key.agent.name == "lab" and run.evaluations[-1].diagnostics == {"steps": 400}


def test_a_broken_file_is_reported_with_its_line(tmp_path):
    (tmp_path / "mine.py").write_text("x = 1\nimport nowhere\n")
    with pytest.raises(ValueError, match=r"No module named 'nowhere' \(mine.py, line 2\)"):
        jobs_for("mine.py", folder=tmp_path)


def test_the_three_ways_in_share_one_table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["new", "bonus", "my_bonus.py"]) == main(["new", "agent", "my_agent.py"]) == 0
    assert (
        main(["new", "agent", "my_bonus.py"]) == 2
        and "Disagreement" in (tmp_path / "my_bonus.py").read_text()
    )
    names = ["my_bonus.py", "my_agent.py", "stable_baselines3:SAC", "sb3_contrib:RecurrentPPO", "pilot"]
    settings = ["my_bonus.py:members=2", "my_bonus.py:n_steps=8", "sb3_contrib:RecurrentPPO:n_steps=16"]
    (tmp_path / "mine.toml").write_text(
        f'envs = ["NoisyTV-Pendulum-v1"]\nagents = {names}\nsteps = 144\nseeds = 1\neval_every = 144'
    )
    flags = [flag for setting in settings for flag in ("--set", setting)]
    assert main(["run-all", "--suite", "mine.toml", "-j", "1", "--tensorboard", *flags]) == 0
    table = capsys.readouterr().out
    assert all(name in table for name in names)
    runs, _ = Results(tmp_path / "results" / "mine").read_all()
    assert {run.key.agent.source for run in runs} == set(names) and len(
        {run.key.protocol for run in runs}
    ) == 1

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for run in runs:
        (event,) = EventAccumulator(f"results/mine/tensorboard/{run.key.id}").Reload().Scalars("eval/return")
        assert (event.step, event.value) == (144, pytest.approx(sum(run.evaluations[0].returns) / 10))
        watch = ["watch", f"results/mine/runs/{run.key.id}.json", "--episode", "1", "--out", "run.gif"]
        if run.key.agent.source != "pilot":
            assert main(watch) == 2 and "--agent" in capsys.readouterr().err
            watch += ["--agent", run.key.agent.source]
        assert main(watch) == 0
        assert float(capsys.readouterr().out.split()[-1][:-1]) == pytest.approx(
            run.evaluations[0].returns[1], abs=0.5
        )


def test_watch_shows_the_noise(tmp_path):
    outcome = jobs_for("ppo", "Noisy-CartPole-v1")[0].execution().run()
    Results(tmp_path).store(outcome.run, outcome.weights)
    assert (
        main(
            ["watch", str(Results(tmp_path).run_path(outcome.run.key.id)), "--out", str(tmp_path / "run.gif")]
        )
        == 0
    )
    with Image.open(tmp_path / "run.gif") as gif:
        corners = {frame.convert("L").getpixel((gif.width - 5, 5)) for frame in ImageSequence.Iterator(gif)}
    assert len(corners) > 2 and len(results_of(tmp_path)) == 1


def test_the_starting_agent_learns():
    run = run_here("../../../benchmark/templates/agent.py", "Noisy-CartPole-v1", 60_000, eval_episodes=10)
    assert sum(run.evaluations[-1].returns) / 10 > 150


@pytest.fixture(scope="module")
def shared_worker():
    worker = Worker()
    yield worker
    Worker.close(worker)


@pytest.fixture
def check(shared_worker, monkeypatch, capsys):
    monkeypatch.setattr(shared_worker, "close", lambda: None)
    monkeypatch.setattr(checking, "Worker", lambda: shared_worker)
    return lambda *arguments: (main(["check", *map(str, arguments)]), capsys.readouterr().out)


@pytest.mark.parametrize("kind", ["bonus", "agent"])
def test_the_starting_points_pass_the_check(kind, check, tmp_path):
    main(["new", kind, str(tmp_path / "mine.py")])
    status, out = check(tmp_path / "mine.py")
    assert status == 0 and out.count("checked shapes") == 2


@pytest.mark.parametrize(
    ("name", "finding", "advice"),
    [
        ("Raises", "ZeroDivisionError: division by zero (faulty.py, line 19)", "Mend this error"),
        ("WrongShape", "the actions have shape", "a row for each env"),
        ("WideBonus", "one number per step", "over the last axis"),
        ("NanActions", "an action is not finite", "division by zero"),
        ("NanBonus", "is not finite", "division by zero"),
        ("Unseeded", "the same seed took different actions", "default_rng(seed)"),
        ("UnseededBonus", "the same seed took different actions", "draw from torch"),
        ("FixedSeed", "the seed is ignored", "constructor's `seed`"),
        ("SharesGenerator", "changed the training", "a new generator"),
        ("EditsObservations", "train() changes the observations", "Work on a copy"),
        ("EditingBonus", "changes rollout.next_obs in place", "Work on a copy"),
        ("NeverStops", "stepped on after the stop", "never BaseException"),
    ],
)
def test_check_finds_each_mistake_and_says_how_to_mend_it(name, finding, advice, check):
    status, out = check(f"{PLUGINS}/faulty.py:{name}", "--envs", "Noisy-Pendulum-v1")
    assert status == 1 and finding in out and advice in out and out.count("MISTAKE") == 1
