import gzip
import io
import json
from pathlib import Path

import numpy as np
import pytest
from made_up_runs import seeds_of, stored
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.results_plotter import ts2xy

from benchmark.importing import files
from benchmark.importing.records import ImportedRun
from benchmark.records import NewerFormatError
from benchmark.report.boards import build_report
from benchmark.report.figures.catalogue import all_plots
from benchmark.report.scales import Scale
from benchmark.report.sources import load_studies
from benchmark.report.terminal import to_terminal

WHO = ("--agent", "a", "--env", "e", "--seed", "0")
MONITOR = '#{"t_start": 1.5, "env_id": "CartPole-v1"}\nr,l,t\n9.0,9,0.1\n12.0,12,0.2\n'
ACHIEVEMENTS = [f"achievement_{index}" for index in range(22)]


def report(*folders, **keywords):
    return build_report(load_studies(list(folders), join=False), **keywords)


def lines(*objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


def npz(**arrays):
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


def curves(method, task, finals, xs=(100, 200)):
    return [
        {"task": task, "method": method, "seed": seed, "xs": xs, "ys": [0, y]}
        for seed, y in enumerate(finals)
    ]


def test_sb3s_own_logs_read_as_sb3_reads_them(importer):
    logs = importer.root / "logs"
    callback = EvalCallback(
        make_vec_env("CartPole-v1", seed=1), n_eval_episodes=3, eval_freq=64, log_path=logs, verbose=0
    )
    env = make_vec_env("CartPole-v1", 2, seed=0, monitor_dir=logs)
    PPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=0).learn(256, callback)
    env.close()
    importer(sorted(logs.glob("*.monitor.csv")), "--agent", "ppo", "--seed", "0")
    runs = importer([logs / "evaluations.npz"], "--agent", "ppo", "--seed", "0", "--env", "CartPole-v1")
    by_measure = {run.measure: run for run in runs}
    steps, returns = ts2xy(load_results(logs), "timesteps")
    training = by_measure["training episodes"]
    assert (training.env, training.steps, training.returns) == ("CartPole-v1", list(steps), list(returns))
    rows = {row.label: row for row in report(importer.folder).boards[0].rows}
    assert rows.keys() == {"ppo [self-reported]", "ppo [self-reported, training episodes]"}
    (trial,) = rows["ppo [self-reported]"].cells[0].trials
    assert trial.steps == [128, 256] and trial.returns[-1] == pytest.approx(callback.last_mean_reward)


def test_training_episodes_are_scored_over_the_last_tenth(importer):
    log = lines({"step": 5, "fps": 9}, *({"step": 50 * i, "episode/score": i} for i in range(1, 41)))
    importer({"metrics.jsonl": log}, *WHO)
    for step, score in [(None, 38.5), (1000, 19.5)]:
        assert report(importer.folder, step=step).boards[0].rows[0].cells[0].final.value == score


def test_crafters_stats_and_published_episodes_give_its_score(importer):
    # Each achievement has the same rate, so the geometric mean is that rate.
    episodes = [
        {"length": 100, "reward": 1.1, **dict.fromkeys(ACHIEVEMENTS, count)} for count in (7, 0, 0, 0)
    ]
    published = {name: [one[name] for one in episodes] for name in episodes[0]}
    published |= {"task": "crafter-reward", "method": "a", "seed": "1", "xs": [100, 200, 300, 400]}
    importer({"stats.jsonl": lines(*episodes)}, "--agent", "a", "--seed", "0")
    importer({"scores.json": json.dumps([published])})
    for step, score in [(None, 25), (250, 50)]:
        (cell,) = report(importer.folder, step=step).boards[0].rows[0].cells
        assert (cell.arena.task, len(cell.trials)) == ("Crafter-v1", 2)
        assert cell.crafter_score.value == pytest.approx(score)


def test_published_curves_are_normalised_and_ranked_at_a_common_step(importer):
    runs = curves("long", "dmc_walker_walk", [100, 200], (200, 900)) + curves(
        "short", "dmc_walker_walk", [700, 702]
    )
    importer({"scores.json.gz": gzip.compress(json.dumps(runs).encode())})
    assert [row.unranked for row in report(importer.folder).boards[0].rows] == ["", "a run ends at step 200"]
    rows = report(importer.folder, step=200).boards[0].rows
    assert [(row.label, row.aggregates["iqm"].value) for row in rows] == [
        ("short [self-reported, training curve]", pytest.approx(0.701)),
        ("long [self-reported, training curve]", 0),
    ]
    assert "short (200)" in report(importer.folder, step=900).notes[0]


def test_imported_runs_meet_ours_only_at_a_common_step(importer):
    importer({"a.json": json.dumps(curves("ppo", "dmc_walker_walk", [900, 901], (500, 1000)))})
    stored(importer.folder, seeds_of("ppo", [100, 101]))
    apart, (together,) = report(importer.folder), report(importer.folder, step=1000).boards
    assert [len(board.rows) for board in apart.boards] == [1, 1] and "--step" in apart.notes[0]
    assert [(row.entrant.self_reported, str(row.ranks["iqm"])) for row in together.rows] == [
        (True, "1"),
        (False, "2"),
    ]
    assert all_plots(report(importer.folder, step=1000))


