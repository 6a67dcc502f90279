"""Reaching MCP servers from a worker."""

import mimetypes
import os
from typing import Any

import trio

from snowpea.config.files import Document
from snowpea.config.home import Home
from snowpea.config.mcp.catalogue import Catalogue, cached_catalogue
from snowpea.config.mcp.entry import parse_entry
from snowpea.config.mcp.launch import Origin, Surroundings, prepare_launch
from snowpea.config.mcp.server import Server
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link
from snowpea.rpc.services.mcp import CallTool, Inspect, Media, Reply
from snowpea.rpc.wire import new_id
from snowpea.workers.state import SessionState


async def call_tool(
    state: SessionState, server: str, entry: Document, tool: str, arguments: dict[str, Any]
) -> Reply:
    """Run a tool of a server that a built-in tool brings, and which no list shows.

    `entry` is as in `.mcp.json`. Raises ConfigError if it is bad, and RpcError if the server fails.
    """
    order = state.order
    idle_sec = order.settings.mcp.idle_timeout_sec
    around = Surroundings(order.policy.roots[0], order.env, order.umask, idle_sec)
    launch = prepare_launch(Origin(server), parse_entry(server, entry, []), around)
    return await state.link.use(CallTool(launch, tool, arguments))


async def catalogue_of(home: Home, link: Link, server: Server) -> Catalogue:
    """Starts the server only if nothing is known of it."""
    if server.launch is None:
        raise RpcError("mcp_invalid", f"the MCP server {server.name} is skipped: {server.error}")
    return cached_catalogue(home, server.launch) or await link.use(Inspect(server.launch))


async def as_text(home: Home, session_id: str, reply: Reply) -> str:
    """Media are saved among the session's outputs."""
    folder = home.outputs(session_id)
    saved = [await trio.to_thread.run_sync(_save, folder, each) for each in reply.media]
    return "\n".join(filter(None, [reply.text, *saved]))


def _save(folder: str, media: Media) -> str:
    path = f"{folder}/{new_id('mcp')}{mimetypes.guess_extension(media.mime_type) or '.bin'}"
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        with open(path, "wb") as file:
            file.write(media.data)
        outcome = f"saved as {path}"
    except OSError as error:
        outcome = f"not saved: {error.strerror}"
    return f"[{media.mime_type[:100]}, {len(media.data)} bytes, {outcome}]"
