"""One evaluation episode of a trained agent as a GIF, with the noise that it sees beside the task."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw

from agents import Agent, Policy
from benchmark.keys import RunKey
from benchmark.plugins import building
from benchmark.plugins.sources import find_source, named_agents
from benchmark.running.seeds import Seeds, seed_global_generators
from benchmark.store import Results, read_run, replacing
from distractor_envs import NOISE_REVISION
from distractor_envs.checks import check_integer

HEIGHT, PANEL_WIDTH, CAPTION_HEIGHT = 256, 96, 20
_SHORTEST_FRAME_SECONDS = 0.04
_MOST_TILES = 1024


def record_episode(run_path: Path, reference: str | None, episode: int, out: Path) -> float:
    """Write the GIF, and return the episode's return."""
    if run_path.is_dir():
        example = next(iter(sorted(run_path.glob("runs/*.json"))), run_path / "runs" / "ID.json")
        raise ValueError(f"{run_path} is a folder; choose one run, such as {example}.")
    key = read_run(run_path).key
    protocol, seeds = key.protocol, Seeds.of(key)
    check_integer("--episode", episode, 0, protocol.eval_episodes - 1)
    weights = Results(run_path.absolute().parent.parent).weights_path(key.id)
    if not weights.is_file():
        raise ValueError(
            f"there are no weights at {weights}. Published runs have none, nor have agents without save()."
        )
    with contextlib.closing(gym.make(protocol.env, render_mode="rgb_array", **protocol.options)) as env:
        agent = _trained_agent(key, reference, env, weights)
        policy_seed = seeds.evaluation_policy(protocol.steps)
        seed_global_generators(policy_seed)
        policy = agent.policy(protocol.eval_actions == "mode", policy_seed)
        step_seconds = 1 / env.metadata["render_fps"]
        every = math.ceil(_SHORTEST_FRAME_SECONDS / step_seconds)
        frames = []
        play = _play(env, policy, seeds.evaluation_envs(episode + 1)[-1], protocol.action_repeat)
        for step, (obs, noise_on, total) in enumerate(play):
            if step % every == 0:
                frames.append(_draw(env, obs, noise_on, f"step {step}   return {total:.1f}"))
    with replacing(out) as partial:
        frames[0].save(
            partial,
            "GIF",
            save_all=True,
            append_images=frames[1:],
            duration=1000 * every * step_seconds,
            loop=0,
        )
    return total


def _trained_agent(key: RunKey, reference: str | None, env: gym.Env, weights: Path) -> Agent:
    # A run's file may come from anyone, so it never chooses what gets imported.
    if reference is None and key.agent.source not in named_agents():
        raise ValueError(f"this run's agent is a plug-in; name it with --agent {key.agent.source}.")
    source = find_source(reference or key.agent.source, Path.cwd())
    kind = source.load()
    if (building.revision(source, kind), NOISE_REVISION) != (key.agent.revision, key.protocol.noise_revision):
        print(f"warning: {source.label} or the envs have changed since this run, so the episode may differ.")
    agent = building.build(
        kind, env.observation_space, env.action_space, Seeds.of(key).agent, key.agent.settings
    )
    try:
        agent.load(weights)
    except (NotImplementedError, RuntimeError) as error:
        raise ValueError(f"cannot load {weights}: {' '.join(str(error).split())}") from error
    return agent


def _play(env: gym.Env, policy: Policy, seed: int, action_repeat: int) -> Iterator[tuple[Any, bool, float]]:
    """Each simulator step's observation, whether noise shows in it, and the return so far."""
    total = 0.0
    obs, info = env.reset(seed=seed)
    yield obs, info["noise_on"], total
    while True:
        action = policy(
            {key: part[None] for key, part in obs.items()} if isinstance(obs, dict) else obs[None]
        )[0]
        for _ in range(action_repeat):
            obs, reward, terminated, truncated, info = env.step(action)
            total += float(reward)
            yield obs, info["noise_on"], total
            if terminated or truncated:
                return


def _draw(env: gym.Env, obs: Any, noise_on: bool, caption: str) -> Image.Image:
    """An image task shows the agent's own view. Noise dimensions are grey tiles, and black while off."""
    options = env.get_wrapper_attr("noise_options")
    if isinstance(obs, dict):
        view, noise = obs["image"], obs["noise"]
    elif obs.ndim == 3:
        view, noise = obs, np.zeros(0)
    else:
        view, noise = env.render(), env.get_wrapper_attr("unmix")(obs)[len(obs) - options.noise_dims :]
    scene = Image.fromarray(view)
    enlarging = scene.height < HEIGHT / 2
    scene = scene.resize(
        (round(scene.width * HEIGHT / scene.height), HEIGHT), Image.Resampling.NEAREST if enlarging else None
    )
    frame = Image.new("RGB", (scene.width + PANEL_WIDTH * bool(len(noise)), HEIGHT + CAPTION_HEIGHT))
    frame.paste(scene)
    if len(noise) and noise_on:
        shades = np.clip(128 + 50 * noise[:_MOST_TILES] / (options.noise_scale or 1), 0, 255).astype(np.uint8)
        columns = max(1, round(math.sqrt(len(shades) * PANEL_WIDTH / HEIGHT)))
        tiles = np.pad(shades, (0, -len(shades) % columns)).reshape(-1, columns)
        frame.paste(
            Image.fromarray(tiles).resize((PANEL_WIDTH, HEIGHT), Image.Resampling.NEAREST), (scene.width, 0)
        )
    ImageDraw.Draw(frame).text((4, HEIGHT + 4), f"{caption}   noise {'on' if noise_on else 'off'}", "white")
    return frame.quantize(method=Image.Quantize.FASTOCTREE)
