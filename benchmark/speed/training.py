"""Our PPO agents beside stock Stable-Baselines3 and SBX, through each interface that users call.

All have two 64×64 tanh networks (or SB3's CNN), rollouts of 2048 steps, and 10 epochs of minibatches
of 64. Ours also normalise, and their bonus never fades, which is their slowest case.
"""

import importlib.util
import math
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import pandas as pd
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from tqdm import tqdm

from agents.sb3 import suitable_policy
from benchmark.plan import plan
from benchmark.plugins.sources import find_source
from benchmark.running.memory import release_finished_run
from benchmark.suite import Entry, Group, Suite
from distractor_envs import opengl
from distractor_envs.catalogue import IMAGE_TASKS

OUR_AGENTS = ("ppo", "pilot", "icm", "re3", "rnd", "l2")
INTERFACES = ("one-env", "vector", "run-all")
ROLLOUT, ENVS = 2048, 8
IMAGE_ROLLOUT = 256  # A step costs the same in a shorter rollout, and the matrix ends sooner.
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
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
                usable = peers[:1] if env.endswith(IMAGE_TASKS) else peers  # SBX's PPO has no CNN.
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
    if not opengl.is_needed(cell.env, None):
        os.environ["MUJOCO_GL"] = "off"  # As in a worker, and for the peers too.
    rollout = IMAGE_ROLLOUT if cell.env.endswith(IMAGE_TASKS) else ROLLOUT
    started = time.perf_counter()
    train = _run_as_run_all(cell, rollout) if cell.interface == "run-all" else _learner(cell, rollout)
    train(rollout)
    first = time.perf_counter() - started
    # Each run of run-all builds its envs and agent anew. That is start-up, so we take the difference.
    base_steps = rollout if cell.interface == "run-all" else 0
    base_seconds = _seconds(train, base_steps) if base_steps else 0.0
    steps, spent = 0, 0.0
    while spent < seconds / 2:
        steps = rollout * max(1, round(steps / rollout * min(20, seconds / max(spent, 1e-3))))
        spent = max(_seconds(train, base_steps + steps) - base_seconds, 1e-3)
    return {
        "µs/step": spent / steps * 1e6,
        "start-up s": max(0.0, first - spent / steps * rollout),
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_BYTES / 1e6,
    }


def _seconds(train: Callable[[int], Any], steps: int) -> float:
    started = time.perf_counter()
    train(steps)
    return time.perf_counter() - started


def _learner(cell: Cell, rollout: int) -> Callable[[int], Any]:
    """A function that trains on for a number of steps."""
    options: dict[str, Any] = {"noise_dims": cell.noise_dims}
    count = 1 if cell.interface == "one-env" else ENVS
    env: Any
    if count == 1:
        env = gym.make(cell.env, **options)
    elif cell.agent in OUR_AGENTS:
        env = gym.make_vec(cell.env, count, **options)
    else:
        env = make_vec_env(lambda: gym.make(cell.env, **options), count)
    settings: dict[str, Any] = {"n_steps": rollout // count, "seed": 0, "device": "cpu"}
    algorithm: Any = stable_baselines3.PPO
    if cell.agent == "sbx":
        algorithm = importlib.import_module("sbx").PPO
    elif cell.agent in OUR_AGENTS:
        algorithm, settings = find_source(cell.agent, Path()).load(), settings | _SETTINGS
    policy = suitable_policy(
        stable_baselines3.PPO, getattr(env, "single_observation_space", env.observation_space)
    )
    model = algorithm(policy, env, **settings)
    model.set_logger(Logger(None, []))
    return lambda steps: model.learn(steps, reset_num_timesteps=False)


def _run_as_run_all(cell: Cell, rollout: int) -> Callable[[int], Any]:
    """A function that does what a worker does for one run: build, train, evaluate and save."""
    entry = Entry(cell.agent, settings=_SETTINGS | {"n_steps": rollout // ENVS})
    group = Group([cell.env], [entry], rollout, seeds=1, conditions=[{"noise_dims": cell.noise_dims}])
    (job,) = plan(Suite("speed", "", [group], Path()))

    def run(steps: int) -> None:
        episodes = min(10, max(1, round(steps / _STEPS_PER_EVAL_EPISODE)))
        protocol = replace(
            job.key.protocol, steps=steps, eval_every=10 * _STEPS_PER_EVAL_EPISODE, eval_episodes=episodes
        )
        replace(job, key=replace(job.key, protocol=protocol)).execution().run()
        release_finished_run()

    return run
