"""Checks of users' input. Each raises a one-line ValueError that names what is allowed."""

import difflib
import math
import numbers
from collections.abc import Collection
from typing import Any

_MOST_CHOICES_LISTED = 12


def check_choice(what: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    listed = len(choices) <= _MOST_CHOICES_LISTED
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(value).lower(), by_lower_case, n=1, cutoff=0.5 if listed else 0)
    message = f"unknown {what} {value!r}."
    if nearest:
        message += f" Did you mean {by_lower_case[nearest[0]]!r}?"
    if listed:
        message += f" Choose from: {', '.join(choices)}."
    raise ValueError(message)


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        allowed = f"of at least {low}" if high == math.inf else f"from {low:,} to {high:,}"
        raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or not low <= value <= high:
        allowed = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}"
        raise ValueError(
            f"{name} must be a finite number{allowed if low > -math.inf else ''}, not {value!r}."
        )
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{name} must be true or false, not {value!r}.")
    return value
