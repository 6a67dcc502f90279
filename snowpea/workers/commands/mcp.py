import shlex
from typing import Any

import msgspec
import trio

from snowpea.rpc.errors import RpcError
from snowpea.rpc.pipe import CallMethod
from snowpea.workers.commands.base import Command, Invocation

PATIENCE_SEC = 25  # less than the supervisor waits for a command


async def mcp(call: Invocation) -> str:
    """List, add, test or change MCP servers; `/mcp help` has the verbs."""
    from snowpea.rpc.words import mcp as verbs

    async def send(method: str, params: dict[str, Any]) -> Any:
        place = {} if method == "mcp.catalog" else {"sessionId": call.session_id}
        request = CallMethod(method, msgspec.json.encode(params | place))
        return msgspec.json.decode(await call.link.request(request))

    try:
        words = shlex.split(call.args)
    except ValueError as error:
        raise RpcError("invalid_params", f"/mcp: {error}") from None
    with trio.move_on_after(PATIENCE_SEC):
        return (await verbs.carry_out("/mcp", words or ["list"], send)).text
    raise RpcError("mcp_start_failed", f"no answer in {PATIENCE_SEC} s; `snowpea mcp` waits longer")


COMMANDS = (Command("mcp", "[VERB ...]", mcp),)
