"""From files to stored runs. Everything is read and checked before anything is written."""

import contextlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmark.importing.drafts import Draft, Findings, tidy
from benchmark.importing.env_names import resolve_env
from benchmark.importing.files import read_text
from benchmark.importing.json_logs import read_log, read_published
from benchmark.importing.records import EVALUATION, TRAINING_EPISODES, ImportedRun
from benchmark.importing.sb3_logs import is_monitor, read_evaluations, read_monitors
from benchmark.importing.score_table import read_score_table
from benchmark.report.wording import printable
from benchmark.store import replacing

MAX_RUNS = 20_000
MAX_NAME_LENGTH = 200
_WORKBOOKS = (".xls", ".xlsx", ".ods", ".numbers")


@dataclass(frozen=True)
class Request:
    """What the user says about the files. It goes before what they say themselves."""

    agent: str | None = None
    env: str | None = None
    seed: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    training: bool = False
    decimal: str | None = None
    drop_non_finite: bool = False


def read_files(paths: list[Path], request: Request) -> tuple[list[ImportedRun], list[str]]:
    """The runs, and notes for the user. Raises ValueError with the file and line of each fault."""
    findings = Findings(request.drop_non_finite)
    drafts = _read_drafts(paths, request, findings)
    findings.raise_faults()
    if len(drafts) > MAX_RUNS:
        raise ValueError(
            f"these files hold {len(drafts):,} runs, and the limit for one import is {MAX_RUNS:,}."
        )
    for name in ("agent", "env", "seed"):
        own = {getattr(draft, name): draft.path for draft in drafts}
        if getattr(request, name) is None and None in own:
            raise ValueError(f"{own[None]} does not name the {name}; give --{name}.")
        if getattr(request, name) is not None and len(own.keys() - {None}) > 1:
            raise ValueError(f"--{name} would merge the different {name}s that the files name themselves.")
    runs: dict[str, tuple[Draft, ImportedRun]] = {}
    for draft in drafts:
        try:
            run = _complete(draft, request)
        except ValueError as error:
            findings.fault(draft.place, str(error).rstrip("."))
            continue
        if (first := runs.setdefault(run.id, (draft, run))[0]) is not draft:
            findings.fault(draft.place, f"a duplicate of {first.place}: both are {_describe(run)}")
    _check_spellings(runs.values(), findings)
    findings.raise_faults()
    if findings.dropped:
        findings.notes.append(
            f"Left out {len(findings.dropped):,} scores that are not finite, from {findings.dropped[0]} on."
        )
    return [run for _, run in runs.values()], findings.notes


def _check_spellings(runs: Iterable[tuple[Draft, ImportedRun]], findings: Findings) -> None:
    """SAC beside sac may be a slip or another agent, and a wrong guess would change the scores."""
    firsts: dict[tuple[str, str], tuple[str, str]] = {}
    for draft, run in runs:
        for what, name in (("agent", run.agent), ("env", run.env)):
            loose = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            first, place = firsts.setdefault((what, loose), (name, draft.place))
            if first != name:
                findings.fault(
                    draft.place,
                    f"the {what} {name!r} is {first!r} at {place}; use one spelling, or two names",
                )


def _read_drafts(paths: list[Path], request: Request, findings: Findings) -> list[Draft]:
    drafts: list[Draft] = []
    monitors: dict[Path, dict[Path, str]] = defaultdict(dict)
    for path in paths:
        suffix, before = Path(path.name.lower().removesuffix(".gz")).suffix, len(drafts)
        if suffix in _WORKBOOKS:
            raise ValueError(f'{path} is a workbook; save its sheet as "CSV UTF-8".')
        if suffix == ".npz":
            drafts.append(read_evaluations(path, findings))
        elif suffix == ".json":
            drafts += read_published(path, read_text(path), findings)
        elif suffix == ".jsonl":
            drafts.append(read_log(path, read_text(path), findings))
        elif not (text := read_text(path)).strip():
            findings.fault(str(path), "the file is empty")
        elif is_monitor(text):
            monitors[path.parent][path] = text
            continue
        else:
            measure = TRAINING_EPISODES if request.training else EVALUATION
            drafts += read_score_table(path, text, measure, request.decimal, findings)
        if len(drafts) == before and not findings.faults:
            findings.fault(str(path), "the file holds no scores")
    return drafts + [read_monitors(texts, request.decimal, findings) for texts in monitors.values()]


def _complete(draft: Draft, request: Request) -> ImportedRun:
    agent, env, seed = (
        _name(name, getattr(request, name), getattr(draft, name)) for name in ("agent", "env", "seed")
    )
    if whole := re.fullmatch(r"(\d+)([.,]00?)?", seed):  # As a spreadsheet may format it.
        seed = str(int(whole[1]))
    if not draft.steps:
        raise ValueError("the run has no scores")
    order = sorted(range(len(draft.steps)), key=lambda index: (draft.steps[index], draft.returns[index]))
    return ImportedRun(
        agent,
        *resolve_env(env, draft.options | request.options),
        seed,
        draft.measure,
        [draft.steps[index] for index in order],
        [draft.returns[index] for index in order],
        {name: [counts[index] for index in order] for name, counts in draft.achievements.items()},
        [path.name for path in (draft.path, *draft.other_paths)],
    )


def _name(what: str, given: str | None, found: str | None) -> str:
    name = tidy((found if given is None else given) or "")
    if not name:
        raise ValueError(f"the {what} is empty")
    if printable(name) != name or len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"the {what} must be up to {MAX_NAME_LENGTH} printable characters, not {name!r:.60}")
    return name


def _describe(run: ImportedRun) -> str:
    return f"seed {run.seed} of {run.agent} on {run.env}"


def store_runs(runs: list[ImportedRun], folder: Path, replace: bool = False) -> int:
    """Returns how many were not stored yet. No file takes its place until all are on disk."""
    changed = []
    for run in runs:
        path = run.path(folder)
        if replace or not path.exists():
            changed.append(run)
        elif ImportedRun.read(path) != run:
            raise ValueError(
                f"{path} already holds other scores for {_describe(run)}. Give another --agent or --seed, "
                "or --replace. Nothing was imported."
            )
    with contextlib.ExitStack() as stack:
        for run in changed:
            stack.enter_context(replacing(run.path(folder))).write_text(run.to_text(), encoding="utf-8")
    return len(changed)
