"""`benchmark new`."""

import argparse
from importlib import resources
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=["bonus", "agent"], help="a bonus for our PPO, or a whole agent")
    parser.add_argument("file", type=Path, metavar="FILE.py")


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.file
    if path.suffix != ".py":
        raise ValueError(f"the file's name must end in .py, as in {path}.py.")
    template = (
        resources.files("benchmark.templates").joinpath(f"{arguments.kind}.py").read_text(encoding="utf-8")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:  # Never over the user's work.
        file.write(template.replace("FILE", path.as_posix().replace('"', "")))
    print(
        f"Wrote {path}. Edit it, and then:\n  benchmark check {path}\n  benchmark run-all --agents {path},ppo"
    )
    return 0
