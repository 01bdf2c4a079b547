"""`benchmark watch`."""

import argparse
import os
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's file: DIR/runs/ID.json")
    parser.add_argument(
        "--agent", metavar="AGENT", help="for a plug-in: its file or module, as given to run-all"
    )
    parser.add_argument(
        "--episode", type=int, default=0, metavar="N", help="which evaluation episode (default: 0)"
    )
    parser.add_argument("--out", type=Path, metavar="FILE.gif", help="default: ID.gif")


def run(arguments: argparse.Namespace) -> int:
    from benchmark.watch import record_episode

    out = arguments.out or Path(f"{arguments.run.stem}.gif")
    if out.suffix.lower() != ".gif":
        raise ValueError(f"--out must end in .gif, as in {out.with_suffix('.gif')}.")
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # A GIF needs no display.
    total = record_episode(arguments.run, arguments.agent, arguments.episode, out)
    print(f"Wrote {out}: an episode with a return of {total:.1f}.")
    return 0
