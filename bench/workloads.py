"""The workloads, and how one is measured for several agents side by side."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

import httpx

from bench.task import BadRun
from bench.trials import Fresh, Memory, Prompt, Resident, Trial, Writes
from snowpea.client.connection import DaemonError

PAUSE_SEC = 0.5  # before each sample, so that it does not pay for the tail of the last one

# A failed check, output or a reply of the wrong shape, or a server that has gone.
FAILURES = (BadRun, LookupError, ValueError, OSError, DaemonError, httpx.HTTPError)


class Workload:
    def __init__(self, summary, trial, samples, **options):
        self.summary = summary
        self.trial = trial
        self.samples = samples
        self.options = options

    def measure(self, agents, scratch, samples=None):
        agents = list(filter(self.trial.supports, agents))
        values = {agent.name: [] for agent in agents}
        failures = {agent.name: [] for agent in agents}

        def attempt(trial, action):
            """A list of the action's result, which is empty if the run does not count."""
            try:
                with trial.watched():
                    return [action()]
            except FAILURES as error:
                failures[trial.agent.name].append(repr(error))
                return []

        with contextlib.ExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="snowpea-bench-", dir=scratch)
            folder = Path(stack.enter_context(folder))
            trials = [stack.enter_context(self.trial(a, folder, **self.options)) for a in agents]
            trials = [trial for trial in trials if attempt(trial, trial.prepare)]
            for _ in range(samples or self.samples):
                # The agents take turns, so that drift in the machine's speed falls on all.
                for trial in trials:
                    time.sleep(PAUSE_SEC)
                    values[trial.agent.name] += attempt(trial, trial.sample)
                trials = trials[1:] + trials[:1]
        return {
            "summary": self.summary,
            "unit": self.trial.unit,
            "agents": {name: _summarise(values[name], failures[name]) for name in values},
        }


def _summarise(values, failures):
    values = [round(value, 1) for value in values]
    median = statistics.median(values) if values else None
    return {"median": median, "samples": values, "failures": failures}


WORKLOADS = {
    "turn": Workload("one headless turn, a one-word answer", Trial, 15),
    "fresh": Workload("one headless turn in a new home", Fresh, 21),
    "shell30": Workload("a turn of 30 shell rounds", Trial, 7, rounds=30),
    "stream20k": Workload("an answer of 20,000 deltas", Trial, 7, deltas=["word "] * 20_000),
    "fleet16": Workload("16 runs at once, 3 shell rounds each", Trial, 3, runs=16, rounds=3),
    "memory16": Workload("peak PSS, 16 runs waiting on the model", Memory, 3, runs=16),
    "prompt": Workload("size of the first request", Prompt, 1),
    "shell30-writes": Workload("30 shell rounds that write files", Writes, 7, rounds=30),
    "turn-https": Workload("one headless turn over HTTPS", Trial, 15, https=True),
    "fresh30": Workload(
        "30 new homes at once, until stopped", Fresh, 3, runs=30, through_stop=True
    ),
    "resident-turn": Workload("a new session and turn on a running server", Resident, 15),
    "resident-shell30": Workload("30 shell rounds on a running server", Resident, 7, rounds=30),
}
