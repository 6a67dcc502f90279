"""A job runs on its backend with nothing from the terminal that scheduled it."""

import json

from snowpea.scripted import Call, Reply
from tests.backends.engine import BUSYBOX
from tests.backends.sshd import PASSWORD


def schedule(sp, backend):
    options = ("--in", "1h", "--task", "go", "--mode", "auto", "--save-key")
    return sp.json("job", "schedule", *options, "--backend", backend)


def run(sp, job, command):
    sp.model.script(Reply(calls=[Call("shell", command=command)]), Reply("done"))
    completed = sp.run("job", "run", job["jobId"])
    assert completed.returncode == 0, completed.stderr
    return sp.model.requests[-1].tool_results[-1]


def test_a_job_logs_in_with_its_password_after_a_restart(sp, host, dot_ssh):
    sp.settings(daemon={"env": {"HOME": str(sp.user_home)}})
    job = schedule(sp, f"ssh {json.dumps(host.address | {'password': PASSWORD})}")
    sp.run("daemon", "stop")
    assert PASSWORD.encode() not in (sp.home / "state.db").read_bytes()
    run(sp, job, "echo far > made")
    assert (host.user_home / "made").read_text() == "far\n" and not any(sp.project.iterdir())


def test_a_job_names_the_engine_that_it_would_lack_and_leaves_no_container(sp, engine):
    sp.env["DOCKER_HOST"] = engine.host
    job = schedule(sp, f"docker {json.dumps({'image': BUSYBOX})}")
    assert "jobs run without your DOCKER_HOST; set that in daemon.env" in job["notices"]
    fixed = {"DOCKER_HOST": engine.host, "HOME": str(sp.user_home)}
    sp.connect().call("settings.set", patch={"daemon": {"env": fixed}})
    assert "BusyBox" in run(sp, job, "busybox | head -1")
    [ran] = sp.connect().call("job.runs")["runs"]
    assert engine.container_of(ran["sessionId"]) is None
