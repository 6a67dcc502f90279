"""One function for each method of the protocol, found by the type of its `params`."""

import functools
import importlib
from typing import TYPE_CHECKING, Any

import msgspec

from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import table
from snowpea.rpc.methods.base import Method, handlers_in
from snowpea.supervisor.sessions.session import Session

if TYPE_CHECKING:
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon


@functools.cache
def handler_of(method: type) -> Any:
    """It is in the module here that is named like the method's own, or in one loaded with that."""
    own = method.__module__.rpartition(".")[2]
    handlers: dict[type, Any] = {}
    for name in table.MIXED if own in table.MIXED else (own,):
        handlers |= handlers_in(vars(importlib.import_module(f"{__package__}.{name}")))
    return handlers[method]


async def dispatch(
    daemon: "Daemon", caller: "Peer | Session | None", method: str, params: bytes
) -> object:
    """`caller` is a client, the session whose worker calls, or None for a slash command.

    Raises nothing but RpcError.
    """
    found = table.find(method)
    if found is None or not _may_call(caller, found):
        raise RpcError("not_found", f"there is no method {method[:100]!r}")
    try:
        decoded = msgspec.json.decode(b"{}" if params in (b"", b"null") else params, type=found)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RpcError("invalid_params", str(error)[:1000]) from None
    try:
        return await handler_of(found)(daemon, caller, decoded)
    except Exception as error:
        raise daemon.turns.failure_of(error) from None


def _may_call(caller: "Peer | Session | None", method: type[Method[Any]]) -> bool:
    kind = "sessions" if isinstance(caller, Session) else "clients"
    return caller is None or method.callers in (kind, "both")
