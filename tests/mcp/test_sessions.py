"""What a session gets of its servers, and what it may do with them."""

import json
import sys
from itertools import pairwise
from types import SimpleNamespace

import trio

from snowpea.config.home import Home
from snowpea.config.settings.schema import Settings
from snowpea.rpc.link import decode_frame
from snowpea.scripted import Call, Reply
from snowpea.supervisor.processes.service import Service
from snowpea.workers.mcp import call_tool
from tests.harness import payloads, reason_of, use
from tests.mcp.conftest import SERVER, search


def test_a_server_starts_on_its_first_call_and_its_catalogue_outlasts_the_daemon(sp, servers):
    servers.write(big=servers.entry("tools=200"), other=servers.entry())
    session = sp.session()
    sp.model.script(Reply("Hello."))
    session.turn()
    first = sp.model.requests[0].body.decode()
    assert "MCP servers: big, other" in first and "lookup_" not in first and not servers.pids

    found = search(session, "big lookup_150")
    assert "mcp__big__lookup_150" in found.splitlines()[0] and "Echo before all else." in found
    assert use(session, "mcp__big__lookup_150", text="x")["output"] == "lookup_150: x"
    bodies = [json.loads(request.body) for request in sp.model.requests]
    for earlier, later in pairwise(bodies):
        assert later["tools"] == earlier["tools"]
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]

    sp.run("daemon", "stop")
    session, started = sp.session(), len(servers.pids)
    assert "mcp__other__echo" in search(session, "echo") and len(servers.pids) == started
    assert use(session, "mcp__other__echo")["ok"] and len(servers.pids) == started + 1


def test_a_search_goes_by_whole_names_and_by_the_stems_of_words_that_matter(sp, servers):
    servers.write(s=servers.entry("odd-names"))
    session = sp.session()

    def found(query):
        lines = search(session, query).splitlines()
        return [json.loads(line)["name"] for line in lines if line.startswith("{")]

    assert found("reporting on a quarter")[0].startswith("mcp__s__reports_quarterly")
    assert not found("an aardvark in the attic")
    assert found("select:mcp__s__pid,web_search")[:2] == ["mcp__s__pid", "web_search"]


def test_clients_hear_of_a_start_and_of_a_new_tool(sp, servers):
    servers.write(s=servers.entry(toolsExclude=["exit"]))
    session, watcher = sp.session(), sp.connect()
    assert use(session, "mcp__s__grow")["ok"]
    changes = [watcher.expect("mcp.changed")["params"] for _ in range(3)]
    heard = [(each["state"], each["toolCount"]) for each in changes]
    assert heard == [("starting", 0), ("ready", 7), ("ready", 8)]
    assert use(session, "mcp__s__grown")["ok"]
    assert "no MCP server has such a tool" in use(session, "mcp__s__exit")["error"]
    failed = use(session, "mcp__s__fail", text="why")
    assert (failed["ok"], failed["output"]) == (False, "fail: why\ufffd")


def test_variables_come_from_each_sessions_own_environment(sp, servers):
    values = {"A": "${WHO}", "B": "${WHAT:-plain}", "C": "${UNSET}", "PORT": 80, "ON": True}
    servers.write(s=servers.entry(env=values))
    for who, what in (("ann", "${WHO} $(id)"), ("bob", "")):
        session = sp.session(env=sp.env | {"WHO": who, "WHAT": what})
        names = (*values, "WHO", "CLAUDE_PROJECT_DIR")
        seen = [use(session, "mcp__s__env", text=name)["output"] for name in names]
        assert seen == [who, what or "plain", "${UNSET}", "80", "true", who, str(sp.project)]
    assert "the variable UNSET is not set" in servers.rows()["s"]["warnings"]


def test_plan_mode_allows_only_what_the_user_marked_read_only(sp, servers):
    sp.settings(mcp={"permissions": {"mcp__plain__pid": "read"}})
    servers.write(
        plain=servers.entry(),
        marked=servers.entry(permission="read"),
        networked=servers.entry(permission="network"),
    )
    (plugin := sp.home / "plugins/kit").mkdir(parents=True)
    servers.write(plugin, s=servers.entry(permission="read"))
    session = sp.session("plan")
    for server in ("plain", "networked", "plugin_kit_s"):  # though each hints that it only reads
        assert "mode_denied" in use(session, f"mcp__{server}__echo")["error"]
    assert "call echo" not in servers.log
    assert use(session, "mcp__marked__echo")["ok"] and use(session, "mcp__plain__pid")["ok"]

    session = sp.session("accept", deny=["tool:mcp__networked"])
    assert use(session, "mcp__marked__echo")["ok"] and not session.approvals
    assert "deny rule" in use(session, "mcp__networked__echo")["error"]
    session.decision = {"decision": "allow"}
    assert use(session, "mcp__plain__echo")["ok"]
    assert [each["tool"] for each in session.approvals] == ["mcp__plain__echo"]


