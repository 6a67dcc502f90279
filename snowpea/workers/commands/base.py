"""A command is a name, its usage, and a function whose docstring is its summary."""

from collections.abc import Awaitable, Callable, Iterable

from msgspec import Struct

from snowpea.config.home import Home
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link
from snowpea.rpc.methods import sessions
from snowpea.rpc.pipe import CommandOutcome


class Invocation(Struct, frozen=True):
    home: Home
    link: Link  # calls the same methods as a client
    session_id: str
    command: "Command"
    args: str

    async def session(self) -> sessions.SessionRow:
        listed = await self.link.call(sessions.List(session_id=self.session_id))
        return listed.sessions[0]

    def misused(self) -> RpcError:
        return RpcError("invalid_params", f"usage: {self.command.synopsis}")


class Command(Struct, frozen=True):
    name: str
    usage: str
    run: Callable[[Invocation], Awaitable[str | CommandOutcome]]

    @property
    def summary(self) -> str:
        return self.run.__doc__ or ""

    @property
    def synopsis(self) -> str:
        return f"/{self.name} {self.usage}".strip()


def table(rows: Iterable[tuple[str, str]]) -> str:
    pairs = list(rows)
    width = max(len(name) for name, _ in pairs)
    return "\n".join(f"{name:<{width}}  {text}" for name, text in pairs)


def unquoted(text: str) -> str:
    """A task may be typed in quotes."""
    text = text.strip()
    is_quoted = text[:1] in ("'", '"') and text.endswith(text[0]) and text[0] not in text[1:-1]
    return text[1:-1].strip() if is_quoted else text
