"""Video and music, from the MCP server in `media.mcp`."""

import mimetypes
import re
from typing import Any

import trio

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document
from snowpea.config.settings.snapshot import Snapshot, load_snapshot
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Usage
from snowpea.workers.mcp import call_tool
from snowpea.workers.media.api import retrieve
from snowpea.workers.media.files import SUFFIXES, make_folder, mime_of, save
from snowpea.workers.media.spending import meter_of
from snowpea.workers.tools.base import Outcome, ToolContext, ToolError

MAX_DOWNLOADS = 4
_PREFIX = "media.mcp."
_ENDINGS = "|".join(suffix[1:] for suffix in SUFFIXES.values())
_LINK = re.compile(rf"(?i)https?://[^\s\"'<>()?]+\.(?:{_ENDINGS})\b(?:\?[^\s\"'<>()]+)?")


async def generate(context: ToolContext, label: str, arguments: dict[str, Any]) -> Outcome:
    """`label` is video or music. What the server sends or links to is saved."""
    state, workspace = context.state, context.workspace
    snapshot = load_snapshot(workspace.home)
    settings = snapshot.settings
    tool = getattr(settings.media.mcp, f"{label}_tool")
    given = {name: value for name, value in arguments.items() if value is not None}
    meter = meter_of(state)
    usage = Usage(0, 0, 0, 0, None, "media.mcp", tool, tool=f"{label}_generate")  # MCP has no costs
    try:
        reply = await call_tool(state, "media", _entry(snapshot), tool, given)
    except (trio.Cancelled, RpcError) as error:
        if not isinstance(error, RpcError) or error.code == "service_failed":
            meter(usage)  # the server had the call, and may bill it
        raise
    if reply.is_error:
        return Outcome(reply.text, "the media server reported an error")
    meter(usage)
    make_folder(folder := workspace.home.attachments(workspace.session_id))

    async def keep(data: bytes, suffix: str | None = None) -> str:
        path = await trio.to_thread.run_sync(save, folder, label, data, suffix or ".bin")
        return f"Saved as {path}"

    lines = [await keep(it.data, mimetypes.guess_extension(it.mime_type)) for it in reply.media]
    is_sent = any(not each.mime_type.startswith("image/") for each in reply.media)  # not a poster
    links = [] if is_sent else list(dict.fromkeys(_LINK.findall(reply.text)))
    for link in links[:MAX_DOWNLOADS]:
        try:
            url, patience_sec = settings.media.mcp.url, settings.media.timeout_sec
            data = await retrieve(link, url, settings.web, state.order.env, patience_sec)
            lines.append(await keep(data) if mime_of(data) else f"Not saved: {link} is not media")
        except ToolError as error:
            lines.append(f"Not saved: {error}")
    return Outcome("\n".join([reply.text, *(lines or ["The server sent no file."])]).strip())


def _entry(snapshot: Snapshot) -> Document:
    media = snapshot.settings.media
    server, env, headers = media.mcp, dict(media.mcp.env), {}
    for name, stored in snapshot.credentials.items():
        if name.startswith(f"{_PREFIX}env."):
            env[name.removeprefix(f"{_PREFIX}env.")] = stored.token
        elif name.startswith(_PREFIX) and server.url:
            if stored.base_url not in (None, server.url):  # None: typed beside the URL
                raise ConfigError("the key of media.mcp belongs to another URL; give it again")
            headers["Authorization"] = f"Bearer {stored.token}"
    place = {"command": server.command, "args": server.args, "url": server.url}
    return place | {"env": env, "headers": headers, "toolTimeoutSec": media.timeout_sec}
