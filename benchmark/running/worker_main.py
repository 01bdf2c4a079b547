"""The inside of a worker process: jobs come pickled on stdin, and progress and outcomes go to stdout."""

import faulthandler
import os
import pickle
import queue
import sys
import threading
import traceback
from typing import IO, Any

HEARTBEAT_SECONDS = 0.5


def _listen(commands: IO[bytes], jobs: queue.Queue[Any]) -> None:
    try:
        while True:
            jobs.put(pickle.load(commands))
    finally:
        os._exit(0)  # The study has ended or was killed, and a run must not outlive it.


def main() -> None:
    # The agent's prints go to the log, and it reads an empty stdin, so that neither touches the pipes.
    commands, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()

    from benchmark.plugins.sources import describe_error
    from benchmark.records import Run
    from benchmark.running.execute import Execution
    from benchmark.running.job import Job, Outcome
    from benchmark.running.memory import release_finished_run

    def send(message: Any) -> None:
        pickle.dump(message, replies)
        replies.flush()

    def beat(execution: Execution, done: threading.Event) -> None:
        send(execution.progress())
        while not done.wait(HEARTBEAT_SECONDS):
            send(execution.progress())

    def serve(job: Job) -> None:
        execution, done = job.execution(), threading.Event()
        heart = threading.Thread(target=beat, args=(execution, done), daemon=True)
        heart.start()
        try:
            outcome = execution.run()
        except BaseException as error:
            traceback.print_exc(file=sys.stderr)
            outcome = Outcome(Run(job.key, describe_error(error)))
        done.set()
        heart.join()
        send(outcome)

    jobs: queue.Queue[Job] = queue.Queue()
    threading.Thread(target=_listen, args=(commands, jobs), daemon=True).start()
    while True:
        serve(jobs.get())
        release_finished_run()


if __name__ == "__main__":
    main()
