"""DreamerV3's scores.jsonl, Crafter's stats.jsonl, and the score files that both projects publish."""

import io
import json
from pathlib import Path
from typing import Any

from benchmark.importing.drafts import Draft, Findings
from benchmark.importing.records import TRAINING_CURVE, TRAINING_EPISODES

DREAMER_SCORE = "episode/score"
ACHIEVEMENT = "achievement_"
CRAFTER_ACHIEVEMENTS = 22

_Lines = dict[str, dict[str, Any]]
"""Objects by their place."""


def read_log(path: Path, text: str, findings: Findings) -> Draft:
    lines: _Lines = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            try:
                lines[f"{path}, line {number}"] = {**json.loads(line)}
            except ValueError, TypeError, RecursionError:
                findings.fault(f"{path}, line {number}", "the line is cut short or is not a JSON object")
    if scored := {place: line for place, line in lines.items() if DREAMER_SCORE in line}:
        return _dreamer_log(path, scored, findings)
    if any(name.startswith(ACHIEVEMENT) for line in lines.values() for name in line):
        return _crafter_stats(path, lines, findings)
    findings.raise_faults()
    raise ValueError(f"{path} has no line with DreamerV3's {DREAMER_SCORE!r} or Crafter's '{ACHIEVEMENT}…'.")


def _dreamer_log(path: Path, lines: _Lines, findings: Findings) -> Draft:
    draft, seen = Draft(path, str(path), TRAINING_EPISODES), dict[tuple[int, float], str]()
    for place, line in lines.items():
        if findings.add_score(draft, place, line.get("step"), line[DREAMER_SCORE]):
            first = seen.setdefault((draft.steps[-1], draft.returns[-1]), place)
            if first != place:
                findings.fault(place, f"a duplicate of {first.rpartition(', ')[2]}")
    if draft.steps != sorted(draft.steps):
        findings.notes.append(f"{path}: the steps go back, as when a run resumes. Every episode is kept.")
    return draft


def _crafter_stats(path: Path, lines: _Lines, findings: Findings) -> Draft:
    draft, step = Draft(path, str(path), TRAINING_EPISODES, env="Crafter-v1"), 0
    names = _achievement_names(str(path), {name for line in lines.values() for name in line})
    for place, line in lines.items():
        step += findings.count(place, "length", line.get("length"))
        _add_episode(
            draft, place, step, line.get("reward"), {name: line.get(name) for name in names}, findings
        )
    return draft


def _achievement_names(place: str, fields: set[str]) -> list[str]:
    names = sorted(name for name in fields if name.startswith(ACHIEVEMENT))
    if names and len(names) != CRAFTER_ACHIEVEMENTS:
        raise ValueError(
            f"{place} has {len(names)} achievements, and Crafter's score needs all {CRAFTER_ACHIEVEMENTS}."
        )
    return names


def _add_episode(
    draft: Draft, place: str, step: Any, score: Any, counts: dict[str, Any], findings: Findings
) -> None:
    if findings.add_score(draft, place, step, score):
        for name, count in counts.items():
            draft.achievements.setdefault(name.removeprefix(ACHIEVEMENT), []).append(
                findings.count(place, name, count)
            )


def read_published(path: Path, text: str, findings: Findings) -> list[Draft]:
    """A list of {task, method, seed, xs}, with a curve in `ys` or Crafter's episodes in `reward`."""
    try:
        runs = json.loads(text)
    except (ValueError, RecursionError) as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise ValueError(f"{path}{line}: the file is cut short or is not JSON ({error}).") from error
    if not isinstance(runs, list) or not all(isinstance(run, dict) for run in runs):
        raise ValueError(f"{path} must hold a list of runs, each with task, method, seed, xs and ys.")
    return [
        _published_run(path, f"{path}, run {number}", run, findings) for number, run in enumerate(runs, 1)
    ]


def _published_run(path: Path, place: str, run: dict[str, Any], findings: Findings) -> Draft:
    achievements = _achievement_names(place, set(run))
    scores = "reward" if achievements else "ys"
    names = ["xs", scores, *achievements]
    for name in names:
        if not isinstance(run.get(name), list) or len(run[name]) != len(run["xs"]):
            raise ValueError(f"{place} needs {name!r}, a list with one number for each point.")
    agent, env, seed = (
        None if run.get(name) is None else str(run[name]) for name in ("method", "task", "seed")
    )
    draft = Draft(path, place, TRAINING_EPISODES if achievements else TRAINING_CURVE, agent, env, seed)
    seen: dict[str, int] = {}
    for number, (step, score, *counts) in enumerate(zip(*(run[name] for name in names), strict=True), 1):
        point = f"{place}, point {number}"
        if (first := seen.setdefault(repr(step), number)) != number:
            findings.fault(point, f"a duplicate of point {first}, at step {step}")
        _add_episode(draft, point, step, score, dict(zip(achievements, counts, strict=True)), findings)
    return draft
