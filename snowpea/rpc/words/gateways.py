"""Bindings as people type and read them, for the subcommands and the slash commands."""

from collections.abc import Callable

import msgspec

from snowpea.config.errors import ConfigError
from snowpea.rpc.methods.gateway import BindingRow, BindingTarget, SessionPerChat

HEADER = ("ID", "CHATS", "TARGET", "USERS", "STATE")


def parse_target(text: str, resolve: Callable[[str], str]) -> BindingTarget:
    """`resolve` makes a directory absolute."""
    kind, _, value = (part.strip() for part in text.partition(":"))
    if kind.startswith("{"):
        try:
            return msgspec.json.decode(text, type=BindingTarget)
        except msgspec.DecodeError as error:
            raise ConfigError(f"the target is not valid: {error}") from None
    match kind.lower():
        case "agent" if value:
            return BindingTarget(agent=value)
        case "session" if value:
            return BindingTarget(session=value)
        case "new":
            return BindingTarget(new_session=SessionPerChat(resolve(value or ".")))
    raise ConfigError(f"{text[:100]!r} is no target; give agent:NAME, session:ID or new:DIRECTORY")


def cells(row: BindingRow) -> tuple[str, ...]:
    state = "active" if row.state == "active" else "connecting"
    return (
        row.binding_id,
        f"{row.platform}:{row.channel_id or '*'}",
        f"new:{row.workdir}" if row.workdir else row.target,
        " ".join(row.users) or "nobody",
        f"failed: {row.fault}" if row.fault else state,
    )
