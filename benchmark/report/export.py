"""Every stored episode as a row of CSV, which `benchmark import` reads back."""

import itertools
from collections.abc import Iterator
from typing import Any, TextIO

from benchmark.keys import canonical
from benchmark.report.labels import label_entrants
from benchmark.report.sources import Study
from benchmark.report.spreadsheets import write_csv
from benchmark.report.trials import Entrant
from distractor_envs.options import OPTION_NAMES

COLUMNS = [
    *("agent", "env", "seed", "step", "episode", "return"),
    *OPTION_NAMES,
    *("task_options", "length", "measure", "self_reported", "budget", "action_repeat", "eval_actions"),
    *("noise_revision", "tuning", "run"),
]


def export(study: Study, stream: TextIO) -> None:
    write_csv(stream, COLUMNS, itertools.chain(_own_rows(study), _imported_rows(study)))


def _option_columns(options: dict[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in options.items() if name not in OPTION_NAMES}
    noise = {name: options.get(name) for name in OPTION_NAMES} | {"task_options": others or None}
    return {
        name: canonical(value) if isinstance(value, list | dict) else value for name, value in noise.items()
    }


def _own_rows(study: Study) -> Iterator[dict[str, Any]]:
    labels = label_entrants(Entrant(key.agent.name, key.agent) for key in study.runs)
    for key, run in study.runs.items():
        shared = key.protocol.to_json() | _option_columns(key.protocol.options)
        shared |= {"agent": labels[Entrant(key.agent.name, key.agent)], "seed": key.seed, "run": key.id}
        shared |= {"budget": key.protocol.steps, "measure": "evaluation", "self_reported": False}
        for one in run.evaluations:
            for episode, (total, length) in enumerate(zip(one.returns, one.lengths, strict=True)):
                yield shared | {"step": one.step, "episode": episode, "return": total, "length": length}


def _imported_rows(study: Study) -> Iterator[dict[str, Any]]:
    for run_id, run in study.imported.items():
        shared = {"agent": run.agent, "env": run.env, "seed": run.seed, "measure": run.measure, "run": run_id}
        shared |= {**_option_columns(run.options), "self_reported": True}  # type: ignore[dict-item]
        for step, pairs in itertools.groupby(zip(run.steps, run.returns, strict=True), lambda pair: pair[0]):
            for episode, (_, total) in enumerate(pairs):
                yield shared | {"step": step, "episode": episode, "return": total}
