import json
import sys
from pathlib import Path

import pytest

SERVER = str(Path(__file__).with_name("server.py"))


class Servers:
    """Writes `.mcp.json` files, and reads what the test servers did."""

    def __init__(self, sp):
        self._sp = sp
        self._log = sp.user_home / "servers.log"
        self._log.touch()

    def entry(self, *options, env=None, **keys):
        env = {"SERVER_LOG": str(self._log)} | (env or {})
        return {"command": sys.executable, "args": ["-SI", SERVER, *options], "env": env} | keys

    def write(self, folder=None, /, **entries):
        path = (folder or self._sp.home) / ".mcp.json"
        path.write_text(json.dumps({"mcpServers": entries}))
        return path

    def rows(self):
        here = {"workdir": str(self._sp.project), "clientEnv": self._sp.env}
        return {row["name"]: row for row in self._sp.connect().call("mcp.list", **here)["servers"]}

    @property
    def log(self):
        return self._log.read_text().splitlines()

    @property
    def pids(self):
        return [int(line.split()[1]) for line in self.log if line.startswith("start ")]


@pytest.fixture
def servers(sp):
    return Servers(sp)


def search(session, query):
    return session.tool("tool_search", query=query)["output"]
