"""Reaching a host: logins, host keys and the connection's life."""

import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from snowpea.config.errors import ConfigError
from snowpea.config.integrations.backends import parse_choice
from snowpea.scripted import Call, Reply
from tests.backends.sshd import PASSWORD, make_key
from tests.harness import alive, payloads, pid_in, reason_of, wait_until

SLEEPER = "echo $$ >pid; exec sleep 600"


def on_ssh(sp, config, mode="auto", **params):
    return sp.session(mode, backend=f"ssh {json.dumps(config)}", **params)


def hostname(session):
    return session.tool("shell", command="hostname")["output"].strip()


def failure(session):
    events = session.turn()
    assert reason_of(events) == "error"
    return payloads(events, "error")[-1]["message"]


def service_of(sp):
    children = psutil.Process(sp.daemon_pid()).children()
    return next((c.pid for c in children if alive(c.pid) and c.cmdline()[-1:] == ["ssh"]), None)


def test_one_connection_serves_commands_and_files_across_hibernation(sp, host):
    sp.settings(daemon={"hibernateSec": 0})
    session = on_ssh(sp, host.config)
    assert hostname(session) == host.hostname
    assert session.tool("write_file", path="it's a.txt", content="far\n")["ok"]
    assert "far" in session.tool("read_file", path="it's a.txt")["output"]
    assert host.disk("it's a.txt").read_text() == "far\n"
    assert os.listdir(host.cwd) == os.listdir(sp.project) == []
    assert host.logins() == 1


def test_an_alias_leads_through_a_jump_host(sp, host, dot_ssh):
    shutil.copy(host.key, dot_ssh / "work")
    (dot_ssh / "config").write_text("Include more\nHost box\n  ProxyJump Gate\n")
    (dot_ssh / "more").write_text(
        f"Host box Gate\n  HostName 127.0.0.1\n  Port {host.port}\n  User root\n"
        "  IdentityFile ~/.ssh/work\n"
    )
    session = on_ssh(sp, {"host": "box"})
    assert session.tool("shell", command="pwd")["output"].strip() == str(host.user_home)
    assert host.logins() == 2


def test_a_proxy_command_is_run_by_a_shell_with_the_sessions_variables(sp, host, dot_ssh):
    (dot_ssh / "proxy").write_text(f'exec {" ".join(host.ssh_argv)} -W "$1"')
    command = "${RUNNER} ~/.ssh/proxy $(echo %h):%p | cat"
    (dot_ssh / "config").write_text(f"Host 127.0.0.1\n  ProxyCommand {command}\n")
    session = on_ssh(sp, host.config, env=sp.env | {"RUNNER": "sh"})
    assert (hostname(session), host.logins()) == (host.hostname, 2)
    assert "ProxyCommand" in failure(on_ssh(sp, host.config, env=sp.env | {"RUNNER": "false"}))


def test_a_new_password_replaces_the_stored_one_only_once_it_has_worked(sp, host, dot_ssh):
    def stored():
        return json.loads((sp.home / "credentials.json").read_text())

    name = f"ssh:root@127.0.0.1:{host.port}"
    sp.home.mkdir(exist_ok=True)
    (sp.home / "credentials.json").write_text(json.dumps({name: "an-outdated-one"}))
    assert hostname(on_ssh(sp, host.address | {"password": PASSWORD})) == host.hostname
    wait_until(lambda: stored() == {name: PASSWORD})
    assert "refused the login" in failure(on_ssh(sp, host.address | {"password": "a-typo-in-it"}))
    assert hostname(on_ssh(sp, host.address)) == host.hostname


def test_authorities_and_revocations_leave_an_unknown_key_to_be_approved(sp, host):
    other, own = make_key(host.folder / "other"), (host.folder / "host.pub").read_text()
    host.known_hosts.write_text(f"@revoked * {own}")
    assert "is refused" in failure(on_ssh(sp, host.config))
    host.known_hosts.write_text(f"@cert-authority * {other}@revoked * {other}")
    session = on_ssh(sp, host.config)
    session.decision = {"decision": "allow"}
    assert (hostname(session), len(session.approvals)) == (host.hostname, 1)


