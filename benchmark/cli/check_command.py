"""`benchmark check`."""

import argparse

from benchmark.cli.arguments import add_settings, names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help="a name, FILE.py[:Class] or module:Class")
    parser.add_argument(
        "--envs",
        type=names,
        default=["Noisy-Pendulum-v1", "Noisy-CartPole-v1"],
        metavar="A,B",
        help="default: one with continuous and one with discrete actions",
    )
    parser.add_argument(
        "--steps", type=int, metavar="N", help="steps in each trial (default: as many as are quick)"
    )
    parser.add_argument(
        "--time-limit", type=float, default=60, metavar="SECONDS", help="for each trial (default: 60)"
    )
    add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    from benchmark.plan import Setting
    from benchmark.plugins.checking import check_agent

    settings = tuple(Setting(*one) for one in arguments.set)
    mistakes = 0
    for verdict in check_agent(
        arguments.agent, arguments.envs, settings, arguments.steps, arguments.time_limit
    ):
        print(verdict, flush=True)
        mistakes += len(verdict.mistakes)
    print("\nNo mistakes found." if not mistakes else "\nMend these, and check again.")
    return int(mistakes > 0)
