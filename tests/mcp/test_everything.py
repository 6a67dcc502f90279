"""Against the protocol's own reference server, which we did not write."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from snowpea.scripted import Reply
from tests.harness import payloads, reason_of, use
from tests.mcp.conftest import search

PACKAGE = Path(sys.prefix, "node/node_modules/@modelcontextprotocol/server-everything")
# It would listen on every interface, and does not say which port 0 gave it.
ON_LOOPBACK = """
const net = require("net"), listen = net.Server.prototype.listen;
net.Server.prototype.listen = function () { return listen.call(this, {fd: +process.env.FD}); };
"""
PATHS = {"http": ("streamableHttp", "mcp"), "sse": ("sse", "sse")}


@pytest.fixture
def everything(require, tmp_path):
    require(PACKAGE.exists(), "npm's @modelcontextprotocol/server-everything")
    node, script = require(shutil.which("node"), "node"), str(PACKAGE / "dist/index.js")
    (preload := tmp_path / "loopback.cjs").write_text(ON_LOOPBACK)
    listener = socket.create_server(("127.0.0.1", 0))

    class Everything:
        process = None

        def entry(self, transport):
            if transport == "stdio":
                return {"command": node, "args": [script, "stdio"]}
            self.stop()
            mode, path = PATHS[transport]
            self.process = subprocess.Popen(
                [node, "--require", preload, script, mode],
                env={"FD": str(listener.fileno())},
                pass_fds=[listener.fileno()],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            port = listener.getsockname()[1]
            return {"type": transport, "url": f"http://127.0.0.1:{port}/{path}"}

        def stop(self):
            if self.process:
                self.process.kill()
                self.process.wait()

    yield (server := Everything())
    server.stop()
    listener.close()


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_tools_prompts_and_resources_work(sp, servers, everything, transport):
    servers.write(ev=everything.entry(transport))
    session = sp.session()
    assert '"name":"mcp__ev__get-sum"' in search(session, "sum of two numbers").splitlines()[0]
    assert "is 5" in use(session, "mcp__ev__get-sum", a=2, b=3)["output"]
    assert not use(session, "mcp__ev__get-sum", a="two")["ok"]
    image = use(session, "mcp__ev__get-tiny-image")["output"].rpartition("saved as ")[2]
    assert Path(image.rstrip("]")).read_bytes().startswith(b"\x89PNG")
    assert b"data:image/png;base64," in sp.model.requests[-1].body

    uri = use(session, "mcp__ev__list_resources")["output"].split()[0]
    assert "Everything Server" in use(session, "mcp__ev__read_resource", uri=uri)["output"]

    commands = {row["name"]: row for row in session.call("command.list")["commands"]}
    assert commands["mcp__ev__args-prompt"]["argsSchema"]["description"] == "city [state]"
    sp.model.script(Reply("Sunny."))
    events = session.turn('/mcp__ev__args-prompt "Santa Fe" New Mexico')
    assert "weather in Santa Fe, New Mexico" in payloads(events, "message.user")[0]["text"]
    assert reason_of(events) == "complete"
    (error,) = payloads(session.turn("/mcp__ev__args-prompt"), "error")
    assert error["message"] == "usage: /mcp__ev__args-prompt city [state]"


def test_only_a_local_server_that_was_given_no_folder_is_told_the_project(sp, servers, everything):
    local = everything.entry("stdio")
    confined = local | {"args": [*local["args"], str(sp.user_home)]}
    servers.write(local=local, confined=confined, remote=everything.entry("http"))
    session = sp.session()
    found = search(session, "get-roots-list")
    assert "mcp__confined__get-roots" not in found and "mcp__remote__get-roots" not in found
    assert sp.project.as_uri() in use(session, "mcp__local__get-roots-list")["output"]


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_remote_server_that_restarts_is_reached_again(sp, servers, everything, transport):
    servers.write(ev=everything.entry(transport))
    session = sp.session()
    assert use(session, "mcp__ev__echo", message="before")["output"] == "Echo: before"
    everything.entry(transport)
    assert use(session, "mcp__ev__echo", message="after")["output"] == "Echo: after"
