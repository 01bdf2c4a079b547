"""`benchmark speed`."""

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.cli.arguments import integers, names

if TYPE_CHECKING:
    import pandas as pd

_SECTIONS = {
    "agents": "PPO agents on one core. Start-up is after the imports, and includes any compilation.",
    "envs": "Envs on one core, with five noise dimensions, beside their libraries' own.",
    "matrix": "PPO agents on one core, on each family of tasks and through each interface.",
    "dreamer": "One update of Dreamer.",
}
_DEFAULTS = {
    "agents": (["Noisy-Pendulum-v1"], [5], ["vector", "run-all"]),
    "matrix": (
        ["Noisy-Pendulum-v1", "Noisy-LunarLanderContinuous-v3", "Noisy-walker-walk-v0", "Noisy-Crafter-v1"],
        [0, 5, 100],
        ["one-env", "vector", "run-all"],
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sections", nargs="*", metavar="|".join(_SECTIONS), help="default: agents and envs")
    add("--agents", type=names, metavar="A,B", help="for agents and matrix, as are the next four")
    add("--envs", type=names, metavar="A,B")
    add("--noise-dims", type=integers, metavar="0,5")
    add("--interfaces", type=names, metavar="one-env,vector,run-all")
    add("--seconds", type=float, default=1.5, help="how long to time each cell (default: 1.5)")
    add("--out", type=Path, metavar="DIR", help="also write each table to DIR/SECTION.csv")


def run(arguments: argparse.Namespace) -> int:
    from tabulate import tabulate

    from benchmark.running.provenance import machine
    from benchmark.store import write_atomically
    from distractor_envs.checks import check_choice

    sections = [check_choice("section", name, _SECTIONS) for name in arguments.sections or ["agents", "envs"]]
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
    print(", ".join(f"{name}: {value}" for name, value in machine().items()))
    for section in sections:
        table = _measure(section, arguments)
        print(
            f"\n{_SECTIONS[section]}\n{tabulate(table.to_dict('list'), 'keys', floatfmt='.2f')}", flush=True
        )
        if arguments.out:
            write_atomically(arguments.out / f"{section}.csv", table.round(2).to_csv(index=False))
    return 0


def _measure(section: str, arguments: argparse.Namespace) -> pd.DataFrame:
    if section == "dreamer":
        from benchmark.speed import dreamer

        return dreamer.measure()
    from benchmark.speed import envs

    if section == "envs":
        return envs.measure()

    from benchmark.conditions import resolve
    from benchmark.speed import training
    from distractor_envs.checks import check_choice, check_number

    default_envs, dims, interfaces = _DEFAULTS[section]
    env_ids = arguments.envs or [
        env_id for env_id in default_envs if envs.is_installed(env_id.partition("-")[2])
    ]
    dims = arguments.noise_dims or dims
    for env_id in env_ids:
        for count in dims:
            resolve(env_id, {"noise_dims": count})
    interfaces = [
        check_choice("interface", name, training.INTERFACES) for name in arguments.interfaces or interfaces
    ]
    agents = [
        check_choice("agent", name, training.OUR_AGENTS) for name in arguments.agents or training.OUR_AGENTS
    ]
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
    try:
        if cores:  # JAX would otherwise use every core.
            os.sched_setaffinity(0, {min(cores)})
        return training.measure(
            env_ids, dims, interfaces, agents, check_number("--seconds", arguments.seconds, 0.01)
        )
    finally:
        if cores:
            os.sched_setaffinity(0, cores)
