"""The subcommands that scripts use as smoke tests. Like `-c`, they load almost nothing."""

from __future__ import annotations

import os

from snowpea.cli import exits
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.options import Parser
from snowpea.cli.status import read_status, show_status
from snowpea.cli.terminal import complain, print_json, stdout
from snowpea.client.connection import DaemonError
from snowpea.client.launch import attach
from snowpea.config.home import Home
from snowpea.config.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace


def list_tools(options: Namespace) -> int:
    """List the tools that the model can call."""
    here = {"workdir": absolute_directory("."), "env": dict(os.environ)}
    tools = attach(Home(options.home)).call("tool.list", **here)["tools"]
    if options.json:
        print_json(tools)
    else:
        stdout.table(
            [
                (
                    row["name"],
                    row["permissionTag"],
                    one_line(row["reason"] or row["description"], 55),
                )
                for row in tools
            ]
        )
    return exits.OK


def list_commands(options: Namespace) -> int:
    """List the slash commands."""
    workdir = absolute_directory(".")
    commands = attach(Home(options.home)).call("command.list", workdir=workdir)["commands"]
    if options.json:
        print_json(commands)
    else:
        stdout.table([(f"/{row['name']}", one_line(row["summary"], 100)) for row in commands])
    return exits.OK


def daemon_status(options: Namespace) -> int:
    """Show what keeps the daemon alive, and each worker. Starts nothing."""
    if options.watch:
        from snowpea.cli.watch import watch

        watch(Home(options.home), options.json)
    status = read_status(Home(options.home))
    (print_json if options.json else show_status)(status)
    is_well = status["running"] and not status["failedParts"]
    return exits.FAILED if options.check and not is_well else exits.OK


QUICK_COMMANDS = {
    ("tools", "list"): list_tools,
    ("commands", "list"): list_commands,
    ("daemon", "status"): daemon_status,
}


def quick_parser(group: str, name: str) -> Parser:
    command = QUICK_COMMANDS[group, name]
    parser = Parser(f"snowpea {group} {name}", command.__doc__)
    parser.add_argument("--json", action="store_true", help="print JSON")
    if command is daemon_status:
        text = "exit 1 if no daemon runs, or a part of it has failed"
        parser.add_argument("--check", action="store_true", help=text)
        parser.add_argument("--watch", action="store_true", help="show it anew every second")
    return parser


def run_quick(arguments: list[str]) -> int:
    group, name, *rest = arguments
    parser = quick_parser(group, name)
    try:
        options = parser.parse_args(rest)
        if options.help:
            stdout.write(parser.format_help())
            return exits.OK
        return QUICK_COMMANDS[group, name](options)
    except (DaemonError, exits.UsageError, OSError) as error:
        code, message = exits.explain(error)
        complain(message)
        return code
