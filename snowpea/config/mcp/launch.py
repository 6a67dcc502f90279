"""An entry with its variables filled in: all that the service needs to reach the server."""

import hashlib
import os
import re
from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.environment import check_environment
from snowpea.config.errors import ConfigError
from snowpea.config.home import MARKER_VARIABLE
from snowpea.config.mcp.entry import Entry, Scalar, Transport, as_text
from snowpea.config.mcp.secrets import REFERENCE, secret_in, secrets_in_arguments, secrets_in_url
from snowpea.config.models.endpoint import is_web_address

START_SEC = 30
CALL_SEC = 300
PART = "MCP server "

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[\t -~]*", re.ASCII)
# These tell one terminal from another, which is no reason to start a second server.
_OF_THE_TERMINAL = re.compile(
    rf"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|STY|{MARKER_VARIABLE}|SSH_(?:CLIENT|CONNECTION)"
    r"|\w*_(?:TTY|PANE|SESSION_ID|WINDOW_ID)"
)


class Origin(Struct, frozen=True):
    name: str
    scope: str = ""  # with `path`, empty for a server that a built-in tool supplies
    path: str = ""  # of the file that defines it

    @property
    def part(self) -> str:
        """Its name in `daemon status`."""
        return f"{PART}{self.name} of {self.path}"


class Surroundings(Struct, frozen=True):
    """What a server takes from the session that uses it."""

    root: str
    env: dict[str, str]
    umask: int
    idle_sec: float


class Launch(Struct, frozen=True):
    origin: Origin
    transport: Transport
    argv: list[str]
    env: dict[str, str]
    url: str
    headers: dict[str, str]
    cwd: str
    around: Surroundings
    start_sec: float
    call_sec: float
    tools_include: list[str]
    tools_exclude: list[str]
    warnings: list[str]

    def offers(self, tool: str) -> bool:
        return tool not in self.tools_exclude and tool in (self.tools_include or [tool])

    @property
    def identity(self) -> str:
        """The same for launches that offer the same tools."""
        what = (self.transport, self.argv, self.env, self.url, self.headers)
        return _digest(self.origin, what)

    @property
    def instance(self) -> str:
        """The same for launches that can share one process or connection."""
        env = {k: v for k, v in self.around.env.items() if not _OF_THE_TERMINAL.fullmatch(k)}
        return _digest(self.identity, self.cwd, self.around.umask, env)

    @property
    def may_have_roots(self) -> bool:
        """A server takes the project in place of the folders that the user has confined it to."""
        values = filter(None, (each.rpartition("=")[2] for each in self.argv[1:]))
        folders = (x[0] == "~" or os.path.isdir(os.path.join(self.cwd, x)) for x in values)
        return self.transport == "stdio" and not any(folders)

    @property
    def secrets(self) -> list[str]:
        values = (secret_in(*pair) for pair in (*self.env.items(), *self.headers.items()))
        return [*values, *secrets_in_url(self.url), *secrets_in_arguments(self.argv)]


def prepare_launch(
    origin: Origin, entry: Entry, around: Surroundings, stored: Mapping[str, str] | None = None
) -> Launch:
    """`stored` adds variables that only the entry's own `${NAME}` can see."""
    root = around.root
    session_env = around.env | {"CLAUDE_PROJECT_DIR": root}
    fill = Expansion({**(stored or {}), **session_env})
    is_local = entry.transport == "stdio"
    call_sec = entry.tool_timeout_sec or (entry.timeout or 0) / 1000
    launch = Launch(
        origin=origin,
        transport=entry.transport,
        argv=[fill.path(entry.command.strip()), *map(fill, entry.args)] if is_local else [],
        env={key: fill(value) for key, value in entry.env.items() if is_local},
        url="" if is_local else fill(entry.url).strip(),
        headers={key: fill(value).strip() for key, value in entry.headers.items() if not is_local},
        cwd=os.path.join(root, fill.path(entry.cwd)) if entry.cwd else root,
        around=replace(around, env=session_env),
        start_sec=entry.timeout_sec or _seconds(session_env, "MCP_TIMEOUT") or START_SEC,
        call_sec=call_sec or _seconds(session_env, "MCP_TOOL_TIMEOUT") or CALL_SEC,
        tools_include=entry.tools_include,
        tools_exclude=entry.tools_exclude,
        warnings=[f"the variable {each} is not set" for each in dict.fromkeys(fill.unset)],
    )
    try:
        _check(launch)
    except ConfigError as error:
        raise ConfigError("; ".join([str(error), *launch.warnings])) from None
    return launch


class Expansion:
    """Fills in `${NAME}` and `${NAME:-default}`. An unset name stays, as in Claude Code."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.unset: list[str] = []
        self._variables = variables

    def __call__(self, value: Scalar) -> str:
        return REFERENCE.sub(self._value, as_text(value))

    def path(self, value: str) -> str:
        return self(f"${{HOME}}{value[1:]}" if f"{value}/".startswith("~/") else value)

    def _value(self, reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if default is not None:
            return self._variables.get(name) or default
        if name not in self._variables:
            self.unset.append(name)
        return self._variables.get(name, reference[0])


def _check(launch: Launch) -> None:
    """No value is shown, since any may hold a secret."""
    check_environment(launch.env)
    if any("\0" in each for each in (*launch.argv, launch.cwd)):
        raise ConfigError("its command holds a NUL character")
    for name, value in launch.headers.items():
        if ":" in name or not _HEADER.fullmatch(f"{name}:{value}"):
            raise ConfigError(f"the header {name[:60]!r} holds a character that HTTP forbids")
    if launch.transport != "stdio" and not is_web_address(launch.url):
        raise ConfigError("its `url` is not of the form http(s)://HOST[:PORT][/PATH]")


def _seconds(env: Mapping[str, str], milliseconds_variable: str) -> float:
    value = env.get(milliseconds_variable, "").strip()
    return int(value) / 1000 if re.fullmatch(r"[0-9]{1,12}", value) else 0


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="sorted")).hexdigest()[:32]
