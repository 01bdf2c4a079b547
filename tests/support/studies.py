"""Running the harness from tests."""

import subprocess
import sys
import time
from pathlib import Path

from benchmark.plan import plan
from benchmark.store import Results
from benchmark.suite import Entry, Group, Suite

PLUGINS = Path(__file__).with_name("plugins")
BENCHMARK = str(Path(sys.executable).with_name("benchmark"))


def jobs_for(agent, env="Noisy-Pendulum-v1", steps=400, settings=None, folder=PLUGINS, **group):
    group = Group(
        [env], [Entry(agent, settings=settings or {})], steps, **{"seeds": 1, "eval_episodes": 2, **group}
    )
    return plan(Suite("test", "", [group], folder))


def run_here(*arguments, **keywords):
    """One run in this process."""
    return jobs_for(*arguments, **keywords)[0].execution().run().run


def results_of(*folders):
    """Everything in the folders' runs but their timings."""
    found = {}
    for folder in folders:
        runs, damaged = Results(folder).read_all()
        assert not damaged
        found |= {run.key.id: (run.error, run.evaluations, run.training) for run in runs}
    return found


def start(*arguments, **keywords):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([BENCHMARK, *map(str, arguments)], **pipes, **keywords)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
