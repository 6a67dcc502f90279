from snowpea.rpc.methods.sessions import Fork, Rename
from snowpea.rpc.pipe import CommandOutcome, Compact, Rewind
from snowpea.workers.commands.base import Command, Invocation


async def compact(call: Invocation) -> CommandOutcome:
    """Replace the older conversation with a summary; TEXT says what to keep."""
    return CommandOutcome(job=Compact(call.args))


async def undo(call: Invocation) -> CommandOutcome:
    """Take back the last turn: its file changes, and its part of the conversation."""
    if call.args:
        raise call.misused()
    return CommandOutcome(job=Rewind("undo"))


async def redo(call: Invocation) -> CommandOutcome:
    """Bring back the turn that was last undone."""
    if call.args:
        raise call.misused()
    return CommandOutcome(job=Rewind("redo"))


async def diff(call: Invocation) -> CommandOutcome:
    """Show the file changes of the last turn, or of all."""
    if call.args.lower() not in ("", "all"):
        raise call.misused()
    return CommandOutcome(job=Rewind("diff all" if call.args else "diff"))


async def fork(call: Invocation) -> str:
    """Save a copy of the conversation, up to a turn, as a new session."""
    turn = int(call.args) if call.args.isdecimal() and len(call.args) < 10 else call.args or None
    forked = await call.link.call(Fork(call.session_id, turn))
    return f"Forked as {forked.session_id}. Continue it with --resume {forked.session_id}"


async def rename(call: Invocation) -> str:
    """Give this session a title."""
    await call.link.call(Rename(call.session_id, call.args))
    return f"Renamed to {call.args}." if call.args else "The title is removed."


COMMANDS = (
    Command("compact", "[TEXT]", compact),
    Command("undo", "", undo),
    Command("redo", "", redo),
    Command("diff", "[all]", diff),
    Command("fork", "[TURN]", fork),
    Command("rename", "[TITLE]", rename),
)
