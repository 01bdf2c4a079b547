"""Numba compilation with a disk cache that is safe to rely on."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba

# Everything but "nnan" and "ninf", under which a NaN could turn into a plausible number.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def exact_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with IEEE arithmetic, as NumPy has it."""
    return _compile(function, fastmath=False)


def fast_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with leave to reorder arithmetic, so that sums vectorise."""
    return _compile(function, fastmath=_FAST_MATH)


def _compile[Function: Callable[..., Any]](function: Function, fastmath: bool | set[str]) -> Function:
    # Numba misses edits to a callee in another file. It names cache files after __qualname__,
    # so a digest of the function's folder there retires them.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    compile_function = functools.partial(numba.njit, function, fastmath=fastmath, error_model="numpy")
    try:
        return cast(Function, compile_function(cache=True))
    except RuntimeError:  # Neither the package nor the home folder is writable.
        return cast(Function, compile_function())


@functools.cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in [Path(__file__), *sorted(folder.glob("*.py"))])
    return hashlib.sha256(sources).hexdigest()[:8]
