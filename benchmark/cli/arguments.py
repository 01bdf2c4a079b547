"""Argument types that several commands share."""

import argparse
import tomllib
from typing import Any


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def integers(text: str) -> list[int]:
    try:
        return [int(number) for number in names(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected whole numbers such as 0,5, not {text!r}") from None


def setting(text: str) -> tuple[str, str, Any]:
    """[AGENT:]NAME=VALUE as (agent, name, value). The value is TOML or, failing that, text."""
    target, equals, value = text.partition("=")
    agent, _, name = target.strip().rpartition(":")
    if not equals or not name:
        raise argparse.ArgumentTypeError(
            f"expected [AGENT:]NAME=VALUE, such as pilot:bonus_weight=0.1, not {text!r}"
        )
    try:
        return (
            agent,
            name,
            tomllib.loads(f"value = {value.lower() if value in ('True', 'False') else value}")["value"],
        )
    except tomllib.TOMLDecodeError:
        return agent, name, value


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        type=setting,
        action="append",
        default=[],
        metavar="[AGENT:]NAME=VALUE",
        help="a setting for one agent or for all; may be repeated",
    )