def test_tasks_without_a_scale_are_never_averaged(importer):
    importer({"a.json": json.dumps(curves("a", "pong", [10, 20]) + curves("a", "alien", [3000, 5000]))})
    apart = report(importer.folder)
    assert [board.rows[0].aggregates["iqm"].value for board in apart.boards] == [4000, 15]
    assert "plain returns" in to_terminal(apart)
    (board,) = report(importer.folder, scales={"pong": Scale(-20, 20), "alien": Scale(0, 10000)}).boards
    assert board.rows[0].aggregates["mean"].value == pytest.approx((0.875 + 0.4) / 2)


SCORE = {"step": 1, "episode/score": 2.0}
FAULTS = {
    "monitor.csv, line 4: the row has 2 of 3 cells": ("monitor.csv", MONITOR[:-6]),
    "monitor.csv, line 4: the time is None": ("monitor.csv", MONITOR[:-4]),
    "monitor.csv, line 3: the return is nan": ("monitor.csv", MONITOR.replace("9.0", "nan")),
    "monitor.csv, line 5: a duplicate of line 3": ("monitor.csv", MONITOR + "9.0,9,0.1\n"),
    "a.jsonl, line 2: the line is cut short": ("a.jsonl", lines(SCORE, SCORE)[:-5]),
    "a.jsonl, line 2: a duplicate of line 1": ("a.jsonl", lines(SCORE, SCORE)),
    "a.jsonl, line 1: the return is inf": ("a.jsonl", lines(SCORE | {"episode/score": np.inf})),
    "a.jsonl, line 1: the step must be": ("a.jsonl", lines({"episode/score": 1})),
    "a.jsonl has no line with": ("a.jsonl", lines({"loss": 1})),
    "needs all 22": ("stats.jsonl", lines({"length": 1, "reward": 1, "achievement_wake_up": 1})),
    "a.json, line 2: the file is cut short": ("a.json", '[\n{"task": '),
    "a.json: the file is cut short or is not JSON": ("a.json", "[" * 100_000),
    "a.json, run 1, point 2: the return is nan": ("a.json", json.dumps(curves("a", "e", [np.nan]))),
    "a.json, run 2: a duplicate of a.json, run 1": ("a.json", json.dumps(curves("a", "e", [1]) * 2)),
    "a.json, run 1 needs 'ys'": ("a.json", json.dumps(curves("a", "e", [1], (1, 2, 3)))),
    "a.json.gz is cut short": ("a.json.gz", gzip.compress(b"[]")[:-4]),
    "a.npz is cut short": ("a.npz", npz(timesteps=[1], results=[[1.0]])[:-30]),
    "a.npz lacks readable arrays": ("a.npz", npz(timesteps=[1], results=np.array([[Path()]], object))),
    "a.npz: 'results' must be": ("a.npz", npz(timesteps=[1, 2], results=[[1.0]])),
    "a.npz, evaluation 2: the return is nan": ("a.npz", npz(timesteps=[1, 2], results=[[1], [np.nan]])),
    "a.npz, evaluation 2: a duplicate": ("a.npz", npz(timesteps=[1, 1], results=[[1], [2]])),
    "is a workbook": ("a.xlsx", b"PK"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_and_nothing_is_imported(message, importer):
    assert message in importer.refusal(dict([FAULTS[message]]), *WHO)


def test_monitor_files_of_different_runs_are_not_merged(importer):
    assert "a duplicate" in importer.refusal({"s0/monitor.csv": MONITOR, "s1/monitor.csv": MONITOR}, *WHO)
    other_env = {"a.monitor.csv": MONITOR, "b.monitor.csv": MONITOR.replace("CartPole", "Acrobot")}
    assert "different envs" in importer.refusal(other_env, *WHO)


def test_an_npz_is_limited_by_its_unpacked_size(importer, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1_000_000)
    assert "unpacked" in importer.refusal({"a.npz": npz(timesteps=[1], results=np.zeros((1, 200_000)))}, *WHO)


def test_format_1_stays_readable_and_a_later_one_is_refused(tmp_path):
    frozen = Path(__file__).with_name("imported-format-1.json")
    run = ImportedRun.read(frozen)
    assert (run.agent, run.env, run.steps, run.returns) == (
        "sac",
        "Pendulum-v1",
        [100, 200],
        [-900.5, -150.25],
    )
    assert run.id == "Pendulum-v1_sac_s0_a6b7ef182ce5" and run.to_text() == frozen.read_text()
    (tmp_path / "later.json").write_text(
        frozen.read_text().replace('"format_version":1', '"format_version":2')
    )
    with pytest.raises(NewerFormatError, match="upgrade"):
        ImportedRun.read(tmp_path / "later.json")


def test_a_damaged_import_is_reported_and_loses_no_other(importer):
    runs = importer({"a.json": json.dumps(curves("a", "e", [1, 2]))})
    runs[0].path(importer.folder).write_text(runs[0].to_text()[:50])
    found = report(importer.folder)
    assert runs[0].id in found.notes[0] and found.boards[0].rows[0].cells[0].final.value == 2
