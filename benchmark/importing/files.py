"""A file's contents, within a limit on their unpacked size."""

import gzip
import zlib
from pathlib import Path

MAX_BYTES = 100_000_000


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{path} holds more than {MAX_BYTES // 10**6} MB unpacked, the limit for one file.")


def read_text(path: Path) -> str:
    check_size(path, path.stat().st_size)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        check_size(path, len(content))
        return content.decode("utf-8-sig")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is cut short or is not a gzip file ({error}).") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f'{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from error
