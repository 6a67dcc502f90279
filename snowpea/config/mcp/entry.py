"""One server's entry in `.mcp.json`: Claude Code's keys, and a few of ours."""

import re
import shlex
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document
from snowpea.config.mcp.secrets import (
    secrets_in_arguments,
    secrets_in_url,
    shown_arguments,
    shown_url,
    shown_values,
)
from snowpea.config.permissions.rules import Tag
from snowpea.config.settings.validation import folded, validate

SERVERS_KEY = "mcpServers"
NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
MAX_SECRETS = 50  # in the arguments and the URL, where each is looked for in every word

Transport = Literal["stdio", "http", "sse"]
Seconds = Annotated[float, Meta(gt=0, le=86400)]
Scalar = str | int | float | bool  # people leave the quotes off ports and switches


class Entry(Struct, rename="camel", frozen=True):
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    command: str = ""
    args: list[Scalar] = []
    env: dict[str, Scalar] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, Scalar] = {}
    timeout_sec: Seconds | None = None
    tool_timeout_sec: Seconds | None = None
    timeout: Annotated[float, Meta(ge=0)] | None = None  # Claude Code's, for calls, in ms
    tools_include: list[str] = []
    tools_exclude: list[str] = []
    disabled: bool = False
    permission: Tag | None = None

    def __post_init__(self) -> None:
        if self.command and self.url and not self.type:
            raise ValueError("it has both `command` and `url`; keep one")
        if self.transport == "stdio" and not self.command.strip():
            raise ValueError("it needs a `command`" if self.type else "it needs `command` or `url`")
        if self.transport != "stdio" and not self.url.strip():
            raise ValueError(f"a server of type {self.type} needs a `url`")
        secrets = secrets_in_arguments([*map(as_text, self.args)]) + secrets_in_url(self.url)
        if len(secrets) > MAX_SECRETS:
            raise ValueError(f"its `args` and `url` hold more than {MAX_SECRETS} secrets")

    @property
    def transport(self) -> Transport:
        if self.type == "streamable-http":
            return "http"
        return self.type or ("http" if self.url else "stdio")

    @property
    def shown_args(self) -> list[str]:
        return shown_arguments([as_text(each) for each in self.args])

    @property
    def shown_target(self) -> str:
        """What it runs or reaches, without secrets."""
        if self.transport == "stdio":
            return shlex.join([self.command, *self.shown_args])
        return shown_url(self.url)


def as_text(value: Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse_entry(place: str, document: object, notices: list[str]) -> Entry:
    if not isinstance(document, dict) or not document:
        raise ConfigError(f"{place}: expected an object with `command` or `url`")
    given = {key: value for key, value in document.items() if value is not None}
    return validate(place, given or {"command": ""}, Entry, notices)


def servers_key(document: Document) -> str | None:
    return next((key for key in document if folded(key) == folded(SERVERS_KEY)), None)


def entries_in(path: str, document: Document) -> dict[str, Any]:
    """The entries of a file by name, not yet checked."""
    key = servers_key(document)
    if key is None and document.keys() - {"$schema"}:
        raise ConfigError(f"{path}: the servers must be in an object named `{SERVERS_KEY}`")
    entries = document.get(key or SERVERS_KEY)
    if not isinstance(entries, dict | None):
        raise ConfigError(f"{path}: `{key}` must be an object that maps names to servers")
    return entries or {}


def describe_servers(document: Document) -> list[str]:
    """A line for each server that could start, for a person who is asked to trust it."""
    entries = document.get(servers_key(document) or SERVERS_KEY)
    lines = []
    for name, written in entries.items() if isinstance(entries, dict) else ():
        try:
            lines.append(f"MCP server {name}: {_described(parse_entry(name, written, []))}")
        except ConfigError:
            continue
    return lines


def _described(entry: Entry) -> str:
    values = {name: as_text(value) for name, value in (entry.env | entry.headers).items()}
    details = [f"{name}={value}" for name, value in shown_values(values).items()]
    details += [f"in {entry.cwd}"] if entry.cwd else []
    details += [f"tagged {entry.permission}"] if entry.permission else []
    details += ["disabled"] if entry.disabled else []
    return entry.shown_target + (f" ({', '.join(details)})" if details else "")
