from typing import Annotated

from cyclopts import Parameter

from snowpea.cli.inputs import absolute_directory
from snowpea.cli.subcommands.calling import call
from snowpea.cli.subcommands.common import Command, HomeOption, JsonOption, report
from snowpea.cli.subcommands.gateway import ModeOption, warn_about_chats
from snowpea.cli.terminal import print_json, stdout
from snowpea.config.home import Home
from snowpea.config.integrations.channels import parse_channel


def create(
    name: str,
    description: Annotated[
        str, Parameter(help="its role; leave it out to use the definition of that name")
    ] = "",
    /,
    *,
    workdir: Annotated[str, Parameter(help="where it works (default: here)")] = ".",
    mode: ModeOption = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Make a lasting agent, with its own session, memory, jobs and channels."""
    params = {"name": name, "description": description, "workdir": absolute_directory(workdir)}
    made = call(Home(home), "agent.create", named=True, mode=mode, **params)
    text = f"Made {made['name']}, as defined in {made['path'] or 'snowpea itself'}."
    report(made, f"{text}\nTo talk to it, type /resume {made['sessionId']} in snowpea.", json)


def list_agents(*, json: JsonOption = False, home: HomeOption = None) -> None:
    """List the named agents."""
    rows = [row for row in call(Home(home), "agent.list")["agents"] if row["kind"] == "named"]
    cells = [
        (
            row["name"],
            row["sessionId"] or "-",
            str(len(row["jobs"])),
            " ".join(row["channels"]) or "-",
            row["workdir"],
        )
        for row in rows
    ]
    if json:
        print_json(rows)
    elif rows:
        stdout.table([("NAME", "SESSION", "JOBS", "CHANNELS", "DIRECTORY"), *cells])
    else:
        stdout.line("There are no named agents; see `snowpea agent create --help`.")


def bind(
    name: str,
    channel: Annotated[str, Parameter(help="such as telegram:123")],
    /,
    *,
    ref: Annotated[str | None, Parameter(help="the token's name, if not the platform's")] = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Lead a chat to a named agent."""
    result = call(Home(home), "agent.bindChannel", name=name, channel=channel, credentialsRef=ref)
    report(result, f"{name} now answers in {channel}.", json)
    warn_about_chats(Home(home), parse_channel(channel).platform)


def new(name: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Give a named agent a new session. It keeps its memories."""
    result = call(Home(home), "agent.renew", name=name)
    report(result, f"{name} now has the session {result['sessionId']}.", json)


def delete(
    name: str,
    /,
    *,
    keep_memories: Annotated[bool, Parameter(help="for the next agent of this name")] = False,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """End a named agent, with its jobs, bindings and memories. Its sessions stay saved."""
    result = call(Home(home), "agent.delete", name=name, keepMemories=keep_memories)
    also = "" if keep_memories else " and its memories"
    report(result, f"Deleted {name}{also}. Its sessions stay saved.", json)


COMMANDS: dict[str, Command] = {
    "create": create,
    "list": list_agents,
    "bind": bind,
    "new": new,
    "delete": delete,
}
