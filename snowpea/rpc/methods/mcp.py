from typing import Any, Literal

from snowpea.config.mcp.entry import Seconds, Transport
from snowpea.config.mcp.server import Server
from snowpea.config.permissions.rules import Tag
from snowpea.rpc.methods.base import Method, Ok, Result
from snowpea.rpc.services.mcp import State
from snowpea.rpc.wire import Wire

McpScope = Literal["project", "global", "plugin", "settings", "claude"]


class McpMethod(Method[Result], kw_only=True):
    session_id: str | None = None
    workdir: str | None = None
    client_env: dict[str, str] | None = None  # for `${NAME}` and the servers, without a session


class McpDraft(McpMethod[Result], kw_only=True):
    """A method that takes the fields of an entry."""

    command: str | None = None
    args: list[str] | None = None
    env: dict[str, str] | None = None
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] | None = None
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    timeout_sec: Seconds | None = None
    tool_timeout_sec: Seconds | None = None
    timeout: float | None = None
    tools_include: list[str] | None = None
    tools_exclude: list[str] | None = None
    disabled: bool | None = None
    permission: Tag | None = None
    preset: str | None = None


class McpTool(Wire):
    name: str
    description: str


class McpServerRow(Wire, kw_only=True):
    name: str
    scope: str
    path: str
    transport: Transport = "stdio"
    state: State
    tool_count: int
    tools: list[McpTool]
    prompts: list[McpTool]
    error: str | None
    warnings: list[str]
    plugin: str | None
    permission: Tag
    command: str | None = None
    args: list[str] = []
    cwd: str | None = None
    url: str | None = None
    env_keys: list[str] = []
    header_keys: list[str] = []
    disabled: bool = False
    timeout_sec: float | None = None
    tool_timeout_sec: float | None = None
    tools_include: list[str] = []
    tools_exclude: list[str] = []


class McpServerList(Wire):
    servers: list[McpServerRow]
    warnings: list[str]


class ListServers(McpMethod[McpServerList]):
    """The MCP servers, with their cached tools. Starts none, and shows no secret."""

    method = "mcp.list"


class McpAdded(Wire):
    ok: bool
    path: str
    state: State
    tools: list[McpTool]
    warnings: list[str]
    error: str | None = None


class AddServer(McpDraft[McpAdded]):
    """Try a server, and save it if it starts. Its secrets go to `credentials.json`.

    The scope is the project if there is one. `force` replaces an entry of that name, and allows
    a secret to go to another machine without TLS.
    """

    method = "mcp.add"
    name: str
    scope: McpScope | None = None
    force: bool = False
    test: bool = True


class UpdateServer(McpMethod[Ok]):
    """Change an entry: objects merge, lists replace and null deletes."""

    method = "mcp.update"
    name: str
    patch: dict[str, Any]
    scope: McpScope | None = None
    force: bool = False


class RemoveServer(McpMethod[Ok]):
    """Stop a server, and delete its entry and its stored secrets."""

    method = "mcp.remove"
    name: str
    scope: McpScope | None = None


class McpTested(Wire):
    ok: bool
    state: State
    tools: list[McpTool]
    error: str | None
    elapsed_ms: int


class TestServer(McpDraft[McpTested]):
    """Start the named server, or a draft entry, and list its tools."""

    method = "mcp.test"
    name: str | None = None
    scope: McpScope | None = None


class McpReloaded(Wire):
    ok: bool
    servers: list[str]


class ReloadServers(McpMethod[McpReloaded]):
    """Restart one server or all, and read what they offer again."""

    method = "mcp.reload"
    name: str | None = None


class McpPreset(Wire):
    id: str
    label: str
    description: str
    transport: Transport
    entry: dict[str, Any]
    needs: list[str]
    homepage: str


class McpPresetList(Wire):
    entries: list[McpPreset]


class ListPresets(Method[McpPresetList]):
    """Well-known servers, whose ids `mcp.add` takes as `preset`."""

    method = "mcp.catalog"


class Usable(McpMethod[list[Server]]):
    """The servers that are on and trusted, with their secrets."""

    method = "mcp.usable"
    callers = "sessions"


class Overview(McpMethod[tuple[list[str], list[str]]]):
    """The names of the calling session's servers, and what is wrong with any."""

    method = "mcp.overview"
    callers = "sessions"
