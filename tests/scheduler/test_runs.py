import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import snowpea
from snowpea.client.connection import DaemonError
from snowpea.scripted import Call, Failure, Reply
from tests.harness import alive, wait_until


def shell(command):
    return Reply(calls=[Call("shell", command=command)])


def test_a_run_has_its_own_session_directory_model_and_rules(sp, jobs):
    client = sp.connect()
    sp.model.script(shell("touch made-$CALLERS_OWN"))
    env = sp.env | {"CALLERS_OWN": "leaked"}
    job = jobs.schedule("in 1s", model="openai:gpt-4o", allow=["tool:shell"], env=env)
    [run] = jobs.ended(job)
    assert (run["status"], run["text"]) == ("ok", "all is well")
    assert (sp.project / "made-").exists()
    assert sp.model.requests[0].model == "gpt-4o"
    [session] = jobs.call("session.list", includeClosed=True)["sessions"]
    assert (session["sessionId"], session["live"]) == (run["sessionId"], False)
    assert (session["kind"], session["jobId"]) == ("scheduled", job)
    assert (jobs.get(job)["state"], jobs.get(job)["enabled"]) == ("finished", False)
    kinds = [client.expect("job.event")["params"]["kind"] for _ in range(3)]
    assert kinds == ["changed", "started", "finished"]
    assert "all is well" in jobs.log()


def test_a_failing_job_is_named_by_status_and_harms_no_other(sp, jobs):
    (doomed := sp.project / "doomed").mkdir()
    broken, sound = jobs.schedule("every 1h", workdir=str(doomed)), jobs.schedule()
    shutil.rmtree(doomed)
    assert jobs.run_now(broken)["status"] == "error"
    status = sp.run("daemon", "status", "--check")
    assert status.returncode == 1
    assert f"Failed: job {broken}: " in status.stdout
    assert str(doomed) in status.stdout
    sp.model.script(Failure(400, "the vendor objects"))
    assert "the vendor objects" in jobs.run_now(sound)["text"]
    doomed.mkdir()
    assert [jobs.run_now(job)["status"] for job in (broken, sound)] == ["ok", "ok"]
    assert jobs.call("system.info")["failedParts"] == {}
    assert f"Job {broken} (every 1h: report) failed." in jobs.log()


def test_a_run_ends_at_its_timeout_or_cost_cap(sp, jobs):
    sp.model.script(Reply("late", hold=threading.Event()))
    assert jobs.run_now(jobs.schedule(timeoutSec=1))["status"] == "timeout"
    sp.model.respond = lambda request: Reply(calls=[Call("list_dir")], usage=(10**6, 10))
    run = jobs.run_now(jobs.schedule(model="openai:gpt-4o", maxCost=0.5))
    assert (run["status"], run["cost"] > 0.5) == ("budget", True)
    with pytest.raises(DaemonError, match="needs the price"):
        jobs.schedule(model="openai:unheard-of", maxCost=1)


def test_an_approval_waits_for_any_client_and_then_times_out(sp, jobs):
    sp.model.script(shell("touch approved"))
    client, job = sp.connect(), jobs.schedule("in 1s")
    request = client.expect("approval.pending")["params"]["request"]
    client.call("approval.respond", requestId=request["requestId"], decision="allow")
    assert jobs.ended(job)[0]["status"] == "ok"
    assert (sp.project / "approved").exists()

    jobs.call("settings.set", scope="global", patch={"approvals": {"timeoutSec": 0.1}})
    sp.model.script(shell("touch unapproved"))
    assert sp.run("job", "run", job).returncode == 4
    assert jobs.ended(job, 2)[1]["status"] == "denied_by_timeout"
    assert "was denied.\n\nnobody approved" in jobs.log()
    assert not (sp.project / "unapproved").exists()


def test_cancelling_stops_the_run_and_deleting_forgets_the_job(sp, jobs):
    sp.model.script(Reply("never sent", hold=threading.Event()))
    job = jobs.schedule("every 1s")
    wait_until(lambda: sp.model.requests)
    assert jobs.get(job)["state"] == "running"
    jobs.call("schedule.cancel", jobId=job)
    assert [run["status"] for run in jobs.runs(job)] == ["interrupted"]
    assert jobs.call("session.list")["sessions"] == []
    assert [row["state"] for row in jobs.call("schedule.list")["jobs"]] == ["cancelled"]
    jobs.call("job.delete", jobId=job)
    sp.kill_daemon()
    assert jobs.call("job.list")["jobs"] == jobs.call("job.runs")["runs"] == []


