"""Every slash command by name."""

from contextlib import suppress

from snowpea.config.home import Home
from snowpea.config.permissions.tool_names import MCP_PREFIX
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link
from snowpea.rpc.methods.catalog import CommandRow, ListCommands
from snowpea.rpc.methods.mcp import Usable
from snowpea.rpc.methods.skill import ListSkills
from snowpea.rpc.pipe import CommandOutcome, ExecuteCommand
from snowpea.workers.commands import (
    agents,
    backends,
    conversation,
    gateways,
    general,
    mcp,
    memory,
    models,
    named_agents,
    permissions,
    schedule,
    skills,
    workflows,
)
from snowpea.workers.commands.base import Command, Invocation
from snowpea.workers.commands.mcp_prompts import prompt_rows, run_prompt


async def show_help(call: Invocation) -> str:
    """List the commands."""
    return "\n".join(
        f"/{row.name} {row.args_schema.get('description', '')}".strip() + f"\n    {row.summary}"
        for row in await command_rows(call.home, call.link, ListCommands(call.session_id))
    )


COMMANDS = {
    command.name: command
    for command in (
        Command("help", "", show_help),
        *general.COMMANDS,
        *conversation.COMMANDS,
        *models.COMMANDS,
        *permissions.COMMANDS,
        *backends.COMMANDS,
        *skills.COMMANDS,
        *mcp.COMMANDS,
        *agents.COMMANDS,
        *named_agents.COMMANDS,
        *workflows.COMMANDS,
        *memory.COMMANDS,
        *schedule.COMMANDS,
        *gateways.COMMANDS,
    )
}


async def command_rows(home: Home, link: Link, whose: ListCommands) -> list[CommandRow]:
    """No skill replaces a built-in command, so that /plan always means plan mode."""
    session_id, workdir = whose.session_id, whose.workdir
    rows = [_row(each.name, each.summary, each.usage, "builtin") for each in COMMANDS.values()]
    rows += [
        _row(skill.name, skill.summary, skill.usage, skill.source)
        for skill in (await link.call(ListSkills(session_id=session_id, workdir=workdir))).skills
        if skill.usage is not None and skill.name.lower() not in COMMANDS
    ]
    with suppress(RpcError):  # settings that cannot be read are reported by every prompt
        rows += await prompt_rows(home, link, Usable(session_id=session_id, workdir=workdir))
    return rows


async def execute(home: Home, link: Link, request: ExecuteCommand) -> CommandOutcome:
    command = COMMANDS.get(name := request.name.lower())
    if command is None:
        prompted = await run_prompt(home, link, request) if name.startswith(MCP_PREFIX) else None
        return prompted or await skills.invoke(link, request)
    outcome = await command.run(Invocation(home, link, request.session_id, command, request.args))
    return CommandOutcome(outcome) if isinstance(outcome, str) else outcome


def _row(name: str, summary: str, usage: str, source: str) -> CommandRow:
    return CommandRow(name, summary, {"type": "string", "description": usage}, source)
