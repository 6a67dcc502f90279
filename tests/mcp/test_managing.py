"""`snowpea mcp`, `/mcp` and `mcp.*`, and where secrets go."""

import json
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from snowpea.client.connection import DaemonError
from snowpea.config.masking import MASK
from tests.harness import payloads, use
from tests.mcp.conftest import SERVER

SECRET = "s3cret-value-0123456789"
COMMAND = (sys.executable, "-SI", SERVER)


def files_with_the_secret(sp):
    paths = [path for folder in (sp.home, sp.project) for path in folder.rglob("*")]
    return [path.name for path in paths if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.fixture
def refusing():
    """A web server that answers 401, and keeps the Authorization headers that it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def refuse(self):
            server.seen.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_error(401)

        do_GET = do_POST = refuse

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_server_is_added_changed_and_removed(sp, servers):
    path = sp.project / ".mcp.json"
    path.write_text('\ufeff{"note": "kept",\r\n "mcpServers": {}}')
    watcher = sp.connect()
    words = ("mcp", "add", "s", "--env", "API_KEY=-", "--env", "A=b=c", "--", *COMMAND, "--json")
    added = sp.run("--home", str(sp.home), *words, input=f"{SECRET}\n")
    assert added.stdout == f"Added s to {path}, with 8 tools.\n"
    assert watcher.expect("mcp.changed")["params"]["toolCount"] == 8
    entry = {"type": "stdio", "command": COMMAND[0], "args": [*COMMAND[1:], "--json"]}
    entry["env"] = {"API_KEY": "${MCP_S_API_KEY}", "A": "b=c"}
    assert json.loads(path.read_text()) == {"note": "kept", "mcpServers": {"s": entry}}
    session = sp.session()
    assert use(session, "mcp__s__env", text="API_KEY")["output"] == MASK
    assert files_with_the_secret(sp) == ["credentials.json"]

    session.says("/mcp configure s --tools echo,pid --permission READ")
    row = sp.json("mcp", "get", "s")
    assert [tool["name"] for tool in row["tools"]] == ["echo", "pid"]
    assert (row["permission"], row["envKeys"]) == ("read", ["API_KEY", "A"])
    session.says("/mcp disable s")
    assert "disabled" in session.says("/mcp") and not use(session, "mcp__s__echo")["ok"]
    session.says("/mcp enable s")
    assert "with 2 tools" in session.says("/mcp test") and use(session, "mcp__s__echo")["ok"]

    assert sp.run("mcp", "remove", "s").returncode == 0
    while not watcher.expect("mcp.changed")["params"]["removed"]:
        pass
    assert servers.rows() == {} and files_with_the_secret(sp) == []


def test_secrets_are_neither_shown_nor_stored_with_the_conversation(sp, servers):
    session = sp.session()
    session.says(f"/mcp add typed --global -e API_KEY={SECRET}1 -- {shlex.join(COMMAND)}")
    leaky = servers.entry("leaks", "--token", SECRET, env={"API_KEY": SECRET})
    failure = sp.run("mcp", "add-json", "leaky", json.dumps(leaky))
    assert failure.returncode == 1 and f"the key {MASK} was refused" in failure.stderr
    assert list(servers.rows()) == ["typed"]

    servers.write(leaky=leaky, quiet=servers.entry(env={"API_KEY": SECRET}))  # by hand
    assert f"the key {MASK} was refused" in use(session, "mcp__leaky__echo")["error"]
    assert use(session, "mcp__quiet__env", text="API_KEY")["output"] == MASK
    assert SECRET not in str(servers.rows()) + sp.run("daemon", "status").stdout
    assert sorted(files_with_the_secret(sp)) == [".mcp.json", "credentials.json"]


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_stored_header_goes_only_to_its_own_url(sp, refusing, transport):
    url, header = f"{refusing.url}?apiKey={SECRET}", f"Authorization: Bearer {SECRET}"
    sp.json("mcp", "add", "-t", transport, "web", url, "-H", header, "--global", "--no-test")
    tested = sp.run("mcp", "test", "web")
    assert tested.returncode == 1 and "HTTP 401" in tested.stdout and "`headers`" in tested.stdout
    assert set(refusing.seen) == {f"Bearer {SECRET}"} and SECRET not in tested.stdout
    assert files_with_the_secret(sp) == ["credentials.json"]

    path = sp.home / ".mcp.json"
    path.write_text(path.read_text().replace("/mcp", "/elsewhere"))
    assert "MCP_WEB_AUTHORIZATION is not set" in sp.run("mcp", "test", "web").stdout
    assert refusing.seen[-1] == "Bearer ${MCP_WEB_AUTHORIZATION}"


def test_bad_requests_are_refused_with_their_codes(sp, servers):
    client = sp.connect()
    client.call("mcp.add", name="m", preset="memory", test=False)
    secret = {"url": "http://mcp.invalid/", "headers": {"X-Api-Key": SECRET}, "test": False}
    for code, method, params in (
        ("mcp_exists", "add", {"name": "m", "command": "true"}),
        ("mcp_invalid", "add", {"name": "a b", "command": "true"}),
        ("mcp_invalid", "add", {"name": "a"}),
        ("mcp_invalid", "add", {"name": "a", "url": "ftp://host"}),
        ("mcp_invalid", "add", {"name": "a", "preset": "nothing"}),
        ("mcp_invalid", "add", {"name": "a", "command": "true", "scope": "project"}),
        ("mcp_invalid", "add", {"name": "a"} | secret | {"headers": {"A": "b\r\nC: d"}}),
        ("mcp_unsafe", "add", {"name": "a"} | secret),
        ("mcp_read_only", "add", {"name": "a", "command": "true", "scope": "plugin"}),
        ("mcp_not_found", "remove", {"name": "a"}),
        ("mcp_invalid", "update", {"name": "m", "patch": {"command": None}}),
        ("mcp_invalid", "update", {"name": "m", "patch": {"comand": "x"}}),
        (
            "mcp_invalid",
            "update",
            {"name": "m", "patch": {"command": None, "args": None, "type": None}},
        ),
        ("mcp_invalid", "test", {}),
        ("not_found", "usable", {}),
    ):
        with pytest.raises(DaemonError) as refused:
            client.call(f"mcp.{method}", **params)
        assert refused.value.code == code, params
    assert [row["command"] for row in servers.rows().values()] == ["npx"]
    assert "memory" in [each["id"] for each in sp.json("mcp", "catalog")["entries"]]
    session = sp.session()
    for words in ("frobnicate", "add", "add s --env X", "add-json s {", "get 'x", "list -- x"):
        assert payloads(session.turn(f"/mcp {words}"), "error")[0]["code"] == "invalid_params"
