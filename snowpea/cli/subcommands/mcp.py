"""These parse their own options, in the grammar that they share with `/mcp`."""

import contextlib
import time
from collections.abc import Coroutine
from typing import Annotated, Any, cast

from cyclopts import App, Parameter

from snowpea.cli import exits
from snowpea.cli.inputs import absolute_directory, environment
from snowpea.cli.keyboard import given_secret
from snowpea.cli.options import HOME_HELP, named
from snowpea.cli.subcommands.common import Command
from snowpea.cli.terminal import print_json, stdout
from snowpea.client.launch import attach
from snowpea.config.home import Home
from snowpea.rpc.words import mcp as verbs
from snowpea.rpc.words.mcp_grammar import VERBS, Grammar

PATIENCE_SEC = 900  # the daemon holds each server to its own limit


def verb_parser(verb: str) -> Grammar:
    grammar = Grammar("snowpea mcp", verb)
    grammar.add_argument("--json", action="store_true", help="print JSON")
    grammar.add_argument("--home", metavar="DIR", type=named, help=HOME_HELP)
    return grammar


def run_verb(verb: str, words: list[str]) -> int:
    grammar = verb_parser(verb)
    options = grammar.parse(words)
    if options.help:
        stdout.write(grammar.format_help())
        return exits.OK
    _read_secrets(options.entry)
    here = {"workdir": absolute_directory("."), "clientEnv": environment()}
    with contextlib.closing(attach(Home(options.home))) as connection:

        async def send(method: str, params: dict[str, Any]) -> Any:
            connection.deadline = time.monotonic() + PATIENCE_SEC
            return connection.call(method, **params | ({} if method == "mcp.catalog" else here))

        report = _finish(verbs.run(verb, options, send))
    if options.json:
        print_json(report.result)
    else:
        stdout.line(report.text)
    return exits.OK if report.ok else exits.FAILED


def _finish(work: Coroutine[Any, Any, verbs.Report]) -> verbs.Report:
    """`send` blocks, so this needs no event loop, whose import would double the command's time."""
    try:
        work.send(None)
    except StopIteration as done:
        return cast(verbs.Report, done.value)
    raise RuntimeError("a verb waited for something other than `send`")


def _read_secrets(entry: dict[str, Any]) -> None:
    """A value of `-` is a line of stdin, which keeps it off the command line."""
    for values in (entry.get("env"), entry.get("headers")):
        if isinstance(values, dict):
            wanted = [name for name, value in values.items() if value == "-"]
            values |= {name: given_secret("-", name, one_line=True) for name in wanted}


def _command(verb: str) -> Command:
    def run(*words: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> int:
        return run_verb(verb, list(words))

    app = App(help=VERBS[verb][1], help_flags=(), version_flags=(), end_of_options_delimiter="")
    app.default(run)
    return app


COMMANDS: dict[str, Command] = {verb: _command(verb) for verb in VERBS}
