"""Runs on a Dask cluster. Each Dask thread drives a worker process, which isolates faults."""

import sys
import threading
from collections.abc import Callable
from dataclasses import replace

from benchmark.records import Run
from benchmark.running.job import Job, Outcome, Progress
from benchmark.running.worker import Worker

RUNS_IN_FLIGHT = 128
_CONNECT_SECONDS = 10
_per_thread = threading.local()


def run_on_this_machine(job: Job) -> Outcome:
    if not hasattr(_per_thread, "worker"):
        _per_thread.worker = Worker()
    return _per_thread.worker.run(job, lambda progress: None)


class Cluster:
    """Has a Worker's methods, for any number of threads at once."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ModuleNotFoundError as error:
            raise ValueError(
                '--scheduler needs the cluster extra. In the checkout: pip install ".[cluster]"'
            ) from error
        self._worker_loss = distributed.KilledWorker
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"no Dask scheduler answers at {address}; start one with `dask scheduler`."
            ) from error
        if not self._client.nthreads():
            print(f"The scheduler at {address} has no workers yet; the runs wait for them.", file=sys.stderr)

    def run(self, job: Job, on_progress: Callable[[Progress], None]) -> Outcome:
        """Dask itself moves a run to another worker when one is lost."""
        without_disk = replace(job, checkpoint=None)
        try:
            return self._client.submit(run_on_this_machine, without_disk, pure=False).result()
        except self._worker_loss:
            return Outcome(Run(job.key, "every Dask worker that took this run was lost."))
        except Exception as error:
            raise ConnectionError(
                f"the cluster could not run {job.key.id}: {type(error).__name__}: {error}"
            ) from error

    def close(self) -> None:
        self._client.close()
