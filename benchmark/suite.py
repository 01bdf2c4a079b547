"""Suites: TOML files that say what to run. `docs/studies.md` describes the format."""

import itertools
import math
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from benchmark.records import Run
from distractor_envs.checks import check_choice, check_flag, check_integer, check_number

SUITES = Path(__file__).with_name("suites")
DEFAULT_SUITE, SMOKE_SUITE = "quick", "smoke"
MAX_RUNS = 100_000
MAX_STEPS = 10**10
MAX_EVALUATIONS = 10_000
MAX_EVAL_EPISODES = 1000
MAX_FILE_BYTES = 1_000_000


@dataclass(frozen=True)
class Entry:
    """An agent in a suite. `sweep` maps settings to lists of values, and gives every combination."""

    agent: str
    name: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    sweep: dict[str, list[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _require(isinstance(self.agent, str), "agent", "text", self.agent)
        named = self.name is None or (
            isinstance(self.name, str) and self.name.strip() and self.name.isprintable()
        )
        _require(named, "name", "one line of text", self.name)
        _require(isinstance(self.settings, dict), "settings", "a table", self.settings)
        lists = isinstance(self.sweep, dict) and all(
            _is_list(values, object) for values in self.sweep.values()
        )
        _require(lists, "sweep", "a table of lists, such as {gamma = [0.9, 0.99]}", self.sweep)


@dataclass(frozen=True)
class Group:
    """Every env under every condition, for every agent and seed."""

    envs: list[str]
    agents: list[Entry]
    steps: int
    seeds: int = 3
    conditions: list[dict[str, Any]] = field(default_factory=lambda: [{}])
    eval_every: int | None = None
    eval_episodes: int = 10
    eval_actions: str = "mode"
    action_repeat: int = 1
    tuning: bool = False
    time_limit: float | None = None

    def __post_init__(self) -> None:
        _require(_is_list(self.envs, str), "envs", "a list of env IDs", self.envs)
        _require(_is_list(self.agents, Entry), "agents", "a list of agents", self.agents)
        _require(
            _is_list(self.conditions, dict), "conditions", "a list of tables of env options", self.conditions
        )
        check_integer("steps", self.steps, 1, MAX_STEPS)
        check_integer("seeds", self.seeds, 1, MAX_RUNS)
        if self.eval_every is not None:
            check_integer("eval_every", self.eval_every, math.ceil(self.steps / MAX_EVALUATIONS))
        check_integer("eval_episodes", self.eval_episodes, 1, MAX_EVAL_EPISODES)
        check_choice("eval_actions", self.eval_actions, ("mode", "sample"))
        check_integer("action_repeat", self.action_repeat, 1, 1000)
        check_flag("tuning", self.tuning)
        if self.time_limit is not None:
            check_number("time_limit", self.time_limit, 1)

    def condition_sweeps(self) -> list[dict[str, list[Any]]]:
        """Each condition with a list of values for every option."""
        return [{name: _swept(name, value) for name, value in options.items()} for options in self.conditions]

    @property
    def size(self) -> int:
        """The number of runs, counted without listing them."""
        conditions = sum(math.prod(map(len, sweep.values())) for sweep in self.condition_sweeps())
        agents = sum(math.prod(map(len, entry.sweep.values())) for entry in self.agents)
        return len(self.envs) * conditions * agents * self.seeds


@dataclass(frozen=True)
class Suite:
    name: str
    description: str
    groups: list[Group]
    folder: Path
    """Plug-in files that the suite names are relative to this."""

    @property
    def size(self) -> int:
        return sum(group.size for group in self.groups)

    def count_own(self, runs: Iterable[Run]) -> int:
        """How many of the runs are by this suite's agents, and not by later entrants."""
        own = {entry.agent for group in self.groups for entry in group.agents}
        return sum(run.key.agent.source in own for run in runs)


def combinations(sweep: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values()))


def built_in_suites() -> list[str]:
    return sorted(path.stem for path in SUITES.glob("*.toml"))


def load_suite(name_or_file: str) -> Suite:
    if name_or_file.lower().endswith(".toml"):
        path = Path(name_or_file)
    else:
        path = SUITES / f"{check_choice('suite', name_or_file, built_in_suites())}.toml"
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes, the limit for a suite.")
    try:
        shared = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        description, tables = shared.pop("description", ""), shared.pop("groups", [{}])
        _require(isinstance(description, str), "description", "text", description)
        _require(_is_list(tables, dict), "groups", "a list of tables, each under [[groups]]", tables)
        return Suite(path.stem, description, [_group(shared | table) for table in tables], path.parent)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text, which TOML requires; save it as UTF-8.") from error
    except ValueError as error:
        raise ValueError(f"in {path}: {error}") from error


def override(
    suite: Suite,
    agents: list[str] | None = None,
    envs: list[str] | None = None,
    noise_dims: list[int] | None = None,
    **values: Any,
) -> Suite:
    """The suite with the command line's values. None keeps the suite's own."""
    changes = {name: value for name, value in values.items() if value is not None}
    groups = suite.groups
    if envs is not None:
        groups = [replace(groups[0], envs=envs, conditions=[{}])]
    if noise_dims is not None:
        groups = [
            replace(g, conditions=[{**c, "noise_dims": noise_dims} for c in g.conditions]) for g in groups
        ]
    if agents is not None:
        _require(agents, "agents", "a list of names", agents)
        # An agent that the suite lists under this name keeps the suite's settings and its groups.
        known = {entry.name or entry.agent for group in groups for entry in group.agents}
        chosen = [[entry for name in agents for entry in _entries(g, name, name in known)] for g in groups]
        groups = [replace(g, agents=entries) for g, entries in zip(groups, chosen, strict=True) if entries]
    return replace(suite, groups=[replace(group, **changes) for group in groups])


def _entries(group: Group, name: str, is_known: bool) -> list[Entry]:
    if is_known:
        return [entry for entry in group.agents if (entry.name or entry.agent) == name]
    is_file = name.endswith(".py") or ".py:" in name
    return [Entry(str(Path(name).absolute()) if is_file else name)]


def _group(table: dict[str, Any]) -> Group:
    if isinstance(table.get("agents"), list):
        table["agents"] = [
            _build(Entry, one, "an agent", ["agent"]) if isinstance(one, dict) else Entry(one)
            for one in table["agents"]
        ]
    return _build(Group, table, "a suite", ["envs", "agents", "steps"], ("description", "groups"))


def _build(
    kind: Any, table: dict[str, Any], what: str, required: list[str], others: tuple[str, ...] = ()
) -> Any:
    names = [known.name for known in fields(kind)]
    for key in table:
        if check_choice("key", key, [*names, *others]) in others:
            raise ValueError(f"the key {key!r} belongs at the top of the file.")
    for key in required:
        if key not in table:
            raise ValueError(f"{what} needs the key {key!r}.")
    return kind(**table)


def _swept(name: str, value: Any) -> list[Any]:
    # A region is itself a list, so only a list of lists sweeps it.
    if not isinstance(value, list) or (name == "noise_region" and not _is_list(value, list)):
        return [value]
    _require(value, name, "a value or a list of at least one", value)
    return value


def _is_list(value: Any, kind: type) -> bool:
    return isinstance(value, list) and len(value) > 0 and all(isinstance(item, kind) for item in value)


def _require(holds: Any, key: str, expected: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"{key} must be {expected}, not {value!r}.")
