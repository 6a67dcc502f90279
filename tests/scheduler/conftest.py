import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from snowpea.config.home import MARKER_VARIABLE, Home
from snowpea.scripted import Reply
from tests.harness import wait_until


class Jobs:
    """The job methods, as a client in the project calls them."""

    def __init__(self, sp):
        self.sp = sp

    def call(self, method, **params):
        client = self.sp.connect()
        try:
            return client.call(method, **params)
        finally:
            client.connection.close()

    def schedule(self, spec="in 1h", task="report", **params):
        usual = {"workdir": str(self.sp.project), "env": self.sp.env, "saveKey": True}
        return self.call("job.schedule", spec=spec, task=task, **usual | params)["jobId"]

    def get(self, job_id):
        return self.call("job.list", jobId=job_id)["jobs"][0]

    def run_now(self, job_id):
        return self.call("job.runNow", jobId=job_id)["run"]

    def runs(self, job_id):
        return self.call("job.runs", jobId=job_id)["runs"][::-1]

    def ended(self, job_id, count=1):
        """The job's runs, oldest first, once this many have ended and been reported."""

        def reported():
            runs = [run for run in self.runs(job_id) if run["delivery"] in ("delivered", "failed")]
            return len(runs) >= count and runs

        return wait_until(reported)

    def log(self):
        return (self.sp.home / "logs/jobs.log").read_text()


class Clock:
    def __init__(self, sp):
        self._home = Home(str(sp.home))
        self._dial = sp.user_home / "dial"

    def set(self, time):
        self._turn_to(int(datetime.fromisoformat(time).timestamp() * 1000))

    def advance(self, seconds):
        self._turn_to(int(self._dial.read_text()) + seconds * 1000)

    def _turn_to(self, moment):
        draft = self._dial.with_suffix(".new")
        draft.write_text(str(moment))
        draft.replace(self._dial)

    def start_daemon(self, time):
        self.set(time)
        program = Path(__file__).with_name("fake_clock.py")
        env = {MARKER_VARIABLE: self._home.marker("daemon-0")}
        command = [sys.executable, program, self._home.path, self._dial]
        assert subprocess.check_output(command, env=env) == b"ok"


@pytest.fixture
def jobs(sp):
    sp.model.respond = lambda request: Reply("all is well")
    return Jobs(sp)


@pytest.fixture
def clock(sp):
    return Clock(sp)
