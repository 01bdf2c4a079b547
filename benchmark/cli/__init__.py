"""The `benchmark` command.

Each subcommand is a module here with `add_arguments(parser)` and `run(arguments) -> exit status`. A module
is imported only when its command is chosen, and leaves slow imports to `run`, so that help is instant.
"""

import argparse
import difflib
import importlib
import os
import signal
import sys
from typing import NoReturn

COMMANDS = {
    "run-all": "train and evaluate a suite, and print its leaderboard",
    "leaderboard": "rank stored or published results",
    "status": "show the done, running and failed runs of a results folder",
    "compare": "say whether one agent beats another",
    "figures": "save the leaderboard's figures as PNG, SVG or PDF",
    "export": "print every evaluation episode as CSV",
    "import": "store results that were made elsewhere",
    "submit": "check a results folder and lay it out for a pull request",
    "list": "list the envs, agents and suites",
    "new": "write a working bonus or agent to start from",
    "check": "look for the usual mistakes in an agent",
    "watch": "save a GIF of a trained agent and its noise",
    "speed": "time this package beside its peers",
}
BAD_INPUT, INTERRUPTED = 2, 130


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See `{self.prog} --help`.")


def main(argv: list[str] | None = None) -> int:
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        print(
            "\nInterrupted. What was finished is kept, and the same command does the rest.", file=sys.stderr
        )
        return INTERRUPTED
    except BrokenPipeError:  # As in `benchmark export DIR | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        from gymnasium.error import DependencyNotInstalled

        if not isinstance(error, ValueError | OSError | DependencyNotInstalled):
            raise
        if isinstance(error, OSError) and error.filename is not None:
            error = OSError(f"{error.filename}: {error.strerror}.")
        print("error:", error, file=sys.stderr)
        return BAD_INPUT


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0] in ("-h", "--help"):
        listing = "\n".join(f"  {name:<13}{summary}" for name, summary in COMMANDS.items())
        print(f"usage: benchmark COMMAND [--help]\n\nReinforcement learning under distraction.\n\n{listing}")
        return 0
    if argv[0] not in COMMANDS:
        raise ValueError(f"unknown command {argv[0]!r}. Did you mean {_nearest(argv[0], list(COMMANDS))!r}?")
    command = importlib.import_module(f"benchmark.cli.{argv[0].replace('-', '_')}_command")
    parser = Parser(prog=f"benchmark {argv[0]}", description=COMMANDS[argv[0]], allow_abbrev=False)
    command.add_arguments(parser)
    arguments, unknown = parser.parse_known_args(argv[1:])
    if unknown and unknown[0].startswith("-"):
        flag = unknown[0].partition("=")[0]
        raise ValueError(
            f"unknown flag {flag}. Did you mean {_nearest(flag, list(parser._option_string_actions))}?"
        )
    if unknown:
        parser.error(f"unexpected argument {unknown[0]!r}; lists are separated by commas")
    return command.run(arguments)


def _nearest(word: str, choices: list[str]) -> str:
    return difflib.get_close_matches(word, choices, n=1, cutoff=0)[0]
