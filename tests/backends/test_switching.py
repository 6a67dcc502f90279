"""Choosing a backend, and keeping two of them apart."""

import json
import socket

import pytest

from snowpea.client.connection import DaemonError
from snowpea.scripted import Call, Reply
from tests.backends.engine import BUSYBOX
from tests.backends.test_ssh import hostname, on_ssh
from tests.harness import payloads, reason_of, wait_until


def test_the_backend_is_shown_announced_and_listed(sp):
    session = sp.session()
    assert session.says("/backend") == "Backend: local"
    events = session.turn('/backend docker {"image": "alpine:3"}')
    assert payloads(events, "backend.changed") == [{"backend": "docker"}]
    assert session.says("/backend") == "Backend: docker alpine:3"
    assert session.call("session.list")["sessions"][0]["backend"] == "docker"


def test_a_bad_choice_is_named_and_changes_nothing(sp):
    session = sp.session(backend="docker")
    for typed, cause in (
        ("teleport", "teleport"),
        ("ssh", "`host`"),
        ("ssh {host", "JSON"),
        ("docker [1]", "JSON object"),
        ('docker {"imag": "x"}', "`imag`"),
        ('ssh {"host": "a", "port": 0}', "`port`"),
        ('ssh {"host": "root:secret@127.0.0.1"}', "its own key"),
        ('ssh {"host": "127.0.0.1", "user": "root:secret"}', "its own key"),
    ):
        assert cause in payloads(session.turn(f"/backend {typed}"), "error")[0]["message"]
    with pytest.raises(DaemonError, match="host"):
        session.call("backend.set", kind="ssh", config={"host": ""})
    assert session.call("backend.get")["backend"] == "docker"
    done = sp.run("-c", "go", "--backend", "ssh {")
    assert (done.returncode, "JSON" in done.stderr) == (2, True)


def test_a_switch_applies_from_a_running_turns_next_call(sp, host):
    session = on_ssh(sp, host.config)
    waiting = "touch started; until [ -e go ]; do sleep 0.02; done; hostname"
    calls = [Call("shell", command=waiting), Call("shell", command="hostname")]
    sp.model.script(Reply(calls=calls), Reply("done"))
    session.prompt()
    wait_until(host.disk("started").exists)
    session.call("backend.set", kind="local")
    host.disk("go").touch()
    names = [result["output"].strip() for result in payloads(session.finish(), "tool.result")]
    assert names == [host.hostname, socket.gethostname()]
    assert "Backend: ssh root@" in repr(sp.model.requests[0])
    assert "Backend: local" in repr(sp.model.requests[-1])


def test_an_approval_does_not_carry_over_to_another_backend(sp, host):
    session = sp.session("accept")
    sp.model.script(Reply(calls=[Call("shell", command="touch ran")]), Reply("done"))
    session.prompt()
    request = session.client.expect("approval.request")
    session.call("backend.set", kind="ssh", config=host.config)
    session.client.connection.reply(request["id"], {"decision": "allow"})
    assert not payloads(session.finish(), "tool.result")[0]["ok"]
    assert not (sp.project / "ran").exists() and not host.disk("ran").exists()


def test_a_switch_between_containers_replaces_the_old_one(sp, engine):
    sp.env["DOCKER_HOST"] = engine.host
    session = sp.session(backend=f"docker {json.dumps({'image': BUSYBOX})}")
    first = hostname(session)
    session.call("backend.set", kind="docker", config={"image": BUSYBOX})
    assert hostname(session) == first
    session.call("backend.set", kind="docker", config={"image": BUSYBOX, "cpus": 1})
    assert hostname(session) not in ("", first, socket.gethostname())
    checked = session.client.call(
        "backend.check",
        backend={"kind": "docker", "image": BUSYBOX},
        workdir=str(sp.project),
        env=sp.env,
    )
    assert str(sp.project) in checked["description"]


def test_the_choice_survives_a_fork_and_a_restart(sp, host):
    session = on_ssh(sp, host.config)
    hostname(session)
    fork = session.call("session.fork")["sessionId"]
    sp.run("daemon", "stop")
    assert hostname(sp.resume(session.id)) == hostname(sp.resume(fork)) == host.hostname


