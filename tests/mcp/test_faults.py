"""Servers that fail, and processes that must not be left behind."""

import json
import os
import signal

import psutil
import pytest

from snowpea.scripted import Call, Reply
from tests.harness import alive, payloads, use, wait_until
from tests.mcp.conftest import search
from tests.mcp.server import LONG_NAME


def test_each_broken_server_is_named_with_its_cause_and_the_rest_work(sp, servers):
    servers.write(
        good=servers.entry("noisy"),
        modern=servers.entry("no-handshake"),
        quits={"command": "false"},
        absent={"command": "no-such-program"},
        nearby={"command": "./server"},
        lost=servers.entry(cwd="nowhere"),
        silent=servers.entry("silent", timeoutSec=0.5),
        invalid={"args": ["x"]},
    )
    causes = {
        "quits": "it exited with code 1",
        "absent": "cannot run no-such-program: No such file",
        "nearby": f"cannot run ./server in {sp.project}: No such file",
        "lost": f"cannot enter {sp.project}/nowhere",
        "silent": "it did not answer within 0.5 s",
    }
    session = sp.session()
    events = session.calls(Call("tool_search", query="echo"))
    (warning,) = payloads(events, "warning")
    assert "invalid is skipped" in warning["message"] and "needs `command`" in warning["message"]
    found, rows = payloads(events, "tool.result")[0]["output"], servers.rows()
    status = sp.run("daemon", "status", "--check")
    assert status.returncode == 1
    for name, cause in causes.items():
        assert f"{name} did not start: {cause}" in found
        assert rows[name]["state"] == "error" and cause in rows[name]["error"]
        assert any(name in line and cause in line for line in status.stdout.splitlines())
    for name in ("good", "modern"):
        assert use(session, f"mcp__{name}__echo", text="hi")["output"] == "echo: hi"

    servers.write(good=servers.entry())
    assert sp.run("mcp", "reload").returncode == 0
    assert sp.run("daemon", "status", "--check").returncode == 0


def test_a_server_that_cannot_start_is_not_tried_on_every_call(sp, servers):
    servers.write(s=servers.entry("silent", timeoutSec=1))
    calls = [Call("tool_use", tool="mcp__s__echo")] * 3
    results = payloads(sp.session().calls(*calls), "tool.result")
    assert ["did not answer" in each["error"] for each in results] == [True] * 3
    assert len(servers.pids) == 1


def test_a_lost_call_is_never_repeated_and_the_next_reconnects(sp, servers):
    servers.write(s=servers.entry(), slow=servers.entry(timeout=300))
    session = sp.session()
    for server, tool, cause in (
        ("s", "exit", "it exited with code 3"),
        ("slow", "hang", "did not answer within 0.3 s"),
        ("s", "huge", "more than 32 MiB"),
    ):
        error = use(session, f"mcp__{server}__{tool}")["error"]
        assert cause in error and "not repeated" in error
        assert use(session, f"mcp__{server}__echo", text="back")["output"] == "echo: back"
        assert servers.log.count(f"call {tool}") == 1
    assert sp.json("daemon", "status")["failedParts"] == {}


def test_an_interrupt_cancels_the_call_and_keeps_the_server(sp, servers):
    servers.write(s=servers.entry())
    session = sp.session()
    sp.model.script(Reply(calls=[Call("tool_use", tool="mcp__s__hang")]))
    session.prompt()
    wait_until(lambda: "call hang" in servers.log)
    session.call("session.interrupt")
    session.finish()
    wait_until(lambda: "notifications/cancelled" in servers.log)
    assert [int(use(session, "mcp__s__pid")["output"])] == servers.pids


def test_pages_are_followed_to_an_end_or_a_cap(sp, servers):
    servers.write(
        paged=servers.entry("tools=22", "page=7"),
        looping=servers.entry("page=3", "same-cursor"),
        endless=servers.entry("page=3", "endless"),
    )
    assert sp.run("mcp", "reload").returncode == 0
    found = {name: (row["toolCount"], len(row["warnings"])) for name, row in servers.rows().items()}
    assert found == {"paged": (30, 0), "looping": (6, 1), "endless": (8, 1)}


def test_odd_names_and_schemas_never_reach_a_vendor_as_tools(sp, servers):
    servers.write(**{"my.server": servers.entry("odd-names")})
    for vendor in ("openai", "xai", "anthropic", "gemini"):
        sp.use_vendor(vendor)
        session = sp.session()
        assert '"anyOf"' in search(session, "quarterly reports")
        names = [row["name"] for row in session.call("tool.list")["tools"] if row["server"]]
        reached = [use(session, name)["output"] for name in names[-4:]]
        assert reached == [f"{LONG_NAME}: ", f"{LONG_NAME}1: ", "a.b: ", "a_b: "]
    assert names[-1] == "mcp__my_server__a_b"


def test_reconnecting_starts_no_other_server(sp, servers):
    servers.write(s=servers.entry())
    session = sp.session()
    for _ in range(5):
        assert use(session, "mcp__s__echo")["ok"]
        session.client.connection.close()
        session = sp.resume(session.id)
    assert len(servers.pids) == 1


def test_rules_and_hooks_know_a_long_name_as_claude_code_spells_it(sp, servers):
    servers.write(s=servers.entry("odd-names"))
    name = f"mcp__s__{LONG_NAME.replace('.', '_')}"
    assert "deny rule" in use(sp.session(deny=[f"tool:{name}"]), name)["error"]
    hook = {"matcher": f"{name}1", "hooks": [{"type": "command", "command": "exit 2"}]}
    sp.settings(hooks={"PreToolUse": [hook]})
    (sp.project / ".claude").mkdir()
    (sp.project / ".claude/settings.json").write_text(json.dumps({"permissions": {"ask": [name]}}))
    session = sp.session(trust=True)
    assert not use(session, f"{name}1")["ok"] and not use(session, name)["ok"]
    assert [each["tool"] for each in session.approvals] == [name]
    assert not any(line.startswith("call") for line in servers.log)


@pytest.mark.parametrize("victim", ["worker", "service", "supervisor"])
def test_a_server_that_ignores_eof_and_sigterm_is_not_left_behind(sp, servers, victim):
    sp.settings(mcp={"idleTimeoutSec": 0.3 if victim == "worker" else 600})
    servers.write(s=servers.entry("stubborn"))
    session = sp.session()
    sp.model.script(Reply(calls=[Call("tool_use", tool="mcp__s__hang")]), Reply("done"))
    session.prompt()
    wait_until(lambda: "call hang" in servers.log)
    (pid,) = servers.pids
    service = psutil.Process(pid).parent()
    family = [each.pid for each in service.children()]
    pids = {"worker": sp.worker_pid(session.id), "service": service.pid}
    os.kill(pids.get(victim) or sp.daemon_pid(), signal.SIGKILL)
    wait_until(lambda: not any(map(alive, family)))
    if victim == "service":
        session.finish()
        assert use(session, "mcp__s__echo")["ok"]


def test_sessions_share_a_server_and_all_is_given_back_when_idle(sp, servers):
    servers.write(s=servers.entry())
    for number in range(10):
        assert use(sp.session(env=sp.env | {"TMUX_PANE": f"%{number}"}), "mcp__s__echo")["ok"]
    (pid,) = servers.pids
    service = psutil.Process(pid).ppid()
    sp.settings(mcp={"idleTimeoutSec": 0.1}, daemon={"serviceIdleSec": 0.1})
    assert use(sp.session(), "mcp__s__echo")["ok"]
    wait_until(lambda: not (alive(pid) or alive(service)))
