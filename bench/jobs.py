"""How late jobs start with 10,000 scheduled: `python -m bench.jobs`."""

import argparse
import statistics
import sys
import time
from datetime import UTC, datetime

from bench.figures import MIB, Figure, add_output_option, report
from bench.rig import SETTLE_SEC, Rig, wait_for
from bench.task import BadRun
from snowpea.client.starting import is_running
from snowpea.scripted import Reply

JOBS = 10_000
TIMED = 40
APART_SEC = 0.25
TOGETHER = 10
WATCHED_SEC = 3


def measure():
    with Rig() as rig:
        asked = []
        rig.model.respond = lambda request: asked.append(time.time()) or Reply("done")

        def schedule(client, spec):
            place = {"workdir": str(rig.account.project), "timeZone": "Europe/Paris"}
            client.call(
                "job.schedule", spec=spec, task="go", env=rig.account.env, saveKey=True, **place
            )

        with rig.connect() as client:
            schedule(client, "in 1w")
            time.sleep(SETTLE_SEC)
            empty = rig.supervisor().memory_info().rss
            far_month = (datetime.now().month + 5) % 12 + 1
            for n in range(JOBS - 1):
                schedule(client, f"{n % 60} {n % 24} {n % 28 + 1} {far_month} *")
            client.call("system.shutdown")
        wait_for(lambda: not is_running(rig.home))

        started = time.perf_counter()
        client = rig.enter_context(rig.connect())
        client.call("job.list", agent="nobody")
        loading = time.perf_counter() - started
        time.sleep(SETTLE_SEC)
        supervisor = rig.supervisor()
        memory = supervisor.memory_info().rss - empty
        before = sum(supervisor.cpu_times()[:2])
        time.sleep(WATCHED_SEC)
        idle = (sum(supervisor.cpu_times()[:2]) - before) / WATCHED_SEC

        def delays(offsets):
            """From each job's time to the start of its turn, and to its request, in ms."""
            asked.clear()
            times = [round(time.time() + 1 + offset, 3) for offset in offsets]
            for due in times:
                schedule(client, datetime.fromtimestamp(due, UTC).isoformat())
            turns = sorted(_turn_start(client, run) for run in _finished(client, len(times)))
            return [
                [(moment - due) * 1000 for moment, due in zip(moments, times, strict=True)]
                for moments in (turns, asked)
            ]

        turns, requests = delays([n * APART_SEC for n in range(TIMED)])
        crowded, _ = delays([0] * TOGETHER)
        return [
            Figure("from a job's time to its turn, median", statistics.median(turns), "ms", 100),
            Figure(f"from a job's time to its turn, worst of {TIMED}", max(turns), "ms", 100),
            Figure("to its request at the model, median", statistics.median(requests), "ms"),
            Figure(f"to its request at the model, worst of {TIMED}", max(requests), "ms"),
            Figure(f"to the last turn of {TOGETHER} due at once", max(crowded), "ms", 100),
            Figure("CPU use of the idle supervisor", idle * 100, "%", 0.5),
            Figure("memory that the jobs add", memory / MIB, "MiB"),
            Figure("from starting the daemon to having all jobs loaded", loading * 1000, "ms"),
        ]


def _finished(client, count):
    runs = []
    while len(runs) < count:
        message = client.connection.receive()
        kind = message["method"] == "job.event" and message["params"]["kind"]
        if kind == "finished":
            runs.append(message["params"]["payload"])
        elif kind in ("failed", "denied", "missed"):
            raise BadRun(str(message))
    return runs


def _turn_start(client, run):
    events = client.call("session.history", sessionId=run["sessionId"])["events"]
    started = next(event for event in events if event["kind"] == "turn.started")
    return datetime.fromisoformat(started["ts"]).timestamp()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_output_option(parser, "jobs")
    output = parser.parse_args().output
    sys.exit(not report(f"{JOBS:,} scheduled jobs", measure(), output))
