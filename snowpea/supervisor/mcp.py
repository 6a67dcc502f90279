"""The supervisor's side of MCP: whose servers a call means, and what state they are in."""

from typing import TYPE_CHECKING, Any

import trio

from snowpea.config.environment import DEFAULT_UMASK
from snowpea.config.errors import ConfigError
from snowpea.config.mcp.catalogue import Catalogue
from snowpea.config.mcp.entry import Entry
from snowpea.config.mcp.launch import Surroundings
from snowpea.config.mcp.secrets import shown_url
from snowpea.config.mcp.server import Server
from snowpea.config.mcp.sources import Sources, in_force
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.mcp import McpMethod, McpServerRow, McpTool
from snowpea.rpc.services import mcp as calls
from snowpea.supervisor.sessions.session import Session, Visit

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


async def sources_for(daemon: "Daemon", caller: object, params: McpMethod[Any]) -> Sources:
    """A worker gets only its own session's."""
    session = caller if isinstance(caller, Session) else None
    if params.session_id and not session:
        session = daemon.sessions.get(params.session_id)
    configuration, notices = daemon.configuration, list[str]()
    visit = _visit(session) if session else Visit(params.client_env)
    workdir = session.record.workdir if session else params.workdir
    project = None
    if workdir:
        root = session.root if session else None
        _, project, said = await configuration.open_project(workdir, visit.env, root)
        notices = [each for each in said if ".mcp.json" in each]
    else:
        await configuration.reload()
    env = configuration.environment(visit.env)
    umask = DEFAULT_UMASK if visit.umask is None else visit.umask
    root = project.root if project else env.get("HOME", "/")
    around = Surroundings(root, env, umask, daemon.settings.mcp.idle_timeout_sec)
    return Sources(daemon.home, configuration.snapshot, project, around, visit.trust, notices)


def _visit(session: Session) -> Visit:
    visit, first = session.current.visit if session.current else None, session.first_visit
    if visit is None or visit.env is not None:
        return visit or first
    return Visit(first.env, first.umask, trust=visit.trust)


async def servers_of(sources: Sources) -> list[Server]:
    return in_force(await trio.to_thread.run_sync(sources.servers))


async def find_server(sources: Sources, name: str, scope: str | None) -> Server:
    """Of several with that name, the one that wins."""
    servers = await trio.to_thread.run_sync(sources.servers)
    named = [each for each in servers if each.name == name and scope in (None, each.origin.scope)]
    if not named:
        place = f" in the {scope} scope" if scope else ""
        causes = "".join(f"; {notice}" for notice in sources.notices)
        raise RpcError("mcp_not_found", f"there is no MCP server {name[:100]!r}{place}{causes}")
    return named[-1]


def require_enabled(sources: Sources) -> None:
    if not sources.snapshot.settings.mcp.enabled:
        raise ConfigError("MCP is switched off by the setting mcp.enabled")


async def stop_servers(daemon: "Daemon", parts: list[str]) -> None:
    services = daemon.services
    if services.is_running(calls.SERVICE) or services.failures().keys() & parts:
        await services.use(calls.Stop(parts))


async def rows_of(daemon: "Daemon", servers: list[Server]) -> list[McpServerRow]:
    def catalogues() -> list[Catalogue]:
        return [each.known_catalogue(daemon.home) for each in servers]

    services = daemon.services
    states = await services.use(calls.States()) if services.is_running(calls.SERVICE) else {}
    rows = []
    for server, catalogue in zip(servers, await trio.to_thread.run_sync(catalogues), strict=True):
        state = states.get(server.launch.identity) if server.launch else None
        error = server.error or (None if state else services.failures().get(server.origin.part))
        state = state or ("error" if error else "stopped")
        rows.append(_row(server, catalogue, state, error))
    return rows


def tools_of(server: Server, catalogue: Catalogue) -> list[McpTool]:
    return [McpTool(tool.name, tool.description) for tool in server.tools(catalogue).values()]


def _row(
    server: Server, catalogue: Catalogue, state: calls.State, error: str | None
) -> McpServerRow:
    tools, prompts = tools_of(server, catalogue), server.prompts(catalogue)
    row = McpServerRow(
        name=server.name,
        scope=server.origin.scope,
        path=server.origin.path,
        state=state,
        tool_count=len(tools),
        tools=tools,
        prompts=[McpTool(name, prompt.description) for name, prompt in prompts.items()],
        error=error,
        warnings=server.warnings + catalogue.warnings,
        plugin=server.plugin,
        permission=server.tag,
    )
    if server.entry:
        _describe(row, server.entry)
    return row


def _describe(row: McpServerRow, entry: Entry) -> None:
    row.transport, row.disabled = entry.transport, entry.disabled
    row.command, row.args, row.cwd = entry.command or None, entry.shown_args, entry.cwd or None
    row.url = shown_url(entry.url) or None
    row.env_keys, row.header_keys = list(entry.env), list(entry.headers)
    row.timeout_sec, row.tool_timeout_sec = entry.timeout_sec, entry.tool_timeout_sec
    row.tools_include, row.tools_exclude = entry.tools_include, entry.tools_exclude
