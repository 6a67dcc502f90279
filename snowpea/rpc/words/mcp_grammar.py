"""The words after `snowpea mcp` or `/mcp`."""

import argparse
import re
import shlex
from typing import Any, NoReturn

import msgspec

from snowpea.config.errors import ConfigError

VERBS = {
    "list": ("", "List the servers, without starting any."),
    "get": ("NAME", "Show one server with its tools and prompts."),
    "add": ("NAME [URL | -- COMMAND...]", "Try a server, and save it if it starts."),
    "add-json": ("NAME JSON", "Add a server from its entry."),
    "remove": ("NAME", "Remove a server and its stored secrets."),
    "test": ("[NAME]", "Start one server or all, and list their tools."),
    "configure": ("NAME", "Change a server's tools, permission or other settings."),
    "enable": ("NAME", "Switch a server on."),
    "disable": ("NAME", "Switch a server off, and keep its entry."),
    "reload": ("[NAME]", "Restart one server or all."),
    "catalog": ("", "List the presets."),
}
_SCOPES = {"project": "project", "global": "global", "user": "global"}  # as Claude Code says
_ENTRY_KEYS = (
    *("type", "command", "args", "url", "cwd", "timeoutSec", "toolTimeoutSec"),
    *("toolsInclude", "toolsExclude", "permission"),
)


class Grammar(argparse.ArgumentParser):
    def __init__(self, program: str, verb: str) -> None:
        operands, summary = VERBS[verb]
        super().__init__(
            f"{program} {verb}",
            f"{program} {verb} [OPTIONS] {operands}".strip(),
            summary,
            add_help=False,
            allow_abbrev=False,
        )
        self.verb = verb
        add = self.add_argument
        add("-h", "--help", action="store_true", help="show this help")
        if operands:
            add("name", nargs="?", help=argparse.SUPPRESS)
        if verb in ("add", "add-json"):
            add("operand", nargs="?", help=argparse.SUPPRESS)
            add("--no-test", action="store_true", help="save it without trying it")
        if verb in ("add", "add-json", "configure"):
            add("--force", action="store_true", help="replace an entry; allow secrets without TLS")
        if operands and verb != "reload":
            add("-s", "--scope", choices=("project", "global", "user"), help="whose .mcp.json")
            add("--global", dest="scope", action="store_const", const="global", help="the home's")
        if verb in ("add", "test"):
            add("--preset", help="start from one that `catalog` lists")
        if verb in ("add", "test", "configure"):
            self._add_entry_options()

    def _add_entry_options(self) -> None:
        add = self.add_argument
        add("--command", help="the program of a local server")
        add("--args", type=shlex.split, help="its arguments, as in --args='-y server'")
        add("-e", "--env", action="append", metavar="K=V", help="a variable for it")
        add("--cwd", metavar="DIR", help="where it runs; by default the project")
        add("--url", help="the address of a remote server")
        add("-t", "--type", "--transport", type=str.lower, choices=("stdio", "http", "sse"))
        add("-H", "--header", action="append", metavar="K=V", help="a header for it")
        add("--timeout", dest="timeoutSec", type=_seconds, metavar="SEC", help="for its start")
        add("--tool-timeout", dest="toolTimeoutSec", type=_seconds, metavar="SEC", help="per call")
        add("--tools", dest="toolsInclude", type=_names, metavar="A,B", help="offer only these")
        add("--exclude", dest="toolsExclude", type=_names, metavar="A,B", help="never these")
        add("--permission", type=str.lower, metavar="TAG", help="`read` allows it in plan mode")

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}; see `{self.prog} --help`")

    def parse(self, words: list[str]) -> argparse.Namespace:
        """Besides the options, the result has `entry`: as much of one as the words give."""
        end = words.index("--") if "--" in words else len(words)
        options, unknown = self.parse_known_intermixed_args(words[:end])
        if unknown:  # only a flag is shown, since any other word may be a secret
            flag = re.match(r"-[\w-]*|", unknown[0])
            self.error(f"unexpected {(flag and flag[0]) or 'word'}; a command goes after --")
        if options.help:
            return options
        if VERBS[self.verb][0].startswith("NAME") and not options.name:
            self.error("the server's name is missing")
        options.scope = _SCOPES.get(getattr(options, "scope", ""))
        options.entry = self._entry(vars(options), words[end + 1 :])
        return options

    def _entry(self, options: dict[str, Any], command: list[str]) -> dict[str, Any]:
        operand = options.get("operand") or ""
        if command and "command" not in options:
            self.error("it takes no command")
        if self.verb == "add-json":
            try:
                return msgspec.json.decode(operand, type=dict[str, Any])
            except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
                self.error(f"after the name must come one JSON object ({error})")
        entry = {key: options[key] for key in _ENTRY_KEYS if options.get(key) is not None}
        if "://" in operand:
            entry["url"] = operand
        elif operand:
            command = [operand, *command]
        if command:
            entry |= {"command": command[0], "args": command[1:]}
        for key, option in (("env", "env"), ("headers", "header")):
            if pairs := options.get(option):
                entry[key] = dict(self._pair(option, pair) for pair in pairs)
        return entry

    def _pair(self, option: str, text: str) -> tuple[str, str]:
        if not (pair := re.fullmatch(r"\s*([^\s=:]+)(?:=|:\s*)(.*)", text, re.DOTALL)):
            self.error(f"--{option} takes NAME=VALUE")
        return pair[1], pair[2]


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        raise argparse.ArgumentTypeError("expected a number of seconds")
    return float(text) if "." in text else int(text)
