"""The keys that say when two runs are comparable, and when they are the same run."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


class _Key:
    """Keys hold dicts, so they compare and hash by their canonical JSON."""

    __dataclass_fields__: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {name: value.to_json() if isinstance(value, _Key) else value for name, value in values.items()}

    @cached_property
    def text(self) -> str:
        return canonical(self.to_json())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)


@dataclass(frozen=True, eq=False)
class Protocol(_Key):
    """Agents are compared only under equal protocols. Steps are simulator steps."""

    env: str
    options: dict[str, Any]
    """Every noise option, resolved, and any keywords of the task itself."""
    noise_revision: int
    action_repeat: int
    steps: int
    eval_every: int
    eval_episodes: int
    eval_actions: str
    tuning: bool

    @property
    def task(self) -> str:
        return self.env.partition("-")[2]

    @property
    def eval_steps(self) -> list[int]:
        return [*range(self.eval_every, self.steps, self.eval_every), self.steps]


@dataclass(frozen=True, eq=False)
class AgentKey(_Key):
    name: str
    source: str
    """A built-in name, or a plug-in's reference without its folder."""
    revision: str
    settings: dict[str, Any]
    """Those that differ from the defaults, which the revision covers."""


@dataclass(frozen=True, eq=False)
class RunKey(_Key):
    protocol: Protocol
    agent: AgentKey
    seed: int

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        return cls(Protocol(**document["protocol"]), AgentKey(**document["agent"]), document["seed"])

    @cached_property
    def id(self) -> str:
        """The stem of the run's files: readable, and unique by a digest of the whole key."""
        readable = re.sub(r"[^A-Za-z0-9_-]+", "-", f"{self.protocol.env}_{self.agent.name[:40]}_s{self.seed}")
        return f"{readable}_{hashlib.sha256(self.text.encode()).hexdigest()[:12]}"
