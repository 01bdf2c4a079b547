"""A worker's heap: quick within a run, and small between runs."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_large_blocks() -> None:
    """By default each large tensor is mapped and unmapped anew, which takes a fifth of a CNN's update."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def release_finished_run() -> None:
    gc.collect()  # Python counts objects, not bytes, so many runs' simulators would pile up.
    if not gc.get_freeze_count():
        gc.freeze()  # What outlives the first run is libraries, which later collections can skip.
    if _GLIBC:
        _GLIBC.malloc_trim(0)  # Otherwise only the heap's top is given back.
