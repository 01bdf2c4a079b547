"""Names for entrants that tell them apart and say how they were measured."""

from collections import defaultdict
from collections.abc import Iterable

from benchmark.importing.records import EVALUATION
from benchmark.keys import AgentKey, canonical
from benchmark.report.trials import Entrant

SHORT_REVISION = 8


def label_entrants(entrants: Iterable[Entrant]) -> dict[Entrant, str]:
    """In order of label."""
    distinct = list(dict.fromkeys(entrants))
    namesakes: dict[str, list[AgentKey]] = defaultdict(list)
    for entrant in distinct:
        if entrant.key is not None:
            namesakes[entrant.name].append(entrant.key)
    labels = {}
    for entrant in distinct:
        if entrant.key is None:
            marks = ["self-reported", *[entrant.measure] * (entrant.measure != EVALUATION)]
        else:
            marks = _peculiarities(entrant.key, namesakes[entrant.name])
        labels[entrant] = entrant.name + f" [{', '.join(marks)}]" * bool(marks)
    return dict(sorted(labels.items(), key=lambda item: item[1]))


def _peculiarities(key: AgentKey, namesakes: list[AgentKey]) -> list[str]:
    marks = []
    if any(other.source != key.source for other in namesakes):
        marks.append(key.source)
    if others := {other.revision for other in namesakes} - {key.revision}:
        # A plug-in's revision may end in its hash, after the revision of what it builds on.
        short = key.revision[-SHORT_REVISION:]
        marks.append(f"rev {key.revision if any(one.endswith(short) for one in others) else short}")
    for name in sorted({name for other in namesakes for name in other.settings}):
        values = [
            canonical(one.settings[name]) if name in one.settings else "default" for one in (key, *namesakes)
        ]
        if len(set(values)) > 1:
            marks.append(f"{name}={values[0]}")
    return marks
