"""Whole studies: workers, resuming, faults, shards and Dask."""

import contextlib
import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from studies import PLUGINS, jobs_for, results_of, start, wait_until

from benchmark.cli import main
from benchmark.records import Run
from benchmark.running.worker import Worker
from benchmark.store import Results

STUDY = f"""
envs = ["NoisyTV-Pendulum-v1"]
agents = ["pilot", "{PLUGINS}/sound.py:Long"]
steps = 2400
seeds = 4
eval_every = 800
eval_episodes = 2
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The command, and the folder that it fills when run on one worker without interruption."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.toml").write_text(STUDY)
    command = ["run-all", "--suite", str(folder / "study.toml")]
    assert main([*command, "-j", "1", "--out", str(folder / "whole")]) == 0
    assert len(results_of(folder / "whole")) == 8
    return command, folder / "whole"


def stored(folder):
    return sorted(folder.glob("runs/*.json"))


def test_two_workers_and_merged_shards_give_the_results_of_one(study, tmp_path):
    command, whole = study
    for index in (1, 2):
        assert (
            main([*command, "-j", str(index), "--shard", f"{index}/2", "--out", str(tmp_path / str(index))])
            == 0
        )
        assert len(stored(tmp_path / str(index))) == 4
        shutil.copytree(tmp_path / str(index), tmp_path / "merged", dirs_exist_ok=True)
    assert results_of(tmp_path / "merged") == results_of(whole)


def test_only_missing_and_damaged_runs_are_done_again(study, tmp_path, capsys):
    command, whole = study
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    damaged, *others = stored(tmp_path)
    damaged.write_bytes(damaged.read_bytes()[:900])
    before = [path.read_bytes() for path in others]
    command = [*command, "--out", str(tmp_path), "-j", "1"]

    assert main(["status", str(tmp_path)]) == 0
    assert "7 done, 0 running, 0 failed, 1 waiting" in capsys.readouterr().out
    assert main([*command, "--seeds", "5", "--dry-run"]) == 0
    out, error = capsys.readouterr()
    assert f"10 runs: 7 stored in {tmp_path}, 3 to do." in out and "About " in out
    assert f"{damaged}: it is cut short" in error and len(stored(tmp_path)) == 8

    assert main([*command, "--seeds", "5"]) == 0
    assert [path.read_bytes() for path in others] == before  # Timings and all.
    now = results_of(tmp_path)
    assert len(now) == 10 and all(now[run_id] == result for run_id, result in results_of(whole).items())


def test_a_study_killed_at_random_moments_ends_with_the_same_results(study, tmp_path):
    command, whole = study
    command, moments = (
        [*command, "--out", tmp_path, "-j", "1", "--checkpoint-every", "0.05"],
        random.Random(0),
    )
    for kill in range(3):
        done, process = len(stored(tmp_path)), start(*command)
        wait_until(lambda done=done: len(stored(tmp_path)) > done)
        time.sleep(moments.uniform(0, 0.3))
        if kill == 2:  # One of the kills is sure to leave a checkpoint.
            wait_until(lambda: list(tmp_path.glob("checkpoints/[!.]*")))
        workers = psutil.Process(process.pid).children()
        process.kill()
        process.communicate()
        wait_until(lambda workers=workers: all(has_ended(worker) for worker in workers))
    assert len(stored(tmp_path)) < 8
    assert main(list(map(str, command))) == 0
    assert results_of(tmp_path) == results_of(whole)
    assert any(path.read_text() != "None" for path in tmp_path.glob("weights/*Long*"))  # It did resume.
    assert not list(tmp_path.glob("checkpoints/*"))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_ctrl_c_keeps_every_finished_run(study, tmp_path, capsys):
    command, whole = study
    process = start(
        *command,
        "--out",
        tmp_path,
        "-j",
        "1",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: main(["status", str(tmp_path)]) == 0 and "1 running" in capsys.readouterr().out)
    wait_until(lambda: len(stored(tmp_path)) >= 3)
    process.send_signal(signal.SIGINT)
    _, error = process.communicate(timeout=60)
    assert process.returncode == 130 and "Interrupted" in error and "Traceback" not in error
    kept = results_of(tmp_path)
    assert 3 <= len(kept) < 8 and all(results_of(whole)[run_id] == result for run_id, result in kept.items())


def test_two_commands_share_one_folder(study, tmp_path):
    command, whole = study
    processes = [start(*command, "--out", tmp_path, "-j", "1") for _ in range(2)]
    tables = [process.communicate(timeout=240)[0].partition("already.")[2] for process in processes]
    assert [process.returncode for process in processes] == [0, 0] and tables[0] == tables[1]
    assert results_of(tmp_path) == results_of(whole)


def test_a_full_disk_stops_the_study_and_loses_nothing(study, tmp_path, monkeypatch, capsys):
    command, whole = study
    write = Path.write_bytes

    def fill_up(path, content):
        if len(stored(tmp_path)) < 2 or path.parent.name != "runs":
            return write(path, content)
        write(path, content[:50])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert main([*command, "--out", str(tmp_path), "-j", "1"]) == 2
    assert "No space left on device. Earlier runs are safe" in capsys.readouterr().err
    kept = results_of(tmp_path)
    assert len(kept) == len(list((tmp_path / "runs").iterdir())) == 2
    assert all(results_of(whole)[run_id] == result for run_id, result in kept.items())


def test_faulty_runs_fail_alone_with_their_logs(tmp_path, capsys):
    causes = {
        "Raises": "division by zero",
        "Exits": "SystemExit",
        "NanActions": "not finite",
        "Dies": "process died (Killed)",
        "Hangs": "time limit of 8 s",
    }
    agents = [f"{PLUGINS}/faulty.py:{name}" for name in causes] + [f"{PLUGINS}/sound.py:Random"]
    flags = ["--envs", "Noisy-Pendulum-v1", "--seeds", "1", "--steps", "40", "--time-limit", "8", "-j", "2"]
    assert main(["run-all", "--agents", ",".join(agents), *flags, "--out", str(tmp_path)]) == 1
    assert "5 of 6 runs failed" in capsys.readouterr().err
    runs = {run.key.agent.name.partition(":")[2]: run for run in Results(tmp_path).read_all()[0]}
    assert runs.pop("Random").error is None
    logs = {name: Results(tmp_path).log_path(run.key.id).read_text() for name, run in runs.items()}
    assert all(
        causes[name] in run.error and causes[name] in logs[name] and not run.evaluations
        for name, run in runs.items()
    )
    assert [name for name, log in logs.items() if "about to divide" in log] == ["Raises"]
    main(["status", str(tmp_path)])
    assert "1 done, 0 running, 5 failed, 0 waiting" in capsys.readouterr().out


def test_dask_with_a_worker_killed_midway_gives_the_local_results(study, tmp_path):
    command, whole = study
    dask, address_file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        address_file,
    ]
    with contextlib.ExitStack() as cleanup:

        def launch(*arguments):
            process = subprocess.Popen([*dask, *arguments], cwd=tmp_path, stderr=subprocess.DEVNULL)
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            return process

        launch("scheduler", "--port", "0", *local)
        wait_until(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        workers = [launch("worker", "--nthreads", "1", "--no-nanny", *local) for _ in range(2)]
        address = json.loads(address_file.read_text())["address"]
        process = start(*command, "--scheduler", address, "--out", tmp_path / "out")
        cleanup.callback(process.kill)
        wait_until(lambda: stored(tmp_path / "out") and psutil.Process(workers[0].pid).children())
        assert len(stored(tmp_path / "out")) < 8
        workers[0].kill()
        _, error = process.communicate(timeout=240)
    assert process.returncode == 0, error
    assert results_of(tmp_path / "out") == results_of(whole)
    assert len(list(tmp_path.glob("out/weights/*"))) == 8


def test_the_ppo_agents_train_on_box2d_the_control_suite_and_crafter(tmp_path):
    (tmp_path / "families.toml").write_text("""
        envs = ["Noisy-LunarLanderContinuous-v3", "Noisy-walker-walk-v0", "Noisy-Crafter-v1"]
        conditions = [{ max_episode_steps = 20 }]
        agents = ["ppo", "pilot", "icm", "re3", "rnd", "l2"]
        steps = 64
        seeds = 1
        eval_every = 31
        eval_episodes = 1
    """)
    settings = ["--set", "num_envs=1", "--set", "n_steps=32", "--set", "batch_size=32", "--set", "n_epochs=2"]
    assert (
        main(
            [
                "run-all",
                "--suite",
                str(tmp_path / "families.toml"),
                "--out",
                str(tmp_path),
                "-j",
                "1",
                *settings,
            ]
        )
        == 0
    )
    runs = Results(tmp_path).read_all()[0]
    assert len(runs) == 18
    for run in runs:
        assert sum(run.training["episodes"]) == 3
        if "Crafter" in run.key.protocol.env:
            assert len(run.training["achievements"]) == 22 and "crafter" in run.versions
        elif "walker" in run.key.protocol.env:
            assert run.evaluations[0].returns != run.evaluations[1].returns  # The update came between them.


def test_a_run_stored_in_format_1_still_opens_whole():
    text = Path(__file__).with_name("run-format-1.json").read_text()
    run, document = Run.from_text(text), json.loads(text)
    assert run.key.id == "NoisyTV-Pendulum-v1_pilot_s0_0ed4e3e48707"
    assert run.key.to_json() == document["key"] and run.training == document["training"]
    assert [vars(one) for one in run.evaluations] == document["evaluations"]
    with pytest.raises(ValueError, match="upgrade"):
        Run.from_text(text.replace('"format_version":1', '"format_version":99'))
    with pytest.raises(ValueError, match="not finite"):
        Run.from_text(text.replace(str(run.evaluations[0].returns[0]), "NaN"))


def test_a_worker_keeps_no_finished_run_and_loads_opengl_only_for_pixels(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    seen = []
    with contextlib.closing(Worker()) as worker:
        for kind in ["state", "state", "state", "pixels"]:
            options = {"obs_type": kind, "max_episode_steps": 2}
            (job,) = jobs_for(
                "sound.py:Census", "Noisy-reacher-easy-v0", 4, conditions=[options], eval_every=4
            )
            run = worker.run(job, lambda progress: None).run
            seen.append(run.error or run.evaluations[-1].diagnostics)
    assert seen == [{"agents": 1, "opengl": 0}] * 3 + [{"agents": 1, "opengl": 1}]


def test_a_worker_without_opengl_gives_the_same_run():
    (job,) = jobs_for("ppo", "Noisy-walker-walk-v0", 80, conditions=[{"max_episode_steps": 5}])
    with contextlib.closing(Worker()) as worker:
        there, here = worker.run(job, lambda progress: None).run, job.execution().run().run
    assert (there.error, there.evaluations, there.training) == (None, here.evaluations, here.training)
