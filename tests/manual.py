"""Reads the README and the docs, and holds their commands to the real parsers."""

import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

from snowpea.cli.interactive import build_app as build_ui
from snowpea.cli.options import run_parser
from snowpea.cli.quick import QUICK_COMMANDS, quick_parser
from snowpea.cli.subcommands.app import build_app
from snowpea.cli.subcommands.mcp import verb_parser
from snowpea.rpc.words.mcp_grammar import VERBS

ROOT = Path(__file__).parents[1]
APP = build_app()


class Page:
    def __init__(self, path):
        self.path = path
        self.text = path.read_text()
        self._blocks = MarkdownIt().enable("table").parse(self.text)
        self._inline = [token for block in self._blocks for token in block.children or ()]

    def __repr__(self):
        return self.path.name

    @property
    def spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def links(self):
        found = [token.attrs.get("href") or token.attrs.get("src") for token in self._inline]
        in_html = re.findall(r'\bsrc(?:set)?="(.*?)"', self.text)
        return [link for link in found + in_html if link and not link.startswith("https://")]

    @property
    def anchors(self):
        """As GitHub makes them."""
        return {
            re.sub(r"[^\w -]", "", "".join(part.content for part in title.children))
            .lower()
            .replace(" ", "-")
            for opening, title in zip(self._blocks, self._blocks[1:], strict=False)
            if opening.type == "heading_open"
        }

    def examples(self, *languages):
        fences = [block for block in self._blocks if block.type == "fence"]
        return [fence.content for fence in fences if fence.info in languages]

    @property
    def languages(self):
        return {block.info for block in self._blocks if block.type == "fence"}

    @property
    def shell_steps(self):
        """Each line of the shell examples. One that sets its shell up stays whole."""
        steps = []
        for example in self.examples("sh", "console"):
            prompted = re.findall(r"^\$ (.*)", example, re.MULTILINE)
            steps += [example] if "export " in example else prompted or example.splitlines()
        return steps

    @property
    def slash_commands(self):
        return [line for text in self.examples("") if text[0] == "/" for line in text.splitlines()]


PAGES = {path.name: Page(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}


def arguments_in(line):
    """Those of snowpea in a line of shell, or None if it runs something else."""
    words = shlex.split(line, comments=True)
    if "snowpea" not in words:
        return None
    words = words[words.index("snowpea") + 1 :]
    return words[: words.index("<")] if "<" in words else words


def opens_ui(arguments):
    return arguments is not None and _is_run(arguments) and not {"-c", "init"} & {*arguments}


def parse(arguments):
    """Raises whatever the command would refuse these with, and runs nothing."""
    if _is_run(arguments):
        options = _own_parser(arguments).parse_args(arguments[arguments[:1] == ["init"] :])
        if opens_ui(arguments):
            build_ui(options)
    elif parser := _own_parser(arguments):
        (parser.parse if arguments[0] == "mcp" else parser.parse_args)(arguments[2:])
    else:
        APP.parse_args(arguments, print_error=False, exit_on_error=False)


def options_of(arguments):
    """The options of the command that these begin with. KeyError if there is no such command."""
    if parser := _own_parser(arguments):
        return {name for action in parser._actions for name in action.option_strings}
    command = APP[arguments[0]]
    if not command.default_command:
        if len(arguments) == 1 or not arguments[1].islower():  # it names the whole group
            return set()
        command = command[arguments[1]]
    return {"--help"} | {
        name for each in command.assemble_argument_collection() for name in each.names
    }


def all_options():
    commands = [[], ["init"]]
    for name in filter(str.isalpha, APP):
        commands += [[name], *([name, verb] for verb in APP[name] if verb[0] != "-")]
    return {option for command in commands for option in options_of(command)}


def _is_run(arguments):
    return not arguments or arguments[0].startswith("-") or arguments[0] == "init"


def _own_parser(arguments):
    """The argparse parser of a command that cyclopts does not parse."""
    if _is_run(arguments):
        return run_parser(init=arguments[:1] == ["init"])
    if tuple(arguments[:2]) in QUICK_COMMANDS:
        return quick_parser(*arguments[:2])
    if arguments[0] == "mcp" and {*arguments[1:2]} & {*VERBS}:
        return verb_parser(arguments[1])
