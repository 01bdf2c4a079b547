"""A CSV of scores: agent, env, seed, step and return, and whatever else `benchmark export` writes."""

import functools
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from benchmark.importing.drafts import Draft, Findings, tidy
from benchmark.importing.records import MEASURES
from benchmark.importing.sheets import read_sheet
from benchmark.report.spreadsheets import unprotect
from distractor_envs.checks import check_choice
from distractor_envs.options import OPTION_NAMES

_OPTION_COLUMNS = (*OPTION_NAMES, "task_options")
_SPELLINGS: dict[str, Collection[str]] = {
    "agent": ("algo", "algorithm", "method"),
    "env": ("env_id", "environment", "task"),
    "seed": (),
    "step": ("env_steps", "steps", "timestep", "timesteps"),
    "return": ("episode_return", "mean_return", "mean_reward", "returns", "reward", "score"),
    "episode": (),
    "measure": (),
    **dict.fromkeys(_OPTION_COLUMNS, ()),
}


def read_score_table(
    path: Path, text: str, measure: str, decimal: str | None, findings: Findings
) -> list[Draft]:
    sheet = read_sheet(path, text, _SPELLINGS, ["step", "return"], findings)
    steps, returns = sheet.numbers(["step", "return"], decimal)
    naming = [name for name in ("agent", "env", "seed", "measure", *_OPTION_COLUMNS) if name in sheet.columns]
    tidy_all = functools.cache(lambda cells: tuple(map(tidy, cells)))
    episodes = sheet.columns.get("episode")
    drafts: dict[tuple[str, ...], Draft] = {}
    seen: dict[tuple[Any, ...], str] = {}
    for row, place in enumerate(sheet.places):
        run = tidy_all(tuple(sheet.columns[name][row] for name in naming))
        if run not in drafts:
            drafts[run] = _start(
                path, place, {"measure": measure} | dict(zip(naming, run, strict=True)), findings
            )
        first = seen.setdefault((run, steps[row], episodes and episodes[row]), place)
        if first != place:
            findings.fault(place, f"a duplicate of {first.rpartition(', ')[2]}, {_sameness(sheet.columns)}")
        findings.add_score(drafts[run], place, steps[row], returns[row])
    if sheet.places and text[-1].isdigit():
        findings.notes.append(
            f"{sheet.places[-1]}: the file ends without a line break; check that its last number is whole."
        )
    return list(drafts.values())


def _sameness(columns: dict[str, list[str]]) -> str:
    """What two rows share, and which columns might have told them apart."""
    names = ("agent", "env", "seed", "step", "episode")
    filled = [name for name in names if any(map(str.strip, columns.get(name, ())))]
    lacking = " or ".join(repr(name) for name in names if name not in filled)
    return f"with the same {', '.join(filled)}" + f" (to part them, fill a column {lacking})" * bool(lacking)


def _start(path: Path, place: str, cells: dict[str, str], findings: Findings) -> Draft:
    agent, env, seed = (
        unprotect(cells[name]) if name in cells else None for name in ("agent", "env", "seed")
    )
    draft = Draft(path, place, cells["measure"].lower(), agent, env, seed)
    try:
        check_choice("measure", draft.measure, MEASURES)
        draft.options = {name: _option(cells[name]) for name in _OPTION_COLUMNS if cells.get(name)}
        own = draft.options.pop("task_options", {})
        if not isinstance(own, dict):
            raise ValueError(f"task_options must be a JSON object, not {own!r:.40}")
        draft.options |= own
    except ValueError as error:
        findings.fault(place, str(error).rstrip("."))
    return draft


def _option(text: str) -> Any:
    """Spreadsheets write TRUE and 0,5, and pandas writes 5.0 in a column with gaps."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?\d+([.,]\d+)?", text):
        number = float(text.replace(",", "."))
        return int(number) if number.is_integer() else number
    try:
        return json.loads(text)
    except json.JSONDecodeError, RecursionError:
        return text.lower()
