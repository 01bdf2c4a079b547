"""`benchmark list`."""

import argparse
import textwrap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", nargs="?", choices=["envs", "agents", "suites"], help="default: all three")


def run(arguments: argparse.Namespace) -> int:
    sections = {"envs": _envs, "agents": _agents, "suites": _suites}
    print("\n\n".join(text() for name, text in sections.items() if arguments.what in (None, name)))
    return 0


def _envs() -> str:
    from tabulate import tabulate

    from distractor_envs.catalogue import BATCHED_TASKS, TASKS

    rows = [
        [
            f"Noisy-{name}",
            f"NoisyTV-{name}",
            "" if task.family == "classic" else task.family,
            task.max_episode_steps,
            "yes" * (name in BATCHED_TASKS),
        ]
        for name, task in TASKS.items()
    ]
    return tabulate(rows, ["env", "with noise behind a remote", "extra", "steps", "batched"])


def _agents() -> str:
    from benchmark.plugins.sources import named_agents

    own = "or your own, as FILE.py[:Class] or module:Class (stable_baselines3:SAC)"
    return f"Agents: {', '.join(named_agents())}\n  {own}"


def _suites() -> str:
    from benchmark.store import PUBLISHED, Results, published_suites
    from benchmark.suite import built_in_suites, load_suite

    lines = ["Suites:"]
    for suite in map(load_suite, built_in_suites()):
        published = Results(PUBLISHED / suite.name).read_all()[0] if suite.name in published_suites() else []
        runs = f"{suite.size:,} runs, {suite.count_own(published):,} published"
        lines.append(
            textwrap.fill(f"  {suite.name} ({runs}). {suite.description}", 100, subsequent_indent="      ")
        )
    return "\n".join(lines)