def test_a_job_survives_a_kill_with_all_that_it_keeps(sp, jobs):
    ssh = 'ssh {"host": "127.0.0.1", "user": "me", "password": "hunter2-hunter2"}'
    key = sp.env["OPENAI_API_KEY"]
    job = jobs.schedule("0 9 * * 1", f"use {key}", backend=ssh, deny=["^rm"], timeoutSec=9)
    before = jobs.get(job)
    assert json.loads(before["backend"][3:]) == {"host": "127.0.0.1", "user": "me"}
    sp.kill_daemon()
    stored = b"".join(path.read_bytes() for path in sp.home.glob("state.db*"))
    assert b"hunter2" not in stored
    assert key.encode() not in stored
    assert wait_until(
        lambda: job in sp.run("daemon", "start").stdout + sp.run("daemon", "status").stdout
    )
    assert jobs.get(job) == before


def test_what_could_never_run_is_refused_at_once(sp, jobs):
    for params, cause in [
        ({"workdir": None}, "needs a workdir"),
        ({"workdir": str(sp.home)}, "own home"),
        ({"workdir": str(sp.project / "absent")}, "absent"),
        ({"task": " \n"}, "task is empty"),
        ({"allow": ["("]}, "regular expression"),
        ({"agent": "nobody"}, "no agent"),
        ({"backend": "vm"}, "no backend"),
        ({"timeZone": "Mars/Olympus"}, "no time zone"),
        ({"env": {}}, "no model vendor"),
    ]:
        with pytest.raises(DaemonError, match=cause):
            jobs.schedule(**params)
    assert jobs.call("job.list")["jobs"] == []
    assert not (sp.home / "credentials.json").exists()


def test_jobs_go_on_in_a_new_daemon_after_a_reinstall(sp, jobs, tmp_path):
    package = tmp_path / "site/snowpea"
    shutil.copytree(Path(snowpea.__file__).parent, package)
    start = [sys.executable, "-c", "from snowpea.cli.main import main; main()", "daemon", "start"]
    subprocess.run(start, cwd=package.parent, env=sp.env, check=True, capture_output=True)
    old_daemon, job = sp.daemon_pid(), jobs.schedule()
    (package / "__init__.py").touch()
    jobs.call("job.edit", jobId=job, spec="in 1s")
    wait_until(lambda: sp.model.requests)
    assert not alive(old_daemon)
    assert [run["status"] for run in jobs.ended(job)] == ["ok"]


def test_a_job_runs_as_its_agent(sp, jobs):
    (folder := sp.project / ".snowpea/agents").mkdir(parents=True)
    header = "---\nname: gardener\ndescription: Tends the peas\nmodel: openai:gpt-4o\n---\n"
    (folder / "gardener.md").write_text(f"{header}You tend the peas.")
    job, _ = jobs.schedule(agent="gardener"), jobs.schedule()
    assert [row["jobId"] for row in jobs.call("job.list", agent="gardener")["jobs"]] == [job]
    assert jobs.run_now(job)["status"] == "ok"
    assert sp.model.requests[0].model == "gpt-4o"
    assert b"You tend the peas." in sp.model.requests[0].body


def test_old_runs_take_their_sessions_along_but_not_their_cost_or_one_that_was_continued(sp, jobs):
    sp.settings(scheduler={"runsKept": 2})
    job = jobs.schedule()
    continued = sp.resume(jobs.run_now(job)["sessionId"])
    continued.turn("tell me more")
    continued.call("session.close")
    newest = [jobs.run_now(job)["sessionId"] for _ in range(4)][-2:]
    wait_until(lambda: [run["sessionId"] for run in jobs.runs(job)] == newest)
    saved = jobs.call("session.list", includeClosed=True)["sessions"]
    assert {row["sessionId"] for row in saved} == {continued.id, *newest}
    spent = jobs.call("usage.report")
    assert (spent["total"]["requests"], len(spent["sessions"])) == (6, 3)
