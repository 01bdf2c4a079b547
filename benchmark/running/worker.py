"""A worker process, seen from outside. Whatever a run does to it, the caller gets an outcome."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

from benchmark.records import Run
from benchmark.running.job import Job, Outcome, Progress
from distractor_envs import opengl

STALL_SECONDS = 3600
_STALLED = f"the run took no step for {STALL_SECONDS} s."
_GRACE_SECONDS = 3
_LOG_BYTES = 100_000
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LP_NUM_THREADS"), "1"
)


class Worker:
    """Keeps its process between runs, since the imports take longer than a short run."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = self._has_opengl = False
        self._lock = threading.Lock()

    def run(self, job: Job, on_progress: Callable[[Progress], None]) -> Outcome:
        protocol = job.key.protocol
        process = self._started(opengl.is_needed(protocol.task, protocol.options.get("obs_type")))
        assert process.stdin is not None
        self._log.seek(0)
        self._log.truncate()
        with contextlib.suppress(OSError):  # A dead process shows below.
            pickle.dump(job, process.stdin)
            process.stdin.flush()
        outcome = self._await(process, job, on_progress)
        if outcome.run.error is None:
            return outcome
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_BYTES))
        return replace(outcome, log=f"{self._log.read().decode(errors='replace')}\n{outcome.run.error}\n")

    def close(self) -> None:
        """End the process, even in mid-run. Any thread may call this."""
        with self._lock:
            self._closed = True
            if self._process is not None:
                _kill(self._process)

    def _await(
        self, process: subprocess.Popen[bytes], job: Job, on_progress: Callable[[Progress], None]
    ) -> Outcome:
        deadlines = {_STALLED: time.monotonic() + STALL_SECONDS}  # By the failure that passing one means.
        last = None
        while (left := min(deadlines.values()) - time.monotonic()) > 0:
            try:
                message = self._replies.get(timeout=left)
            except queue.Empty:
                break
            if isinstance(message, Outcome):
                return message
            if message is None:
                return Outcome(Run(job.key, f"the run's process died ({_cause_of_death(process)})."))
            if last is None and job.time_limit is not None:  # From now, when the imports are over.
                deadlines[f"the run passed its time limit of {job.time_limit:g} s."] = (
                    time.monotonic() + job.time_limit
                )
            if message.fault is not None:
                deadlines.setdefault(message.fault, time.monotonic() + _GRACE_SECONDS)
            if message != last:
                last, deadlines[_STALLED] = message, time.monotonic() + STALL_SECONDS
                on_progress(message)
        _kill(process)
        return Outcome(Run(job.key, min(deadlines, key=deadlines.__getitem__)))

    def _started(self, with_opengl: bool) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise RuntimeError("the worker is closed.")
            if self._process is not None and with_opengl and not self._has_opengl:
                _kill(self._process)
            if self._process is None or self._process.poll() is not None:
                # dm_control loads a driver on import, whether or not it draws, and Mesa's takes 60 MB.
                self._has_opengl, graphics = with_opengl, {} if with_opengl else {"MUJOCO_GL": "off"}
                self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
                # -P keeps a user's agents.py from hiding our package. In its own session, the worker
                # misses Ctrl-C, which the study handles.
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-u", "-m", "benchmark.running.worker_main"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._log,
                    env={**os.environ, **_ONE_THREAD, **graphics, "PYTHONHASHSEED": "0"},
                    start_new_session=True,
                )
                self._replies: queue.Queue[Any] = queue.Queue()
                threading.Thread(
                    target=_relay, args=(self._process.stdout, self._replies), daemon=True
                ).start()
            return self._process


def _relay(stream: IO[bytes], replies: queue.Queue[Any]) -> None:
    with stream, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(stream))
    replies.put(None)


def _cause_of_death(process: subprocess.Popen[bytes]) -> str | None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    _kill(process)
    return (
        f"exit status {process.returncode}"
        if process.returncode >= 0
        else signal.strsignal(-process.returncode)
    )


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None and sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # With any processes that the agent started.
    process.kill()
    process.wait()
