"""The speed command runs and adds up. Its figures are for people to judge."""

import pandas as pd
import pytest

from benchmark.cli import main
from benchmark.speed import envs


def test_the_agents_table(tmp_path):
    assert main(["speed", "agents", "--agents", "l2", "--seconds", "0.01", "--out", str(tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "agents.csv").query("agent != 'sbx'")
    assert list(zip(table.interface, table.agent, strict=True)) == [
        ("vector", "sb3"),
        ("vector", "l2"),
        ("run-all", "l2"),
    ]
    assert list(table["× sb3"]) == pytest.approx(list(table["µs/step"].iloc[0] / table["µs/step"]), rel=0.01)


def test_the_envs_table(monkeypatch):
    monkeypatch.setattr(envs, "ROUNDS", 1)
    monkeypatch.setattr(envs, "_VECTOR_TASKS", ("reacher-easy-v0",))
    table = envs.measure()
    assert list(table.task) == ["reacher-easy-v0", "Pendulum-v1", "MountainCarContinuous-v0", "Crafter-v1"]
    assert list(table["speed-up"] * table["ours µs"]) == pytest.approx(list(table["library µs"]))