def test_a_backend_that_cannot_open_runs_nothing_here(sp):
    session = sp.session(backend="docker", env=sp.env | {"DOCKER_HOST": f"unix://{sp.home}/none"})
    result = session.tool("write_file", path="here.txt", content="no")
    assert "cannot open docker" in result["error"] and not (sp.project / "here.txt").exists()


def test_a_projects_default_needs_trust_and_then_stays(sp, host):
    sp.project_settings(backend={"kind": "ssh"} | host.config)
    done = sp.run("-c", "/backend")
    assert (done.returncode, "needs trust" in done.stderr) == (2, True)
    assert sp.run("-c", "/backend", "--backend", "local").stdout == "Backend: local\n"
    session = sp.session(trust=True)
    sp.project_settings()
    assert hostname(session) == host.hostname


def test_a_project_cannot_hold_a_password(sp):
    sp.project_settings(backend={"kind": "ssh", "host": "127.0.0.1", "password": "hunter2"})
    done = sp.run("-c", "go", "--trust")
    assert done.returncode == 2 and "password" in done.stderr and "hunter2" not in done.stderr


def test_instructions_and_the_gate_use_the_backends_paths(sp, host):
    (sp.project / "AGENTS.md").write_text("Rule of here")
    host.disk("AGENTS.md").write_text("Rule of there")
    session = on_ssh(sp, host.config, "accept")
    assert session.tool("write_file", path="inside.txt", content="x")["ok"]
    told = repr(sp.model.requests[0])
    assert "Rule of there" in told and "Rule of here" not in told and str(sp.project) not in told
    assert not session.tool("write_file", path=str(sp.project / "out.txt"), content="x")["ok"]
    assert "outside the project" in session.approvals[0]["note"]


def test_a_link_counts_only_on_the_side_that_has_it(sp, host):
    for folder in (host.disk("inside"), host.cwd / "outside", host.folder / "elsewhere"):
        folder.mkdir()
    for link in (host.cwd / "inside", host.disk("outside")):
        link.symlink_to(host.folder / "elsewhere")
    session = on_ssh(sp, host.config, "accept")
    assert session.tool("write_file", path="inside/x", content="far")["ok"]
    assert (host.disk("inside/x").read_text(), session.approvals) == ("far", [])
    assert not session.tool("write_file", path="outside/x", content="far")["ok"]
    assert "outside the project" in session.approvals[0]["note"]
    assert not (host.folder / "elsewhere/x").exists()


def test_reading_and_undoing_count_on_one_backend_only(sp, host):
    for file in (host.cwd / "a.txt", host.disk("a.txt")):  # one path, on two disks
        file.write_text("old\n")
    session = sp.session(workdir=str(host.cwd))
    session.tool("read_file", path="a.txt")
    session.says(f"/backend ssh {json.dumps(host.config)}")
    assert not session.tool("write_file", path="a.txt", content="new\n")["ok"]
    session.calls(
        Call("read_file", path="a.txt"), Call("write_file", path="a.txt", content="new\n")
    )
    (host.cwd / "a.txt").write_text("new\n")
    session.says("/backend local")
    refused = session.turn("/undo")
    assert reason_of(refused) == "error" and "switch back" in repr(refused)
    session.says(f"/backend ssh {json.dumps(host.config)}")
    session.says("/undo")
    assert host.disk("a.txt").read_text() == "old\n"
    assert (host.cwd / "a.txt").read_text() == "new\n"


def test_setup_tries_and_saves_a_default_that_doctor_then_checks(sp, host):
    def doctors_verdict():
        checks = json.loads(sp.run("doctor", "--json").stdout)["checks"]
        return next(check for check in checks if check["name"] == "backend")

    bad = sp.run("setup", "--backend", f"ssh {json.dumps(host.config | {'user': 'nobody'})}")
    assert bad.returncode == 2 and not (sp.project / ".snowpea").exists()
    assert sp.run("setup", "--backend", 'docker {"image": "x"}', "--no-test").returncode == 0
    assert sp.run("setup", "--backend", f"ssh {json.dumps(host.config)}").returncode == 0
    assert hostname(sp.session()) == host.hostname
    assert doctors_verdict()["status"] == "ok"
    host.stop()
    assert doctors_verdict()["status"] == "problem"
