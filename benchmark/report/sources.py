"""Reading results folders, and joining them with the published results."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path

from benchmark import store
from benchmark.conditions import describe
from benchmark.importing.records import ImportedRun, read_imported
from benchmark.keys import Protocol, RunKey
from benchmark.records import Run
from benchmark.report.trials import MISSING, Trial, absent_trial, trial_of_import, trial_of_run
from benchmark.suite import built_in_suites, load_suite
from distractor_envs.checks import check_choice

LEFT_OUT = "Left out: "


@dataclass
class Study:
    """The runs that one set of tables shows."""

    name: str = ""
    runs: dict[RunKey, Run] = field(default_factory=dict)
    imported: dict[str, ImportedRun] = field(default_factory=dict)
    expected_ids: set[str] = field(default_factory=set)
    published: set[Protocol] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def add_runs(self, runs: Iterable[Run]) -> None:
        """A key that is here already keeps its run, unless that one failed."""
        for run in runs:
            if run.key not in self.runs or self.runs[run.key].error is not None:
                self.runs[run.key] = run

    def add_folder(self, folder: Path) -> list[Run]:
        results = store.Results(folder)
        runs, problems = results.read_all()
        imported, import_problems = read_imported(folder)
        if not runs and not imported:
            raise ValueError([*problems, *import_problems, _why_empty(folder)][0])
        self.add_runs(runs)
        for run in imported:
            if self.imported.setdefault(run.id, run) != run:
                raise ValueError(f"{run.path(folder)} contradicts the same imported run in another folder.")
        self.notes += [LEFT_OUT + problem for problem in problems + import_problems]
        # A damaged file's name still says which run it was.
        self.expected_ids |= {
            *results.planned_ids(),
            *(path.stem for path in folder.glob("runs/[!.]*.json") if problems),
        }
        return runs

    def add_published(self, folder: Path) -> list[Run]:
        """A published folder has no plan to show what is missing, so its suite's size stands in."""
        runs = self.add_folder(folder)
        if folder.name in built_in_suites():
            suite = load_suite(folder.name)
            if (count := suite.count_own(runs)) < suite.size:
                self.notes.append(f"Only {count:,} of the {suite.size:,} runs of {suite.name} are published.")
        return runs

    def join(self, suite: str, published: Iterable[Run]) -> None:
        """Add the runs whose protocols are here already."""
        protocols, before = {key.protocol for key in self.runs}, len(self.runs)
        self.add_runs(run for run in published if run.key.protocol in protocols)
        if added := len(self.runs) - before:
            self.notes.append(f"Joined with {added:,} published runs of the suite {suite}.")

    def join_other_agents(self) -> None:
        """Add the published rivals of the agents that are here."""
        agents, envs = {key.agent for key in self.runs}, {key.protocol.env for key in self.runs}
        for suite in store.published_suites():
            results = store.Results(store.PUBLISHED / suite)
            runs = (run for env in sorted(envs) for run in results.read_all(f"{env}_*")[0])
            self.join(suite, (run for run in runs if run.key.agent not in agents))

    def trials(self, step: int | None) -> tuple[list[Trial], list[str]]:
        """Every run up to the step, with one marked as missing for each that was planned; and notes."""
        limit = math.inf if step is None else step
        trials = [trial_of_run(run, limit) for run in self.runs.values()]
        trials += [trial_of_import(run, limit) for run in self.imported.values()]
        absent = self.expected_ids - {key.id for key in self.runs}
        trials += [absent_trial(key, MISSING) for key in self._keys_of(absent)]
        unfinished = [f"{len(absent):,} planned runs have no result; `benchmark status` lists them."]
        return trials, self.notes + unfinished * bool(absent)

    def _keys_of(self, ids: set[str]) -> list[RunKey]:
        """An ID ends in a digest, so try the protocols and agents that its readable start allows."""
        seeds = defaultdict(set)
        for match in filter(None, (re.fullmatch(r"(.*)_s(\d+)_\w+", run_id) for run_id in ids)):
            seeds[match[1]].add(int(match[2]))
        if not seeds:
            return []
        agents = dict.fromkeys(key.agent for key in self.runs)
        keys = (
            RunKey(protocol, agent, seed)
            for protocol in dict.fromkeys(key.protocol for key in self.runs)
            for agent in agents
            for seed in seeds.get(RunKey(protocol, agent, 0).id.rpartition("_s0_")[0], ())
        )
        return [key for key in keys if key.id in ids]


def _why_empty(folder: Path) -> str:
    inside = sorted({path.parent for name in ("runs", "imported") for path in folder.glob(f"*/{name}")})
    if inside:
        return f"{folder} holds no results itself. Did you mean {' or '.join(map(str, inside[:3]))}?"
    return f"{folder} holds no results; `benchmark run-all` and `benchmark import` store them."


def load_studies(folders: list[Path], suite: str | None = None, join: bool = True) -> list[Study]:
    """The folders and the published suite as one study or, with neither, each published suite."""
    suites = store.published_suites()
    if not folders and suite is None:
        if not suites:
            raise ValueError("no results are published here; name a results folder.")
        return [study for name in suites for study in load_studies([], name)]
    study = Study(suite or "")
    for folder in folders:
        study.add_folder(folder)
    own = dict.fromkeys(key.protocol for key in study.runs)
    published: dict[Protocol, str] = {}
    if suite is not None:
        runs = study.add_published(store.PUBLISHED / check_choice("published suite", suite, suites))
        published = {run.key.protocol: suite for run in runs}
    elif join and own:
        for name in suites:
            runs, problems = store.Results(store.PUBLISHED / name).read_all()
            published |= {run.key.protocol: name for run in runs}
            study.join(name, runs)
            study.notes += [LEFT_OUT + problem for problem in problems]
    study.published = set(published)
    study.notes += _why_not_joined([protocol for protocol in own if protocol not in published], published)
    return [study]


def _why_not_joined(protocols: list[Protocol], published: dict[Protocol, str]) -> list[str]:
    tasks: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for protocol in protocols:
        if found := nearest_differences(protocol, published):
            nearest, cause = found
            tasks[published[nearest], cause][f"{protocol.task} ({describe(protocol.options)})"] = None
    return [
        f"Not comparable with the published suite {suite}: {cause}. This applies to {', '.join(names)}."
        for (suite, cause), names in tasks.items()
    ]


def nearest_differences(own: Protocol, others: Iterable[Protocol]) -> tuple[Protocol, str] | None:
    """The most alike protocol of the same task, by preference under the same noise, and how it differs."""
    candidates = [(other, differences(own, other)) for other in others if other.task == own.task]
    if not candidates:
        return None
    nearest, causes = min(candidates, key=lambda pair: (pair[0].options != own.options, len(pair[1])))
    return nearest, "; ".join(causes)


def differences(own: Protocol, other: Protocol) -> list[str]:
    """The fields in which two protocols of one task differ."""
    names = [one.name for one in fields(Protocol) if one.name not in ("env", "options")]
    here, there = ({name: getattr(one, name) for name in names} | one.options for one in (own, other))
    return [
        f"{name} is {here.get(name)}, not {there.get(name)}"
        for name in here | there
        if here.get(name) != there.get(name)
    ]
