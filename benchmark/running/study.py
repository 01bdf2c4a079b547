"""Many runs over many workers. Each is stored as it ends, and what is stored is not run again."""

import collections
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TYPE_CHECKING

from tqdm import tqdm

from benchmark.records import NewerFormatError, Run
from benchmark.running.job import Job, Progress
from benchmark.running.locks import try_lock
from benchmark.running.tensorboard import Curves
from benchmark.store import Results

if TYPE_CHECKING:
    from benchmark.running.cluster import Cluster
    from benchmark.running.worker import Worker

_POLL_SECONDS = 0.2


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def stored_run(results: Results, job: Job, report_damage: bool = False) -> Run | None:
    try:
        return results.finished(job.key)
    except NewerFormatError:
        raise
    except ValueError as error:
        if report_damage:
            print(f"warning: {error} That run counts as missing.", file=sys.stderr)
        return None


class Study:
    def __init__(self, jobs: list[Job], results: Results, tensorboard: bool = False) -> None:
        self._results, self._tensorboard = results, tensorboard
        self._order = [job.key for job in jobs]
        self.runs = {job.key: run for job in jobs if (run := stored_run(results, job, report_damage=True))}
        self.missing = [job for job in jobs if job.key not in self.runs]
        self._queue = collections.deque(self.missing)
        self._stopping, self._bar_lock = threading.Event(), threading.Lock()

    def run(self, workers: Sequence[Worker | Cluster]) -> list[Run]:
        """Do the missing runs, a thread for each of `workers`. Returns all the runs, failed ones too."""
        if self.missing:
            self._bar = tqdm(
                total=sum(job.key.protocol.steps for job in self.missing),
                bar_format="{percentage:3.0f}% |{bar}| {desc}, {elapsed} spent, {remaining} left",
                desc=self._count(),
                smoothing=0,
                miniters=1,
                mininterval=0.2 if sys.stderr.isatty() else 30,
            )
            with self._bar, ThreadPoolExecutor(len(workers)) as threads:
                try:
                    futures = [threads.submit(self._work, worker) for worker in workers]
                    for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                        future.result()
                except BaseException:
                    self._stopping.set()
                    for worker in set(workers):
                        worker.close()
                    raise
        return [self.runs[key] for key in self._order]

    def _work(self, worker: Worker | Cluster) -> None:
        while not self._stopping.is_set():
            try:
                job = self._queue.popleft()
            except IndexError:
                return
            lock = try_lock(self._results, job.key.id)
            if lock is None:  # Another command has this run, so come back to it.
                self._queue.append(job)
                self._stopping.wait(_POLL_SECONDS / len(self._queue or [job]))
                continue
            try:
                self._do(job, worker)
            finally:
                lock.release()

    def _do(self, job: Job, worker: Worker | Cluster) -> None:
        key, counted = job.key, 0

        def advance(steps: int) -> None:
            nonlocal counted
            with self._bar_lock:
                self._bar.set_description_str(self._count(), refresh=False)
                self._bar.update(steps - counted)
            counted = steps

        def on_progress(progress: Progress) -> None:
            advance(progress.steps)
            if curves:
                curves.add(progress.evaluations)

        run = stored_run(self._results, job)
        if run is None:
            curves = Curves(self._results.folder / "tensorboard" / key.id) if self._tensorboard else None
            outcome = worker.run(
                replace(job, checkpoint=self._results.checkpoint_path(key.id).absolute()), on_progress
            )
            run = outcome.run
            if run.error is not None and self._stopping.is_set():
                return  # We ended it, so it did not fail.
            try:
                self._results.store(run, outcome.weights, outcome.log)
            except OSError as error:
                raise OSError(
                    f"cannot store a run in {self._results.folder}: {error.strerror}. Earlier runs are safe, "
                    "and the same command continues the study."
                ) from error
            if curves:
                curves.finish(run)
            if run.error is not None:
                self._bar.write(
                    f"failed: {key.agent.name} on {key.protocol.env}, seed {key.seed}: {run.error}",
                    sys.stderr,
                )
        self.runs[key] = run
        advance(key.protocol.steps)

    def _count(self) -> str:
        return f"{len(self.runs)}/{len(self._order)} runs"
