from snowpea.rpc.methods.agent import ListAgents
from snowpea.rpc.pipe import CommandOutcome, Delegate, DraftAgent, UserInput
from snowpea.workers.commands.base import Command, Invocation, table, unquoted


async def delegate(call: Invocation) -> CommandOutcome:
    """Hand a task to an agent, whose report is the answer. `$AGENT TASK` does the same."""
    name, task = _first_word(call.args)
    if not task:
        raise call.misused()
    return CommandOutcome(job=Delegate(UserInput(task), agent=name.removeprefix("$")))


async def agent(call: Invocation) -> str | CommandOutcome:
    """List the agents, or have the model write a new one from your description."""
    verb, description = _first_word(call.args)
    if verb.lower() == "create" and description:
        return CommandOutcome(job=DraftAgent(UserInput(description)))
    if verb.lower() not in ("", "list") or description:
        raise call.misused()
    listed = await call.link.call(ListAgents(call.session_id))
    rows = (
        (row.name, f"{row.description} ({row.source})")
        for row in listed.agents
        if row.kind == "definition"
    )
    return "\n".join([table(rows), *listed.notices])


def _first_word(text: str) -> tuple[str, str]:
    """It, and the rest without the quotes around that."""
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    return word, unquoted(rest)


COMMANDS = (
    Command("delegate", "AGENT TASK", delegate),
    Command("agent", "[list | create TEXT]", agent),
)
