"""Vector envs that step all their copies of a task in one call."""

from gymnasium.vector import AutoresetMode

from distractor_envs.batched.env import BatchedEnv, Simulator
from distractor_envs.catalogue import Task
from distractor_envs.factory import make_raw_env
from distractor_envs.wrapper import AddNoise


def make_batched_env(
    task: Task, single: AddNoise, num_envs: int, max_episode_steps: int | None, autoreset_mode: AutoresetMode
) -> BatchedEnv:
    """`num_envs` copies of `single`, which the batch takes over."""
    simulator: Simulator
    if task.family == "dmc":
        from distractor_envs.batched.dmc import ControlSuiteSimulator

        simulator = ControlSuiteSimulator(task.name, single.unwrapped, num_envs)
    elif task.family == "box2d":
        from distractor_envs.batched.box2d import Box2DSimulator

        simulator = Box2DSimulator([make_raw_env(task) for _ in range(num_envs)])
    else:
        from distractor_envs.batched.classic import ClassicSimulator

        simulator = ClassicSimulator(task.name, single.unwrapped, num_envs)
    return BatchedEnv(simulator, single, max_episode_steps, autoreset_mode)
