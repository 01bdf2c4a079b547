"""From what a user typed to an agent's class and its revision."""

import functools
import importlib
import importlib.metadata
import importlib.util
import inspect
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from benchmark.plugins.snapshot import Snapshot, digest, package_sources
from distractor_envs.checks import check_choice

ENTRY_POINT_GROUP = "distractor_benchmark.agents"
BUILT_IN = {
    "ppo": "agents:PPO",
    "pilot": "agents:PILOT",
    "icm": "agents:ICM",
    "re3": "agents:RE3",
    "rnd": "agents:RND",
    "l2": "agents:L2",
    "dreamer": "agents.dreamer.agent:DreamerAgent",
    "gated-dreamer": "agents.dreamer.agent:GatedDreamerAgent",
}


def named_agents() -> dict[str, str]:
    """Built-in agents, and those that installed packages declare as entry points."""
    declared = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
    return BUILT_IN | {point.name: point.value for point in declared if point.name not in BUILT_IN}


@dataclass(frozen=True)
class Source:
    label: str
    """The reference as it is stored: with no folder."""
    module: str
    class_name: str
    snapshot: Snapshot | None = None

    def load(self) -> type:
        """The class: a subclass of Agent, Bonus or SB3's BaseAlgorithm."""
        try:
            module = self.snapshot.load() if self.snapshot else importlib.import_module(self.module)
        except (Exception, SystemExit) as error:
            raise ValueError(f"cannot import {self.label}: {describe_error(error)}") from error
        candidates = _agent_classes(module)
        if self.class_name and candidates:
            return candidates[
                check_choice(f"agent class in {self.label.rpartition(':')[0]}", self.class_name, candidates)
            ]
        own = {name: kind for name, kind in candidates.items() if kind.__module__ == module.__name__}
        if not own:
            raise ValueError(
                f"{self.label} defines no subclass of agents.Bonus, agents.Agent or an SB3 algorithm."
            )
        if len(own) > 1:
            raise ValueError(
                f"{self.label} defines {', '.join(own)}; choose one, as in {self.label}:{next(iter(own))}."
            )
        return next(iter(own.values()))

    def source_digest(self) -> str | None:
        """None for a built-in agent, whose revision is declared."""
        if self.label in BUILT_IN:
            return None
        return (
            digest(self.snapshot.sources)
            if self.snapshot
            else _installed_digest(self.module.partition(".")[0])
        )


def find_source(reference: str, folder: Path) -> Source:
    """`reference` is a name, FILE.py[:Class] or module:Class. Files are relative to `folder`."""
    if reference.endswith(".py") or ".py:" in reference:
        file, _, class_name = (reference, "", "") if reference.endswith(".py") else reference.rpartition(":")
        path = (folder / Path(file).expanduser()).resolve()
        if not path.is_file():
            neighbours = [one.name for one in path.parent.glob("*.py")]
            if neighbours:
                check_choice(f"file in {path.parent}:", path.name, neighbours)
            raise ValueError(f"there is no file {path}.")
        return Source(path.name + f":{class_name}" * bool(class_name), "", class_name, Snapshot.of_file(path))
    if ":" in reference:
        module, _, class_name = reference.partition(":")
        local = Snapshot.of_local_module(module, folder) or Snapshot.of_local_module(module, Path.cwd())
        return Source(reference, module, class_name, local)
    named = BUILT_IN if reference in BUILT_IN else named_agents()
    module, _, class_name = named[check_choice("agent", reference, named)].partition(":")
    return Source(reference, module, class_name)


def describe_error(error: BaseException) -> str:
    """One line: the error and, if it came through a plug-in, the last line of the plug-in that it passed."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if type(frame.f_globals.get("__loader__")).__module__ == Snapshot.__module__
    ]
    return text + "".join(places[-1:])


def _agent_classes(module: ModuleType) -> dict[str, type]:
    from stable_baselines3.common.base_class import BaseAlgorithm

    from agents import Agent, Bonus

    return {
        name: value
        for name, value in vars(module).items()
        if inspect.isclass(value)
        and issubclass(value, Agent | Bonus | BaseAlgorithm)
        and value not in (Agent, Bonus)
    }


@functools.cache
def _installed_digest(package: str) -> str:
    spec = importlib.util.find_spec(package)
    assert spec is not None
    roots = spec.submodule_search_locations or [str(spec.origin)]
    files = {name: path for root in roots for name, path in package_sources(Path(root)).items()}
    return digest({name: path.read_bytes() for name, path in files.items()})
