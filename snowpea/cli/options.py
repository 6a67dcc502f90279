"""The options of the UI and of a headless run, declared once."""

from __future__ import annotations

import argparse

from snowpea.cli.exits import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# It has no translations, and looking for them takes a fifteenth of a turn.
vars(argparse)["_"] = lambda text: text

HOME_HELP = "override SNOWPEA_HOME"


class Parser(argparse.ArgumentParser):
    def __init__(self, program: str, description: str | None, usage: str | None = None) -> None:
        super().__init__(
            program,
            usage,
            description,
            add_help=False,
            allow_abbrev=False,
            # Given a width, argparse does not import shutil.
            formatter_class=lambda prog: argparse.HelpFormatter(prog, 2, 26, 80),
        )
        self.add_argument("-h", "--help", action="store_true", help="show this help")
        self.add_argument("--home", metavar="DIR", type=named, help=HOME_HELP)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def put_command_first(arguments: list[str]) -> list[str]:
    """`--home` may stand before a subcommand too."""
    first = arguments[0] if arguments else ""
    count = 2 if first == "--home" else 1 if first.startswith("--home=") else 0
    end = arguments.index("--", count) if "--" in arguments[count:] else len(arguments)
    return arguments[count:end] + arguments[:count] + arguments[end:]


def run_parser(init: bool) -> Parser:
    if init:
        parser = Parser("snowpea init", "Write AGENTS.md for this project.", "%(prog)s [OPTIONS]")
        parser.add_argument("--force", action="store_true", help="start the file afresh")
    else:
        parser = Parser(
            "snowpea",
            "A coding agent that lives in a local daemon. Without -c, it opens its UI.",
            "%(prog)s [OPTIONS]\n       %(prog)s -c TEXT [OPTIONS]\n       %(prog)s COMMAND ...",
        )
        parser.add_argument("-V", "--version", action="store_true", help="show the version")
        parser.add_argument(
            "-c", "--prompt", metavar="TEXT", help="run one turn and exit; - reads standard input"
        )
    add = parser.add_argument
    add(
        "--mode",
        type=str.lower,
        choices=("plan", "accept", "auto"),
        help="permission mode (default: the project's, else accept)",
    )
    add("--json", action="store_true", help="print events as JSON Lines, then a result record")
    add("--cwd", metavar="DIR", type=named, help="working directory of the session")
    add(
        "--worktree",
        metavar="NAME",
        nargs="?",
        const=True,
        type=named,
        help="work in a git worktree of its own, on the branch snowpea/NAME",
    )
    add("--timeout", metavar="SEC", type=amount, help="interrupt the run after SEC seconds")
    add("--provider", metavar="VENDOR", type=named, help="vendor for this run")
    add("--model", type=named, help="a profile, VENDOR:MODEL, or a model's name")
    add("--effort", type=str.lower, choices=("low", "medium", "high", "max"), help="of reasoning")
    add("--backend", metavar="SPEC", type=named, help="local, docker or ssh, as in /backend")
    add("--resume", metavar="SESSION_ID", type=named, help="continue a saved session")
    add("--continue", dest="latest", action="store_true", help="continue this directory's latest")
    add("--steer", action="store_true", help="join that session's running turn, if it has one")
    add(
        "--output-schema",
        metavar="FILE",
        type=named,
        help="answer with JSON that fits this JSON Schema",
    )
    add("--max-rounds", metavar="N", type=count, help="stop after N rounds of tool calls")
    add("--max-tokens", metavar="N", type=count, help="stop once N tokens, in and out, are used")
    add("--max-cost", metavar="USD", type=amount, help="stop once this many dollars are spent")
    add("--approve-none", action="store_true", help="deny every approval instead of asking")
    add("--trust", action="store_true", help="trust the project's settings for this run")
    for name, metavar, text in (
        ("--attach", "FILE", "send an image or a text file; - reads standard input"),
        ("--allow", "RULE", "do not ask about REGEX, tool:NAME or path|read|write:GLOB"),
        ("--deny", "RULE", "refuse REGEX, tool:NAME or path|read|write:GLOB in every mode"),
        ("--add-dir", "DIR", "treat DIR as part of the project"),
    ):
        add(
            name,
            metavar=metavar,
            type=named,
            action="append",
            default=[],
            help=f"{text} (repeatable)",
        )
    return parser


def named(text: str) -> str:
    """An unset shell variable must not pass for no option at all."""
    if not text:
        raise argparse.ArgumentTypeError("the value is empty")
    return text


def amount(text: str) -> float:
    try:
        if 0 < (value := float(text)) < 1e9:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def count(text: str) -> int:
    if text.isdecimal() and 0 < int(text[:11]) <= 10**9:
        return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
