"""Names the MCP servers to the model. It loads nothing of MCP, since every turn may run it."""

import hashlib
import os
import zlib
from contextlib import suppress

import msgspec
from msgspec import Struct

from snowpea.config.extensions.plugins import MANIFESTS
from snowpea.config.projects.folders import MCP_FILE, claude_state_file, folders_down
from snowpea.rpc.events import Warned
from snowpea.rpc.pipe import CallMethod
from snowpea.workers.extensions.index import places_of
from snowpea.workers.extensions.presence import MCP_TOPIC
from snowpea.workers.notes.cache import keep, recall
from snowpea.workers.state import SessionState

MAX_NAMED = 30
MAX_PROBLEMS = 10


class Overview(Struct):
    stamp: bytes  # of all that it follows from
    names: list[str]
    problems: list[str]


def may_have_servers(state: SessionState) -> bool:
    settings = state.order.settings
    is_on = settings.mcp.enabled and settings.tools.enables("mcp")
    return is_on and bool(settings.mcp.servers or _sources(state))


async def introduce_servers(state: SessionState) -> None:
    overview = await _overview(state) if may_have_servers(state) else Overview(b"", [], [])
    names, problems = overview.names, overview.problems
    lines = [problem[:300] for problem in problems[:MAX_PROBLEMS]]
    if names:
        more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
        listed = ", ".join(names[:MAX_NAMED])
        lines.insert(0, f"tool_search finds the tools of these MCP servers: {listed}{more}.")
    heard = state.history.told.get(MCP_TOPIC)
    if lines or heard:
        state.tell(MCP_TOPIC, "\n".join(lines) or "There are no MCP servers any more.")
    if state.history.told.get(MCP_TOPIC) != heard:
        for problem in problems:
            state.emit(Warned("mcp", problem))


def _sources(state: SessionState) -> list[str]:
    home = state.workspace.home.path
    folders = [home, *folders_down(*state.sites.host_places)]
    plugins = [place.plugin for place in places_of(state, []) if place.plugin]
    paths = [f"{plugin.root}/{file}" for plugin in plugins for file in (MCP_FILE, *MANIFESTS)]
    paths += (f"{folder}/{MCP_FILE}" for folder in folders)
    if of_claude := claude_state_file(state.workspace.home, state.user_home):
        paths.append(of_claude)
    return list(filter(os.path.exists, paths))


async def _overview(state: SessionState) -> Overview:
    """Kept on disk, since asking the supervisor would add half to a short turn."""
    sources = _sources(state)
    whose = ascii([state.sites.host_places[0], *sources]).encode()
    path = f"{state.workspace.home.path}/cache/mcp/{zlib.crc32(whose):x}.json"
    stamp = _stamp(state, sources)
    if (kept := recall(path, Overview)) and kept.stamp == stamp:
        return kept
    answer = await state.link.request(CallMethod("mcp.overview", b""))
    names, problems = msgspec.json.decode(answer)
    overview = Overview(stamp, names, [state.safe(problem) for problem in problems])
    keep(path, overview)
    return overview


def _stamp(state: SessionState, sources: list[str]) -> bytes:
    home, order = state.workspace.home, state.order
    paths = [*sources, home.settings, home.credentials, home.trust]
    marks: list[object] = [order.trust, sorted(order.env)]
    for path in paths:
        with suppress(OSError):
            marks.append((path, os.stat(path).st_ctime_ns))
    return hashlib.blake2b(ascii(marks).encode(), digest_size=16).digest()