def test_sftp_is_reopened_when_it_alone_has_ended(sp, host):
    session = on_ssh(sp, host.config)
    hostname(session)
    below = psutil.Process(host.process.pid).children(recursive=True)
    [sftp] = [each for each in below if alive(each.pid) and "sftp" in " ".join(each.cmdline())][-1:]
    sftp.kill()
    wait_until(lambda: not psutil.pid_exists(sftp.pid))
    assert session.tool("write_file", path="a", content="far")["ok"]
    assert (host.disk("a").read_text(), host.logins()) == ("far", 1)


def test_the_sessions_agent_logs_in(sp, host, dot_ssh):
    agent = {"SSH_AUTH_SOCK": str(host.folder / "a")}
    argv = ["ssh-agent", "-D", "-a", agent["SSH_AUTH_SOCK"]]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until((host.folder / "a").exists)
            subprocess.run(["ssh-add", "-q", host.key], env=sp.env | agent, check=True)
            assert hostname(on_ssh(sp, host.address, env=sp.env | agent)) == host.hostname
            assert "refused the login" in failure(on_ssh(sp, host.address))
        finally:
            process.terminate()


def test_a_typed_password_reaches_only_the_credentials(sp, host, dot_ssh):
    session = sp.session()
    typed = json.dumps(host.address | {"password": PASSWORD})
    for mistake in (f"/backend ssh {typed[:-1]}", f"/backend{typed}", f"/backnd ssh {typed}"):
        assert reason_of(session.turn(mistake)) == "error"
    for _ in range(2):  # by the second time it is a stored secret, which prompts have masked
        session.says(f"/backend ssh {typed}")
    assert session.call("session.list")["sessions"][0]["lastPrompt"] == "/backend ssh"
    assert hostname(session) == host.hostname
    sp.run("daemon", "stop")
    assert hostname(sp.resume(session.id)) == host.hostname
    files = [path for path in sp.home.rglob("*") if path.is_file()]
    assert [f.name for f in files if PASSWORD.encode() in f.read_bytes()] == ["credentials.json"]
    assert PASSWORD not in repr((session.client.received, sp.model.requests))


def test_what_cannot_open_says_why_and_asks_no_model(sp, host, dot_ssh):
    for config, cause in (
        (host.address | {"password": "not-the-password"}, "refused the login"),
        (host.config | {"key": "nothing"}, f"{sp.user_home}/nothing does not exist"),
        (host.config | {"cwd": "missing"}, "missing is not a folder"),
    ):
        assert cause in failure(on_ssh(sp, config))
    host.stop()
    assert "Connection refused" in failure(on_ssh(sp, host.config))
    assert sp.model.requests == []


def test_an_unknown_host_key_needs_approval_once(sp, host):
    config = host.address | {"key": str(host.key)}
    done = sp.run("-c", "go", "--mode", "auto", "--backend", f"ssh {json.dumps(config)}")
    assert (done.returncode, "not approved" in done.stderr) == (4, True)
    session = on_ssh(sp, config)
    assert reason_of(session.turn()) == "denied" and host.logins() == 0
    listed = subprocess.check_output(["ssh-keygen", "-lf", host.folder / "host.pub"], text=True)
    assert listed.split()[1] in session.approvals[0]["preview"]
    session.decision = {"decision": "allow"}
    assert hostname(session) == hostname(on_ssh(sp, config, canAsk=False)) == host.hostname


def test_an_approved_key_counts_even_if_no_file_keeps_it(sp, host):
    session = on_ssh(sp, host.config | {"knownHosts": os.devnull})
    session.decision = {"decision": "allow"}
    assert hostname(session) == host.hostname


