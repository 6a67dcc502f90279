from typing import Any

from snowpea.rpc.methods.backends import GetBackend, SetBackend
from snowpea.workers.commands.base import Command, Invocation


async def backend(call: Invocation) -> str:
    """Show or switch where tools act."""
    if call.args:
        from snowpea.config.integrations.backends import typed_choice

        config = typed_choice(call.args)
        kind: Any = config.pop("kind")
        await call.link.call(SetBackend(call.session_id, kind, config))
    return f"Backend: {(await call.link.call(GetBackend(call.session_id))).description}"


COMMANDS = (Command("backend", "[local|docker|ssh] [JSON]", backend),)
