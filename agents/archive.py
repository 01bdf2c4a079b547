"""The file format of saved agents: a zip of `agent.json` and `.npy` arrays. Reading one runs no code.

JSON holds the structure. What JSON lacks is a one-key object such as {"$array": "3.npy"}.
"""

import io
import json
import math
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from gymnasium import spaces

FORMAT = "distractor-benchmark agent"
FORMAT_VERSION = 1

File = str | os.PathLike[str] | io.BufferedIOBase


@dataclass(frozen=True)
class Code:
    """Stands for a class or function, of which only the name was stored."""

    name: str


def name_of(code: Any) -> str:
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def write_archive(file: File, tree: dict[str, Any]) -> None:
    """A path with no suffix gets ".zip", as in SB3. An existing file is replaced only by a whole new one."""
    if isinstance(file, io.BufferedIOBase):
        _write(file, tree)  # type: ignore[arg-type]
        return
    path = Path(file) if Path(file).suffix else Path(file).with_suffix(".zip")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            _write(stream, tree)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_archive(file: File) -> dict[str, Any]:
    source: Any = file
    if isinstance(file, io.BufferedIOBase):
        file.seek(0)
    elif not Path(file).is_file() and Path(f"{file}.zip").is_file():
        source = f"{file}.zip"
    try:
        with zipfile.ZipFile(source) as archive:
            document = json.loads(archive.read("agent.json"))
            if document["format_version"] > FORMAT_VERSION:
                raise ValueError(
                    f"{file} has format version {document['format_version']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade distractor-benchmark."
                )
            return _decode(document["agent"], archive)
    except (zipfile.BadZipFile, KeyError, json.JSONDecodeError) as error:
        raise ValueError(
            f"{file} is damaged or is no agent of this package ({error}). "
            "Stable-Baselines3's own files are not read, because they can run code."
        ) from error


def _write(stream: IO[bytes], tree: dict[str, Any]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        document = {"format": FORMAT, "format_version": FORMAT_VERSION, "agent": _encode(tree, archive)}
        archive.writestr("agent.json", json.dumps(document, allow_nan=False))


def _encode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_encode(item, archive) for item in value]
        case tuple():
            return {"$tuple": _encode(list(value), archive)}
        case dict() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(item, archive) for key, item in value.items()}
        case dict():
            return {"$items": _encode([list(pair) for pair in value.items()], archive)}
        case np.ndarray():
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
            return {"$array": name}
        case torch.Tensor():
            return {"$tensor": _encode(value.detach().cpu().numpy(), archive)}
        case spaces.Space():
            return {"$space": _encode(_describe_space(value), archive)}
        case _:
            return {"$code": value.name if isinstance(value, Code) else name_of(value)}


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    decoded = {key: _decode(item, archive) for key, item in value.items()}
    match decoded:
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(items)
        case {"$items": pairs}:
            return dict(pairs)
        case {"$array": name}:
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        case {"$tensor": array}:
            return torch.from_numpy(array)
        case {"$space": [kind, arguments]}:
            return _SPACES[kind](**arguments)
        case {"$code": name}:
            return Code(name)
    return decoded


_SPACES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Dict)
}


def _describe_space(space: spaces.Space) -> list[Any]:
    dtype = str(space.dtype)
    match space:
        case spaces.Box():
            return ["Box", {"low": space.low, "high": space.high, "dtype": dtype}]
        case spaces.Discrete():
            return ["Discrete", {"n": space.n, "start": space.start, "dtype": dtype}]
        case spaces.MultiDiscrete():
            return ["MultiDiscrete", {"nvec": space.nvec, "start": space.start, "dtype": dtype}]
        case spaces.MultiBinary():
            return ["MultiBinary", {"n": space.n}]
        case spaces.Dict():
            return ["Dict", {"spaces": list(space.items())}]  # Pairs, because a dict would be sorted.
    raise ValueError(f"cannot save the space {space}; choose from {', '.join(_SPACES)}.")
