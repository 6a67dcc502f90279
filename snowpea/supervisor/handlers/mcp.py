import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec
import trio

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document, merged
from snowpea.config.mcp.editing import edit_entry
from snowpea.config.mcp.entry import NAME, Entry, parse_entry
from snowpea.config.mcp.launch import PART, Launch, Origin
from snowpea.config.mcp.presets import PRESETS
from snowpea.config.mcp.server import Server
from snowpea.config.mcp.sources import Sources
from snowpea.config.projects.folders import MCP_FILE
from snowpea.config.settings.validation import spelled_as_known
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import mcp
from snowpea.rpc.methods.base import Ok
from snowpea.rpc.notifications import McpChanged
from snowpea.rpc.services import mcp as calls
from snowpea.supervisor.handlers.skill import announce_commands
from snowpea.supervisor.mcp import (
    find_server,
    require_enabled,
    rows_of,
    servers_of,
    sources_for,
    stop_servers,
    tools_of,
)

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

_LOOPBACK = re.compile(r"localhost|127(?:\.\d+){3}|::1")


async def on_list(daemon: "Daemon", _: object, params: mcp.ListServers) -> mcp.McpServerList:
    sources = await sources_for(daemon, None, params)
    rows = await rows_of(daemon, await servers_of(sources))
    try:
        require_enabled(sources)
    except ConfigError as error:
        sources.notices.append(str(error))
    return mcp.McpServerList(rows, sources.notices)


async def on_add(daemon: "Daemon", _: object, params: mcp.AddServer) -> mcp.McpAdded:
    if not NAME.fullmatch(params.name) or "__" in params.name:
        rule = "1 to 64 letters, digits, hyphens and single underscores"
        raise RpcError("mcp_invalid", f"a server's name is {rule}, unlike {params.name[:100]!r}")
    sources = await sources_for(daemon, None, params)
    origin, written = _new_origin(sources, params.name, params.scope), _draft(params)
    taken = [each.origin for each in await trio.to_thread.run_sync(sources.servers)]
    if origin in taken and not params.force:
        raise RpcError(
            "mcp_exists", f"{origin.path} already has {origin.name}; --force replaces it"
        )
    draft = await _drafted(sources, origin, written, params.force)
    if params.test:
        require_enabled(sources)
        await daemon.services.use(calls.Probe(_launch_of(draft)))
    row = await _save(daemon, params, sources, origin, lambda old: written)
    state = "ready" if params.test and not row.error else row.state
    return mcp.McpAdded(True, origin.path, state, row.tools, row.warnings, row.error)


async def on_update(daemon: "Daemon", _: object, params: mcp.UpdateServer) -> Ok:
    sources = await sources_for(daemon, None, params)
    origin = await _writable(sources, params.name, params.scope)
    with _as_invalid():
        patch = spelled_as_known(params.patch, Entry)
    if unknown := patch.keys() - set(Entry.__struct_encode_fields__):
        raise RpcError("mcp_invalid", f"an entry has no key {min(unknown)[:100]!r}")

    def change(old: Document) -> Document:
        written = merged(old, patch)
        entry = parse_entry(origin.name, written, [])
        if patch.keys() & {"url", "headers"} and not params.force:
            _require_tls(sources.launch(origin, entry))
        return written

    await _save(daemon, params, sources, origin, change)
    return Ok()


async def on_remove(daemon: "Daemon", _: object, params: mcp.RemoveServer) -> Ok:
    sources = await sources_for(daemon, None, params)
    origin = await _writable(sources, params.name, params.scope)
    await _edit(daemon, sources, origin, lambda old: {})
    daemon.broadcast(McpChanged(origin.name, origin.scope, "stopped", 0, removed=True))
    return Ok()


async def on_test(daemon: "Daemon", _: object, params: mcp.TestServer) -> mcp.McpTested:
    sources = await sources_for(daemon, None, params)
    require_enabled(sources)
    if written := _draft(params):
        server = await _drafted(sources, Origin(params.name or "draft"), written, force=False)
    elif params.name:
        server = await find_server(sources, params.name, params.scope)
    else:
        raise RpcError("mcp_invalid", "give a server's name, or a `command` or `url` to try")
    began, tools, error = time.monotonic(), [], None
    try:
        launch = _launch_of(server)
        is_tried_apart = written or server.is_disabled
        ask = calls.Probe(launch) if is_tried_apart else calls.Inspect(launch, afresh=True)
        tools = tools_of(server, await daemon.services.use(ask))
    except RpcError as failure:
        error = failure.message
    elapsed_ms = round(1000 * (time.monotonic() - began))
    return mcp.McpTested(not error, "error" if error else "ready", tools, error, elapsed_ms)


