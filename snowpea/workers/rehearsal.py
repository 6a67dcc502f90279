"""A few turns with nobody, played in the template.

What a turn imports, caches and specialises on first use is then done once and shared, where each
worker would otherwise do it again in pages of its own.
"""

import importlib
import json
import os
import socket
from typing import Any

import trio

from snowpea.config.environment import DEFAULT_UMASK, SYSTEM_PATH
from snowpea.config.home import Home
from snowpea.config.models.endpoint import Endpoint, Route
from snowpea.config.models.vendors import VENDORS
from snowpea.config.permissions.rules import Policy
from snowpea.config.settings.schema import AgentSettings, Settings
from snowpea.config.settings.sections.mcp import McpSettings
from snowpea.rpc import pipe
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link
from snowpea.workers.main import serve

TURNS = 10  # Python specialises a function once it has run eight times
PATIENCE_SEC = 10

# Off a first turn's path, but used by enough sessions to be worth sharing.
OFTEN_USED = (
    "tree_sitter",
    "tree_sitter_bash",
    "snowpea.rpc.methods.agent",
    "snowpea.workers.children",
    "snowpea.workers.permissions.shell.judge",
    "snowpea.workers.providers.openai_responses",
    "snowpea.workers.notes.agents",
    "snowpea.workers.notes.mcp_servers",
    "snowpea.workers.notes.rule_files",
    "snowpea.workers.tools.diffs",
    "snowpea.workers.tools.matching",
    "snowpea.workers.tools.repository",
    "snowpea.workers.tools.search.searchers",
    "snowpea.workers.undo.recording",
    "snowpea.workers.utility",
    "snowpea.workers.answers.tool",
    "snowpea.workers.commands.registry",
)

_SHELL = {"name": "shell", "arguments": '{"command":"echo"}'}
_LISTING = {"name": "list_dir", "arguments": "{}"}
# Without pidfds a command is waited for in a thread, and the template must have none.
_CALL = {"index": 0, "id": "1", "function": _SHELL if hasattr(os, "pidfd_open") else _LISTING}
_CHOICES = (
    {"delta": {"tool_calls": [_CALL]}, "finish_reason": "tool_calls"},
    {"delta": {"content": "Done."}, "finish_reason": "stop"},
)


def rehearse(home: Home) -> None:
    for name in OFTEN_USED:
        importlib.import_module(name)
    trio.run(_play, home)


async def _play(home: Home) -> None:
    supervisor, worker = map(Link, socket.socketpair())
    listener = trio.socket.from_stdlib_socket(socket.create_server(("127.0.0.1", 0)))
    with listener, trio.fail_after(PATIENCE_SEC):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_be_the_model, listener)
            nursery.start_soon(serve, home, worker, nursery)
            nursery.start_soon(supervisor.serve, lambda notice: None, _agree)
            supervisor.post(pipe.Load("rehearsal", home.logs, None))
            order = _order(home, f"http://127.0.0.1:{listener.getsockname()[1]}")
            for _ in range(TURNS):
                if (ended := await supervisor.request(order)).reason != "complete":
                    raise RuntimeError(f"the turn ended as {ended.reason}")
            nursery.cancel_scope.cancel()


def _order(home: Home, url: str) -> pipe.RunTurn:
    endpoint = Endpoint(VENDORS["openai"], url, "model", "key", 100, PATIENCE_SEC, PATIENCE_SEC)
    return pipe.RunTurn(
        turn_id="rehearsal",
        job=pipe.Converse(pipe.UserInput("Go.")),
        routes=[Route(endpoint, None)],
        is_steered=False,
        policy=Policy("auto", (home.logs,)),
        env={"PATH": SYSTEM_PATH},
        umask=DEFAULT_UMASK,
        secrets=["no secret at all"],
        settings=Settings(agent=AgentSettings(max_retries=0), mcp=McpSettings(enabled=False)),
        beat_sec=PATIENCE_SEC,
    )


async def _agree(request: pipe.Request[Any]) -> None:
    if isinstance(request, pipe.CallMethod | pipe.UseService):
        raise RpcError("not_found", "a rehearsal has no supervisor")


async def _be_the_model(listener: trio.socket.SocketType) -> None:
    for choice in _CHOICES * TURNS:
        async with trio.SocketStream((await listener.accept())[0]) as stream:
            body = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"
            head = "HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked"
            await stream.send_all(f"{head}\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n".encode())
            async for _ in stream:
                pass
