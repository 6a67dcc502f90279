import argparse
import inspect
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from snowpea.cli.options import run_parser
from snowpea.cli.quick import QUICK_COMMANDS, quick_parser
from snowpea.cli.subcommands.app import build_app
from snowpea.cli.subcommands.common import Command
from snowpea.cli.subcommands.mcp import verb_parser
from snowpea.cli.terminal import stdout
from snowpea.rpc.words.mcp_grammar import VERBS

# cyclopts only defines the function. With this, it works as a file `_snowpea` and when sourced.
ZSH_ENDING = """
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _cyclopts_snowpea "$@"
else
  compdef _cyclopts_snowpea snowpea
fi
"""


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that makes a shell complete snowpea's commands and options."""
    app = build_app()
    app.default(_shaped_like(run_parser(init=False)))
    app.command(_shaped_like(run_parser(init=True)), name="init")
    parsers: dict[tuple[str, str], argparse.ArgumentParser] = {
        **{words: quick_parser(*words) for words in QUICK_COMMANDS},
        **{("mcp", verb): verb_parser(verb) for verb in VERBS},
    }
    for (group, name), parser in parsers.items():
        del app[group][name]
        app[group].command(_shaped_like(parser), name=name)
    stdout.write(app.generate_completion(shell=shell) + (ZSH_ENDING if shell == "zsh" else ""))


def _shaped_like(parser: argparse.ArgumentParser) -> Command:
    """Some options are declared in argparse, and cyclopts reads them from a signature."""

    def command() -> None:
        pass

    flags = (each for each in parser._actions if each.option_strings and each.dest != "help")
    options = [_parameter(f"option{number}", flag) for number, flag in enumerate(flags)]
    command.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    command.__annotations__ = {option.name: option.annotation for option in options}
    command.__doc__ = parser.description
    return command


def _parameter(name: str, action: argparse.Action) -> inspect.Parameter:
    kind: Any = bool if action.nargs == 0 else Path if action.metavar in ("DIR", "FILE") else str
    if action.choices:
        kind = Literal[tuple(action.choices)]
    named = Annotated[kind, Parameter(name=action.option_strings, help=action.help)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=named)