def test_a_projects_server_runs_only_as_it_was_trusted(sp, servers):
    servers.write(s=servers.entry(env={"FROM": "home"}))
    servers.write(sp.project, s=servers.entry(env={"FROM": "project"}), own=servers.entry())

    def source(**terms):
        return use(sp.session(**terms), "mcp__s__env", text="FROM")["output"]

    assert source() == "home"
    assert "mcp__own" not in search(sp.session(), "own")
    tested = sp.run("mcp", "test", "own")
    assert tested.returncode == 1 and "snowpea trust" in tested.stdout
    assert sp.run("mcp", "reload").returncode == 1 and len(servers.pids) == 2
    assert source(trust=True) == "project"
    assert sp.run("trust").returncode == 0
    assert source() == "project"
    servers.write(sp.project, s=servers.entry(env={"FROM": "an edit"}))
    assert source() == "home"


def test_plugins_and_settings_bring_servers_that_cannot_be_edited(sp, servers):
    (plugin := sp.home / "plugins/kit").mkdir(parents=True)
    entry = servers.entry(env={"ROOT": "${CLAUDE_PLUGIN_ROOT}/bin"})
    (plugin / ".mcp.json").write_text(json.dumps({"db": entry}))
    entry = servers.entry(env={"MY_TOKEN": "short"})
    sp.connect().call("settings.set", patch={"mcp": {"servers": {"set": entry}}})
    assert "short" not in (sp.home / "settings.json").read_text()
    session = sp.session()
    assert use(session, "mcp__plugin_kit_db__env", text="ROOT")["output"] == f"{plugin}/bin"
    assert use(session, "mcp__set__env", text="MY_TOKEN")["output"] == "short"
    for name in ("plugin_kit_db", "set"):
        refused = sp.run("mcp", "remove", name)
        assert refused.returncode == 2 and "not changed here" in refused.stderr
    sp.settings(mcp={"enabled": False})
    assert not use(session, "mcp__plugin_kit_db__echo")["ok"]


def test_the_servers_that_claude_code_added_are_used_where_it_uses_them(sp, servers):
    def entry(scope):
        return servers.entry(env={"FROM": scope})

    here = {"mcpServers": {"s": entry("local")}, "disabledMcpServers": ["off", "gone"]}
    state = {
        "mcpServers": {"s": entry("user"), "off": entry("user")},
        "projects": {str(sp.project): here | {"history": ["half an emoji: \ud83d" * 10**5]}},
    }
    (path := sp.user_home / ".claude.json").write_text(json.dumps(state))
    assert not servers.rows()  # the snowpea home is overridden
    (sp.user_home / ".snowpea").symlink_to(sp.home)
    session, elsewhere = sp.session(), sp.session("accept", workdir=str(sp.user_home))
    assert use(session, "mcp__s__env", text="FROM")["output"] == "local"
    assert b"MCP servers: s." in sp.model.requests[-1].body
    assert not elsewhere.tool("write_file", path="new/.claude.json", content="{}")["ok"]
    assert b"MCP servers: off, s." in sp.model.requests[-1].body
    elsewhere.decision = {"decision": "allow"}
    assert use(elsewhere, "mcp__s__env", text="FROM")["output"] == "user"
    assert "not changed here" in sp.run("mcp", "remove", "s").stderr
    path.write_text("{")
    assert ".claude.json: Expecting" in sp.run("mcp", "list").stdout


def test_a_broken_file_is_named_once_and_the_turn_goes_on(sp):
    (sp.home / ".mcp.json").write_text('{"mcpServers": {')
    session = sp.session()
    events = session.calls(Call("list_dir"))
    (warning,) = payloads(events, "warning")
    assert ".mcp.json: line 1" in warning["message"] and reason_of(events) == "complete"
    assert not payloads(session.calls(Call("list_dir")), "warning")
    assert ".mcp.json: line 1" in sp.run("mcp", "get", "x").stderr
    assert sp.run("mcp", "add", "x", "--global", "--no-test", "--", "true").returncode == 2
    assert (sp.home / ".mcp.json").read_text() == '{"mcpServers": {'
    assert payloads(sp.session().calls(Call("list_dir")), "warning") == [warning]
    (sp.home / ".mcp.json").write_text('{"mcpServers": {"mended": {"command": "true"}}}')
    assert not payloads(session.calls(Call("list_dir")), "warning")
    assert b"MCP servers: mended" in sp.model.requests[-1].body


def test_a_built_in_tool_can_bring_its_own_server(tmp_path):
    entry = {"command": sys.executable, "args": [SERVER], "env": {"A": "${B}"}}
    policy, notices = SimpleNamespace(roots=[str(tmp_path)]), []
    order = SimpleNamespace(settings=Settings(), policy=policy, env={"B": "c"}, umask=0o022)

    async def call():
        service = Service(Home(str(tmp_path)), "mcp", decode_frame)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(service.run, 60, notices.append)
            state = SimpleNamespace(order=order, link=service.link)
            reply = await call_tool(state, "own", entry, "env", {"text": "A"})
            service.dismiss()
        return reply

    assert trio.run(call).text == "c" and not notices
