"""A lock for each run in progress. The system releases it however the process ends."""

from filelock import FileLock, Timeout

from benchmark.store import Results


def try_lock(results: Results, run_id: str) -> FileLock | None:
    """The lock, held, or None if another command is on this run."""
    lock = FileLock(results.folder / ".locks" / run_id, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def running_ids(results: Results) -> list[str]:
    running = []
    for path in sorted(results.folder.glob(".locks/*")):
        if lock := try_lock(results, path.name):
            lock.release()
        else:
            running.append(path.name)
    return running
