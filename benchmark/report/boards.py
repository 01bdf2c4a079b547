"""Which results may be ranked together. A board is one noise condition under one protocol, over tasks."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from benchmark.keys import Protocol, canonical
from benchmark.report.cells import Cell, Cells, gather
from benchmark.report.scales import Scale, built_in_scales
from benchmark.report.scoring import Row, Scorer
from benchmark.report.sources import Study
from benchmark.report.trials import MISSING, Arena, Entrant

# Logs of one study end a few episodes apart.
SAME_LENGTH = 0.95


@dataclass(frozen=True)
class Board:
    suite: str
    arenas: list[Arena]
    """One for each task, in order of name."""
    rows: list[Row]
    """Best first, and then the unranked."""
    scales: dict[str, Scale]
    step: int | None

    @property
    def normalised(self) -> bool:
        """Without a scale a task has a board to itself, ranked by plain return."""
        return self.arenas[0].task in self.scales

    @property
    def tasks(self) -> list[str]:
        return [arena.task for arena in self.arenas]

    @property
    def condition(self) -> str:
        return self.arenas[0].condition

    @property
    def settings(self) -> dict[str, Any]:
        """What its tasks' protocols share, besides the noise. Empty if all its results were imported."""
        return _settings(self.arenas[0].protocol)


@dataclass(frozen=True)
class Report:
    boards: list[Board] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def build_report(
    studies: list[Study], step: int | None = None, scales: dict[str, Scale] | None = None
) -> Report:
    report = Report()
    for study in studies:
        trials, notes = study.trials(step)
        if step is not None and all(trial.status == MISSING for trial in trials):
            report.notes.append(f"No run of {study.name or 'these'} has a score by step {step:,}.")
            continue
        cells = gather(trials)
        report.boards.extend(_boards(study, cells, step, built_in_scales() | (scales or {})))
        report.notes.extend(notes + _notes_on_steps(cells, step))
    if not report.boards and report.notes:
        raise ValueError(" ".join(report.notes))
    return report


def _boards(study: Study, cells: Cells, step: int | None, scales: dict[str, Scale]) -> Iterator[Board]:
    scorer = Scorer(cells, scales)
    groups = _group(list(cells), study.published, scales)
    twins = {tuple(map(_imported_twin, arenas)) for arenas in groups if arenas[0].protocol is not None}
    for arenas in groups:
        if step is None:
            columns = [cells[arena] for arena in arenas]
        elif tuple(arenas) in twins:
            continue  # A board of ours ranks these imported results on the very same tasks.
        else:  # Imported runs have no protocol, so only a common step lets them meet ours.
            columns = [cells[arena] | cells.get(_imported_twin(arena), {}) for arena in arenas]
        rows = scorer.rows(arenas, columns, _stopped_early(columns) if step is None else {})
        yield Board(study.name, arenas, rows, scales, step)


def _settings(protocol: Protocol | None) -> dict[str, Any]:
    shared = protocol.to_json() if protocol else {}
    return {name: value for name, value in shared.items() if name not in ("env", "options")}


def _group(arenas: list[Arena], published: set[Protocol], scales: dict[str, Scale]) -> list[list[Arena]]:
    groups: dict[Hashable, list[Arena]] = defaultdict(list)
    for arena in sorted(arenas, key=lambda arena: (arena.task.lower(), arena.task)):
        # A task that the published agents never ran stays off their board, or it would unrank them all.
        league = arena.protocol in published, None if arena.task in scales else arena.task
        groups[arena.condition, canonical(_settings(arena.protocol)), league].append(arena)
    return sorted(groups.values(), key=lambda group: _order(group[0]))


def _order(arena: Arena) -> tuple[Any, ...]:
    """Our own runs first, and within a budget from the clean task to the trickiest noise."""
    settings, options = _settings(arena.protocol), arena.options
    return (
        arena.protocol is None,
        -settings.get("steps", 0),
        canonical(settings),
        arena.counter is not None,
        arena.condition.count(","),
        options["noise_pixels"],
        options["noise_dims"],
        arena.condition,
    )


def _imported_twin(arena: Arena) -> Arena:
    return Arena(arena.task, arena.condition, None, arena.options)


def _stopped_early(columns: list[dict[Entrant, Cell]]) -> dict[Entrant, int]:
    """The entrants with a run that ends well before a rival's on the same task, and that run's last step."""
    early: dict[Entrant, int] = {}
    for column in columns:
        ends = {who: [one.steps[-1] for one in cell.trials] for who, cell in column.items() if cell.trials}
        if len(ends) > 1:
            longest = max(map(max, ends.values()))
            early |= {who: min(own) for who, own in ends.items() if min(own) < SAME_LENGTH * longest}
    return early


def _notes_on_steps(cells: Cells, step: int | None) -> list[str]:
    if step is None:
        meet = any(arena.protocol is not None and _imported_twin(arena) in cells for arena in cells)
        return ["Give --step N to rank the self-reported results among the others."] * meet
    ends: dict[str, int] = {}
    for cell in (cell for column in cells.values() for cell in column.values()):
        for trial in cell.trials:
            if trial.steps[-1] < SAME_LENGTH * step:
                ends[cell.entrant.name] = min(trial.steps[-1], ends.get(cell.entrant.name, step))
    listing = ", ".join(f"{name} ({end:,})" for name, end in sorted(ends.items()))
    return [
        f"Some runs were last scored well before step {step:,}. The earliest of each agent: {listing}."
    ] * bool(ends)