def test_a_changed_host_key_is_refused_without_a_question(sp, host):
    host.known_hosts.write_text(f"[127.0.0.1]:{host.port} {make_key(host.folder / 'other')}")
    session = on_ssh(sp, host.config)
    assert "has changed" in failure(session)
    assert (session.approvals, host.logins()) == ([], 0)


def test_a_lost_connection_is_reopened_and_no_command_runs_again(sp, host):
    session = on_ssh(sp, host.config)
    sp.model.script(
        Reply(calls=[Call("shell", command=f"echo ran >>count; {SLEEPER}")]), Reply("done")
    )
    session.prompt()
    pid = pid_in(host.disk("pid"))
    host.drop_connections()
    [lost] = payloads(session.finish(), "tool.result")
    assert not lost["ok"] and "lost" in lost["output"]
    wait_until(lambda: not alive(pid))
    assert session.tool("shell", command="cat count")["output"].count("ran\n") == 1
    assert "reopened" in repr(sp.model.requests[-1])


def test_a_host_that_is_down_fails_the_turn_until_it_is_back(sp, host):
    session = on_ssh(sp, host.config)
    hostname(session)
    host.stop()
    sp.model.script(Reply(calls=[Call("shell", command="touch ran")]))
    assert "Connection refused" in failure(session) and not (sp.project / "ran").exists()
    host.start()
    assert hostname(session).endswith(host.hostname)


def test_a_hung_service_is_replaced(sp, host):
    sp.settings(daemon={"workerSilenceSec": 2})
    session = on_ssh(sp, host.config)
    hostname(session)
    os.kill(service := service_of(sp), signal.SIGSTOP)
    wait_until(lambda: not alive(service))
    assert hostname(session).endswith(host.hostname)


def test_more_commands_run_at_once_than_a_connection_has_channels(sp, host):
    session = on_ssh(sp, host.config)
    calls = [
        Call("shell", command=f"echo $$ >{n}; exec sleep 600", background=True) for n in range(12)
    ]
    assert all(result["ok"] for result in payloads(session.calls(*calls), "tool.result"))
    pids = [pid_in(host.disk(str(n))) for n in range(12)]
    assert all(map(alive, pids)) and hostname(session) == host.hostname
    session.call("session.close")
    wait_until(lambda: not any(map(alive, pids)))


@pytest.mark.parametrize("victim", ["worker", "service", "supervisor"])
def test_a_far_command_dies_with_each_of_its_owners(sp, host, victim):
    session = on_ssh(sp, host.config)
    session.tool("shell", command=SLEEPER, background=True)
    pid, service = pid_in(host.disk("pid")), service_of(sp)
    pids = {"worker": sp.worker_pid(session.id), "service": service, "supervisor": sp.daemon_pid()}
    os.kill(pids[victim], signal.SIGKILL)
    wait_until(lambda: not alive(pid))
    if victim == "supervisor":
        wait_until(lambda: not alive(service))
        session = sp.resume(session.id)
    assert hostname(session).endswith(host.hostname)


def test_the_service_runs_only_while_it_is_needed(sp, host):
    sp.settings(daemon={"serviceIdleSec": 0})
    session = sp.session()
    hostname(session)
    session.call("backend.set", kind="ssh", config=host.config)
    assert service_of(sp) is None
    hostname(session)
    service = service_of(sp)
    session.says("/backend local")
    wait_until(lambda: not alive(service))
    on_ssh(sp, host.config).tool("shell", command=SLEEPER, background=True)
    pid, service = pid_in(host.disk("pid")), service_of(sp)
    sp.run("daemon", "stop")
    assert not alive(service) and not alive(pid)


def test_keys_are_spelled_as_freely_as_settings_and_a_wrong_one_names_the_right_ones():
    choice = parse_choice({"kind": "ssh", "Host": "box", "known_hosts": "~/known"})
    assert choice.document == {"kind": "ssh", "host": "box", "knownHosts": "~/known"}
    with pytest.raises(ConfigError, match="`workdir`; its keys are host, port, user, key, cwd"):
        parse_choice({"kind": "ssh", "host": "box", "workdir": "/srv"})
