"""Our PPO agents beside stock Stable-Baselines3 and SBX, through each interface that users call.

All have two 64×64 tanh networks (or SB3's CNN), rollouts of 2048 steps, and 10 epochs of minibatches
of 64. Ours also normalise, and their bonus never fades, which is their slowest case.
"""

import importlib.util
import math
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import pandas as pd
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from tqdm import tqdm

from benchmark.plan import plan
from benchmark.plugins.sources import find_source
from benchmark.suite import Entry, Group, Suite
from distractor_envs.layouts import is_image

OUR_AGENTS = ("ppo", "pilot", "icm", "re3", "rnd", "l2")
INTERFACES = ("one-env", "vector", "run-all")
ROLLOUT, ENVS = 2048, 8
_SETTINGS = {"bonus_final_weight": 0.05}
_STEPS_PER_EVAL_EPISODE = 5000  # As in the PILOT paper: 10 episodes every 50,000 steps.


class Cell(NamedTuple):
    env: str
    noise_dims: int
    interface: str
    agent: str
    """One of ours, or the peer "sb3" or "sbx"."""


def measure(
    envs: list[str], noise_dims: list[int], interfaces: list[str], agents: list[str], seconds: float
) -> pd.DataFrame:
    """A row for each cell, timed for about `seconds` in a new process. The peers never evaluate."""
    peers = ["sb3"] + ["sbx"] * (importlib.util.find_spec("sbx") is not None)
    peer_interface = {"one-env": "one-env", "vector": "vector", "run-all": "vector"}
    cells: dict[Cell, None] = {}
    for env in envs:
        for dims in noise_dims:
            for interface in interfaces:
                usable = (
                    peers[:1] if "Crafter" in env or "CarRacing" in env else peers
                )  # SBX's PPO has no CNN.
                cells |= dict.fromkeys(Cell(env, dims, peer_interface[interface], peer) for peer in usable)
                cells |= dict.fromkeys(Cell(env, dims, interface, agent) for agent in agents)

    # Each cell is forked from a process that has only done the imports.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        timings = {
            cell: pool.submit(_time_cell, cell, seconds).result()
            for cell in tqdm(cells, disable=None, leave=False)
        }

    rows = []
    for cell, timing in timings.items():
        row = cell._asdict() | timing
        for peer in peers:
            theirs = timings.get(cell._replace(interface=peer_interface[cell.interface], agent=peer))
            row[f"× {peer}"] = theirs["µs/step"] / timing["µs/step"] if theirs else math.nan
        rows.append(row)
    return pd.DataFrame(rows)


def _time_cell(cell: Cell, seconds: float) -> dict[str, float]:
    torch.set_num_threads(1)
    started = time.perf_counter()
    train = _trainer(cell)
    train(ROLLOUT)
    first = time.perf_counter() - started
    times = [_seconds_per_step(train, ROLLOUT)]
    # Three spells of a third each, but run-all is one run, whose set-up and evaluations count.
    spells = 1 if cell.interface == "run-all" else 3
    if rollouts := int(seconds / spells / times[0] / ROLLOUT):
        times = [_seconds_per_step(train, rollouts * ROLLOUT) for _ in range(spells)]
    if cell.interface == "run-all" and int(seconds / times[0] / ROLLOUT) > 1.5 * max(rollouts, 1):
        times = [_seconds_per_step(train, int(seconds / times[0] / ROLLOUT) * ROLLOUT)]
    steady = statistics.median(times)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )
    return {"µs/step": steady * 1e6, "start-up s": max(0.0, first - steady * ROLLOUT), "peak MB": peak}


def _seconds_per_step(train: Callable[[int], Any], steps: int) -> float:
    started = time.perf_counter()
    train(steps)
    return (time.perf_counter() - started) / steps


def _trainer(cell: Cell) -> Callable[[int], Any]:
    """A function that trains for a number of steps."""
    options = {"noise_dims": cell.noise_dims}
    if cell.interface == "run-all":
        return lambda steps: _run_as_run_all(cell, steps)
    count = 1 if cell.interface == "one-env" else ENVS
    env: Any
    if count == 1:
        env = gym.make(cell.env, **options)  # type: ignore[arg-type]
    elif cell.agent in OUR_AGENTS:
        env = gym.make_vec(cell.env, count, **options)  # type: ignore[arg-type]
    else:
        env = make_vec_env(lambda: gym.make(cell.env, **options), count)  # type: ignore[arg-type]
    space = getattr(env, "single_observation_space", env.observation_space)
    policy = (
        "MultiInputPolicy"
        if isinstance(space, spaces.Dict)
        else "CnnPolicy"
        if is_image(space)
        else "MlpPolicy"
    )
    settings: dict[str, Any] = {"n_steps": ROLLOUT // count, "seed": 0, "device": "cpu"}
    algorithm: Any = stable_baselines3.PPO
    if cell.agent == "sbx":
        algorithm = importlib.import_module("sbx").PPO
    elif cell.agent in OUR_AGENTS:
        algorithm, settings = find_source(cell.agent, Path()).load(), settings | _SETTINGS
    model = algorithm(policy, env, **settings)
    model.set_logger(Logger(None, []))
    return lambda steps: model.learn(steps, reset_num_timesteps=False)


def _run_as_run_all(cell: Cell, steps: int) -> None:
    """What a worker does for one run: build, train, evaluate and save."""
    episodes = max(1, round(steps / _STEPS_PER_EVAL_EPISODE))
    group = Group(
        [cell.env],
        [Entry(cell.agent, settings=_SETTINGS)],
        steps,
        seeds=1,
        conditions=[{"noise_dims": cell.noise_dims}],
        eval_every=10 * _STEPS_PER_EVAL_EPISODE,
        eval_episodes=min(episodes, 10),
    )
    plan(Suite("speed", "", [group], Path()))[0].execution().run()
