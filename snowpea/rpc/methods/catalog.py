from typing import Any, Literal

from snowpea.config.permissions.rules import Tag
from snowpea.config.settings.schema import Settings
from snowpea.rpc.methods.base import Method
from snowpea.rpc.methods.sessions import Accepted, Name, PromptText
from snowpea.rpc.wire import Wire


class CommandRow(Wire):
    name: str
    summary: str
    args_schema: dict[str, Any]
    source: str = "builtin"


class CommandList(Wire):
    commands: list[CommandRow]


class ListCommands(Method[CommandList]):
    """The slash commands."""

    method = "command.list"
    session_id: str | None = None
    workdir: str | None = None  # whose skills count, without a session


class RunCommand(Method[Accepted]):
    """Run a slash command, as `session.prompt` does for `/name args`."""

    method = "command.run"
    session_id: str
    name: Name
    args: PromptText = ""


class ToolRow(Wire):
    name: str
    category: str
    permission_tag: Tag
    description: str
    state: Literal["active", "inactive"] = "active"
    source: str = "builtin"
    provider: str | None = None
    reason: str | None = None
    server: str | None = None


class ToolList(Wire):
    tools: list[ToolRow]


class ListTools(Method[ToolList]):
    """The tools that the model can call."""

    method = "tool.list"
    session_id: str | None = None
    workdir: str | None = None  # whose MCP servers count, without a session
    env: dict[str, str] | None = None  # whose keys and programs count, without a session


class DescribeTools(Method[ToolList]):
    method = "tool.describe"
    callers = "commands"
    settings: Settings
    env: dict[str, str]
    workdir: str | None
    with_servers: bool = True
