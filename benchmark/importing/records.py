"""An imported run, stored as `imported/ID.json` in a results folder. `docs/leaderboard.md` has the fields."""

import hashlib
import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from benchmark.keys import canonical
from benchmark.records import NewerFormatError

FORMAT = "distractor-benchmark imported run"
FORMAT_VERSION = 1
FOLDER = "imported"

EVALUATION, TRAINING_EPISODES, TRAINING_CURVE = "evaluation", "training episodes", "training curve"
MEASURES = (EVALUATION, TRAINING_EPISODES, TRAINING_CURVE)


@dataclass(frozen=True)
class ImportedRun:
    """One seed as its author reported it. Nothing is binned or averaged until a report reads it."""

    agent: str
    env: str
    """A task of the catalogue, or any other name."""
    options: dict[str, Any]
    """As in a protocol: every noise option, and any keywords of the task itself."""
    seed: str
    measure: str
    steps: list[int]
    """In order. Returns at one step are the episodes of one evaluation."""
    returns: list[float]
    achievements: dict[str, list[int]] = field(default_factory=dict)
    """Crafter: how often each episode unlocked each achievement."""
    files: list[str] = field(default_factory=list, compare=False)
    """The names, without folders, of the files that it came from."""

    @property
    def id(self) -> str:
        readable = re.sub(r"[^A-Za-z0-9_-]+", "-", f"{self.env[:60]}_{self.agent[:40]}_s{self.seed[:20]}")
        key = canonical([self.agent, self.env, self.options, self.seed, self.measure])
        return f"{readable}_{hashlib.sha256(key.encode()).hexdigest()[:12]}"

    def path(self, folder: Path) -> Path:
        return folder / FOLDER / f"{self.id}.json"

    def to_text(self) -> str:
        document = {"format": FORMAT, "format_version": FORMAT_VERSION, **vars(self)}
        return json.dumps(document, separators=(",", ":"), allow_nan=False) + "\n"

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises ValueError unless the file is a whole imported run."""
        try:
            document = json.loads(path.read_bytes())
            if document.pop("format") != FORMAT:
                raise ValueError("it is not an imported run")
            if (version := document.pop("format_version")) <= FORMAT_VERSION:
                run = cls(**document)
                run._check()
                return run
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"cannot read {path}: it is cut short or malformed ({error}).") from error
        raise NewerFormatError(
            f"cannot read {path}: it has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade distractor-benchmark."
        )

    def _check(self) -> None:
        texts = (self.agent, self.env, self.seed)
        if not all(isinstance(text, str) for text in texts) or self.measure not in MEASURES:
            raise ValueError("its agent, env, seed or measure is not valid")
        if not {"noise_dims", "noise_pixels"} <= self.options.keys():
            raise ValueError("its options are incomplete")
        if not self.steps or {len(self.returns), *map(len, self.achievements.values())} != {len(self.steps)}:
            raise ValueError("its lists differ in length")
        if self.steps != sorted(self.steps) or not all(map(math.isfinite, self.steps + self.returns)):
            raise ValueError("its steps are out of order or a number is not finite")


def read_imported(folder: Path) -> tuple[list[ImportedRun], list[str]]:
    """A results folder's imported runs, and a message for each damaged file."""
    runs, problems = [], []
    for path in sorted(folder.glob(f"{FOLDER}/[!.]*.json")):
        try:
            runs.append(ImportedRun.read(path))
        except NewerFormatError:
            raise
        except ValueError as error:
            problems.append(str(error))
    return runs, problems
