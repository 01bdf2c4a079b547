"""Checking a results folder against its suite, and copying it among the published results."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmark import store
from benchmark.conditions import describe
from benchmark.keys import AgentKey, Protocol, RunKey
from benchmark.plan import plan
from benchmark.records import Run
from benchmark.report.labels import label_entrants
from benchmark.report.published_tables import write_tables
from benchmark.report.sources import Study, load_studies, nearest_differences
from benchmark.report.trials import Entrant
from benchmark.report.wording import counted, printable
from benchmark.suite import DEFAULT_SUITE, Suite, built_in_suites, load_suite

MOST_LISTED = 3


def find_suite(folder: Path, name_or_file: str | None) -> Suite:
    """By default the published suite that shares a protocol with the folder, or the one it is named after."""
    if name_or_file is None:
        (study,) = load_studies([folder], join=False)
        own = {key.protocol for key in study.runs}
        shared = {
            name: len(own & {run.key.protocol for run in store.Results(store.PUBLISHED / name).read_all()[0]})
            for name in store.published_suites()
        }
        named = folder.resolve().name if folder.resolve().name in built_in_suites() else DEFAULT_SUITE
        name_or_file = max(shared, key=shared.__getitem__) if any(shared.values()) else named
    return load_suite(name_or_file)


def check_submission(folder: Path, suite: Suite, target: Path) -> tuple[list[Run], list[str]]:
    """The runs to add to `target`, and notes. Raises ValueError with every fault."""
    study = Study()
    runs = study.add_folder(folder)
    stored = store.Results(target).read_all()[0] if target.is_dir() else []
    published = {run.key for run in stored if run.error is None}
    planned = [job.key for job in plan(suite)]
    protocols = dict.fromkeys(key.protocol for key in planned)
    faults = [note.removeprefix("Left out: ") for note in study.notes]
    if study.imported:
        faults.append("It holds imported runs, and self-reported results are not published.")
    for protocol in dict.fromkeys(run.key.protocol for run in runs):
        if protocol not in protocols:
            nearest = nearest_differences(protocol, protocols)
            faults.append(
                f"{_place(protocol)} is not in the suite" + (f": {nearest[1]}." if nearest else ".")
            )

    known = {key.agent for key in (*planned, *published)}
    agents = dict.fromkeys(run.key.agent for run in runs if run.key.protocol in protocols)
    labels = label_entrants(Entrant(agent.name, agent) for agent in (*agents, *known))
    required: list[RunKey] = []
    for agent in agents:
        label, keys = labels[Entrant(agent.name, agent)], _required(agent, planned)
        if agent not in known and label != agent.name:
            faults.append(f"{label} shares its name with another revision or other settings; rename it.")
        faults += _gaps(label, [key for key in keys if key not in published], study.runs)
        required += keys
    if faults:
        lines = [f"{folder} cannot be submitted to the suite {suite.name}:", *map(printable, faults)]
        raise ValueError("\n  ".join(lines))

    own = [study.runs[key] for key in required if key in study.runs]
    new = [run for run in own if run.key not in published]
    left_out = {"published already": len(own) - len(new), "beyond the suite's plan": len(runs) - len(own)}
    return new, [f"Left out {counted(count, 'run')} {why}." for why, count in left_out.items() if count]


def _gaps(label: str, keys: list[RunKey], runs: dict[RunKey, Run]) -> Iterator[str]:
    failed = [key for key in keys if key in runs and runs[key].error is not None]
    for what, some in (("failed run", failed), ("missing run", [key for key in keys if key not in runs])):
        if some:
            listing = [f"{_place(key.protocol)} seed {key.seed}" for key in some[:MOST_LISTED]]
            more = " and more" * (len(some) > MOST_LISTED)
            yield f"{label} has {counted(len(some), what)}: {', '.join(listing)}{more}."


def _place(protocol: Protocol) -> str:
    return f"{protocol.task} ({describe(protocol.options)})"


def _required(agent: AgentKey, planned: list[RunKey]) -> list[RunKey]:
    """What the suite plans for this agent. A newcomer runs every protocol, on the seeds that all have."""
    if own := [key for key in planned if key.agent == agent]:
        return own
    seeds: dict[Protocol, dict[AgentKey, int]] = defaultdict(dict)
    for key in planned:
        seeds[key.protocol][key.agent] = key.seed + 1  # A plan is in order of seed.
    return [
        RunKey(protocol, agent, seed) for protocol in seeds for seed in range(min(seeds[protocol].values()))
    ]


def lay_out(runs: list[Run], target: Path) -> None:
    for run in runs:
        store.Results(target).store(run)
    write_tables(target)