async def on_reload(daemon: "Daemon", _: object, params: mcp.ReloadServers) -> mcp.McpReloaded:
    sources = await sources_for(daemon, None, params)
    require_enabled(sources)
    if params.name:
        servers, failed = [await find_server(sources, params.name, None)], []
    else:  # a failed one may since have left its file
        servers = await servers_of(sources)
        failed = [part for part in daemon.services.failures() if part.startswith(PART)]
    await stop_servers(daemon, [*failed, *(each.origin.part for each in servers)])
    servers, started = [each for each in servers if not each.is_disabled], []

    async def start(server: Server) -> None:
        with contextlib.suppress(RpcError):  # `mcp.list` has the cause
            started.append(await daemon.services.use(calls.Inspect(_launch_of(server))))

    async with trio.open_nursery() as nursery:
        for server in servers:
            nursery.start_soon(start, server)
    daemon.start(announce_commands, daemon, "mcp")
    return mcp.McpReloaded(len(started) == len(servers), [each.name for each in servers])


async def on_presets(daemon: "Daemon", _: object, params: mcp.ListPresets) -> mcp.McpPresetList:
    return mcp.McpPresetList(
        [
            mcp.McpPreset(id=name, transport=each.entry["type"], **msgspec.structs.asdict(each))
            for name, each in PRESETS.items()
        ]
    )


async def on_usable(daemon: "Daemon", caller: object, params: mcp.Usable) -> list[Server]:
    return await _usable(await sources_for(daemon, caller, params))


async def on_overview(
    daemon: "Daemon", caller: object, params: mcp.Overview
) -> tuple[list[str], list[str]]:
    sources = await sources_for(daemon, caller, params)
    sources.notices.clear()  # the session has heard those of its project
    servers = await _usable(sources)
    problems = [
        f"The MCP server {each.name}{'' if each.launch else ' is skipped'}: {problem}"
        for each in servers
        for problem in filter(None, [each.error, *each.warnings])
    ]
    return [each.name for each in servers if each.launch], sources.notices + problems


async def _usable(sources: Sources) -> list[Server]:
    servers = await servers_of(sources) if sources.snapshot.settings.mcp.enabled else []
    return [each for each in servers if each.trusted and not each.is_disabled]


def _draft(params: mcp.McpDraft[Any]) -> Document:
    given = msgspec.to_builtins(params)
    written = {k: given[k] for k in Entry.__struct_encode_fields__ if given[k] is not None}
    if params.preset is None:
        return written
    if preset := PRESETS.get(params.preset.lower()):
        return merged(preset.entry, written)
    raise RpcError("mcp_invalid", f"there is no such preset; there are {', '.join(PRESETS)}")


async def _drafted(sources: Sources, origin: Origin, written: Document, force: bool) -> Server:
    with _as_invalid():
        entry = parse_entry(origin.name, written, [])
        launch = await trio.to_thread.run_sync(sources.launch, origin, entry)
    if not force:
        _require_tls(launch)
    written["type"] = entry.transport  # Claude Code needs it
    return Server(origin, {}, entry=entry, launch=launch)


def _require_tls(launch: Launch) -> None:
    url = urlsplit(launch.url)
    if url.scheme == "http" and any(launch.secrets) and not _LOOPBACK.fullmatch(url.hostname or ""):
        message = f"a secret would go to {url.hostname} unencrypted; use https, or --force"
        raise RpcError("mcp_unsafe", message)


def _launch_of(server: Server) -> Launch:
    if server.launch is None:
        raise RpcError("mcp_invalid", f"the MCP server {server.name} cannot start: {server.error}")
    return server.launch


def _new_origin(sources: Sources, name: str, scope: str | None) -> Origin:
    project = sources.project
    match scope or ("project" if project else "global"):
        case "global":
            return Origin(name, "global", sources.global_file)
        case "project" if project:
            return Origin(name, "project", os.path.join(project.root, MCP_FILE))
        case "project":
            raise RpcError("mcp_invalid", "the project scope needs `workdir` or `sessionId`")
    raise RpcError("mcp_read_only", "servers are added to the project or the global scope")


async def _writable(sources: Sources, name: str, scope: str | None) -> Origin:
    origin = (await find_server(sources, name, scope)).origin
    if origin.scope not in ("project", "global"):
        message = f"{name} comes from {origin.path}, which is not changed here"
        raise RpcError("mcp_read_only", message)
    return origin


async def _save(
    daemon: "Daemon",
    params: mcp.McpMethod[Any],
    sources: Sources,
    origin: Origin,
    change: Callable[[Document], Document],
) -> mcp.McpServerRow:
    await _edit(daemon, sources, origin, change)
    saved = await find_server(await sources_for(daemon, None, params), origin.name, origin.scope)
    (row,) = await rows_of(daemon, [saved])
    daemon.broadcast(McpChanged(row.name, row.scope, row.state, row.tool_count, row.error))
    return row


async def _edit(
    daemon: "Daemon", sources: Sources, origin: Origin, change: Callable[[Document], Document]
) -> None:
    with _as_invalid():
        await daemon.configuration.change(lambda: edit_entry(sources, origin, change))
    await stop_servers(daemon, [origin.part])
    daemon.start(announce_commands, daemon, "mcp")


@contextlib.contextmanager
def _as_invalid() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise RpcError("mcp_invalid", str(error)) from None
