"""Stable-Baselines3's logs: `EvalCallback`'s evaluations.npz and `Monitor`'s monitor.csv."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmark.importing.drafts import Draft, Findings
from benchmark.importing.files import check_size
from benchmark.importing.records import EVALUATION, TRAINING_EPISODES
from benchmark.importing.sheets import read_sheet

_HEADER_LENGTH = 1000
_START = re.compile(r't_start"+: *(\d+\.?\d*)')
_ENV = re.compile(r'env_id"+: *"+([^"]+)')


def read_evaluations(path: Path, findings: Findings) -> Draft:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is cut short or is not an npz file.") from error
    check_size(path, size)
    try:
        with np.load(path, allow_pickle=False) as arrays:
            steps, results = np.asarray(arrays["timesteps"]), np.asarray(arrays["results"])
    except (ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} lacks readable arrays 'timesteps' and 'results' ({error}).") from error
    if results.ndim != 2 or steps.shape != results.shape[:1]:
        raise ValueError(
            f"{path}: 'results' must be [evaluations, episodes] and 'timesteps' [evaluations], "
            f"not {list(results.shape)} and {list(steps.shape)}."
        )
    draft, seen = Draft(path, str(path), EVALUATION), dict[Any, int]()
    for number, (step, returns) in enumerate(zip(steps.tolist(), results.tolist(), strict=True), 1):
        place = f"{path}, evaluation {number}"
        if seen.setdefault(step, number) != number:
            findings.fault(place, f"a duplicate of evaluation {seen[step]}, at step {step}")
        for score in returns:
            findings.add_score(draft, place, step, score)
    return draft


class _Episode(NamedTuple):
    ended: float
    place: str
    length: int
    score: Any


def is_monitor(text: str) -> bool:
    return _START.search(text, 0, _HEADER_LENGTH) is not None or text.startswith("r,l,t")


def read_monitors(texts: dict[Path, str], decimal: str | None, findings: Findings) -> Draft:
    """One run from the files of its envs, merged in order of time as SB3's `load_results` does."""
    episodes, envs = [], set()
    for path, text in texts.items():
        start, env = _monitor_header(text)
        envs.add(env)
        sheet = read_sheet(path, text, dict.fromkeys("rlt", ()), list("rlt"), findings)
        seen: dict[tuple[Any, ...], str] = {}
        ended = start
        for place, score, length, seconds in zip(
            sheet.places, *sheet.numbers(list("rlt"), decimal), strict=True
        ):
            if not isinstance(seconds, float):
                findings.fault(place, f"the time is {seconds!r:.40}, as if the file were cut short")
                continue
            if (first := seen.setdefault((score, length, seconds), place)) != place:
                findings.fault(place, f"a duplicate of {first.rpartition(', ')[2]}")
            ended = max(ended, start + seconds)  # The clock starts again when a run resumes.
            episodes.append(_Episode(ended, place, findings.count(place, "length", length), score))
    path, *others = texts
    if len(envs) > 1:
        raise ValueError(
            f"the monitor files in {path.parent} are of different envs; import one run at a time."
        )
    if others:
        findings.notes.append(f"Read the {len(texts)} monitor files in {path.parent} as the envs of one run.")
    draft, step = Draft(path, str(path), TRAINING_EPISODES, env=envs.pop(), other_paths=others), 0
    for episode in sorted(episodes, key=lambda episode: episode.ended):
        step += episode.length
        findings.add_score(draft, episode.place, step, episode.score)
    return draft


def _monitor_header(text: str) -> tuple[float, str | None]:
    """The start time and the env. The first line is JSON, unless a spreadsheet has quoted it since."""
    start, env = _START.search(text, 0, _HEADER_LENGTH), _ENV.search(text, 0, _HEADER_LENGTH)
    return float(start[1]) if start else 0.0, env[1] if env and env[1] != "None" else None
