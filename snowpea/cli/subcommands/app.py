"""The table of subcommands."""

import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from cyclopts import App, CycloptsError, Parameter, UnknownCommandError

from snowpea.cli import exits
from snowpea.cli.quick import QUICK_COMMANDS, run_quick
from snowpea.cli.subcommands.common import Command
from snowpea.cli.terminal import complain
from snowpea.client.connection import DaemonError
from snowpea.config.errors import ConfigError

# Each is the function of that name in the module of that name, loaded only if it is asked for.
COMMANDS = (
    "setup",
    "doctor",
    "demo",
    "trust",
    "usage",
    "agents",
    "desktop",
    "update",
    "completion",
)
# Each has the `COMMANDS` of the module of that name, or only quick commands.
GROUPS = {
    "session": "Live and saved sessions",
    "provider": "Vendors and local servers",
    "model": "Model profiles",
    "daemon": "The daemon of this home",
    "tools": "The model's tools",
    "commands": "The slash commands",
    "skill": "Skills, plugins and marketplaces",
    "mcp": "MCP servers",
    "agent": "Named agents",
    "team": "Teams of agents",
    "workers": "The board of /workers",
    "memory": "What is remembered between sessions",
    "search": "Web search",
    "job": "Scheduled jobs",
    "service": "Starting the daemon after a reboot",
    "gateway": "Messengers",
}
ONLY_QUICK = ("tools", "commands")
NO_SUCH_COMMAND = "\n`snowpea --help` lists them all, and `snowpea -c TEXT` sends a prompt."


def build_app(words: Sequence[str] = ()) -> App:
    """With only the command that these words name, as far as they name one."""
    app = App(
        name="snowpea",
        version_flags=(),
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=False),
    )
    for name in _narrowed([*COMMANDS, *GROUPS], words[:1]):
        if name in COMMANDS:
            app.command(getattr(_module(name), name))
            continue
        app.command(subapp := App(name=name, help=f"{GROUPS[name]}.", version_flags=()))
        commands = _commands_of(name)
        for verb in _narrowed([*commands], words[1:2]):
            subapp.command(commands[verb], name=verb)
    return app


def describe_commands() -> str:
    rows = {name: getattr(_module(name), name).__doc__.partition("\n")[0] for name in COMMANDS}
    rows["init"] = "Write AGENTS.md for this project."
    for group, summary in GROUPS.items():
        rows[group] = f"{summary}: {', '.join(_commands_of(group))}."
    return "\ncommands:\n" + "".join(f"  {name:<11}{text}\n" for name, text in rows.items())


def run_subcommand(arguments: list[str]) -> int:
    try:
        app = build_app(arguments)
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        if command.__name__ == app.help_print.__name__:
            app.help_formatter = "plain"  # naming it imports it
        code = command(*bound.args, **bound.kwargs)
        sys.stdout.flush()  # cyclopts prints help there
        return code or exits.OK
    except UnknownCommandError as error:
        hint = "" if arguments[0] in GROUPS else NO_SUCH_COMMAND
        code, message = exits.USAGE, f"{error}{hint}"
    except (CycloptsError, ConfigError) as error:
        code, message = exits.USAGE, str(error)
    except (DaemonError, exits.UsageError, OSError) as error:
        code, message = exits.explain(error)
    complain(message)
    return code


def _narrowed(names: list[str], typed: Sequence[str]) -> list[str]:
    return [name for name in names if name in typed] or names


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


def _commands_of(group: str) -> dict[str, Command]:
    return _quick_commands(group) | ({} if group in ONLY_QUICK else _module(group).COMMANDS)


def _quick_commands(group: str) -> dict[str, Command]:
    """These parse their own options, and are here to be listed with the others."""

    def entry(name: str) -> Command:
        def run(*tokens: str) -> int:
            return run_quick([group, name, *tokens])

        run.__doc__ = QUICK_COMMANDS[group, name].__doc__
        return run

    return {name: entry(name) for its_group, name in QUICK_COMMANDS if its_group == group}
