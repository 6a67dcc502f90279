"""Modes, permission tags, and allow and deny rules."""

import re
import zlib
from typing import Literal

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.permissions.tool_names import COUNTERPARTS, our_name

Mode = Literal["plan", "accept", "auto"]
Tag = Literal["read", "write", "exec", "network", "send", "config", "delegate"]

MAX_PATTERN_CHARS = 4000


class Rule(Struct, frozen=True):
    """What a rule covers depends on its target.

    shell       each simple command in which the regular expression `pattern` is found
    tool:NAME   every call of that tool; NAME may hold `*`
    call:NAME   its calls whose subject, such as a domain or an agent, matches the glob `pattern`
    path        reading and writing the paths that match `pattern`, written as in .gitignore
    read        only reading such paths
    write       only writing them
    """

    pattern: str = ""
    target: str = "shell"

    def __post_init__(self) -> None:
        if self.target.startswith("tool:"):
            if not re.fullmatch(r"tool:[\w.*-]+", self.target):
                raise ValueError(f"{self.target!r} does not name a tool")
        elif not re.fullmatch(r"shell|path|read|write|call:\w+", self.target):
            raise ValueError(f"target {self.target!r} is not shell, path, read, write or tool:NAME")
        elif not self.pattern.strip():
            raise ValueError("the pattern is empty")
        elif len(self.pattern) > MAX_PATTERN_CHARS:
            raise ValueError(f"the pattern is longer than {MAX_PATTERN_CHARS} characters")
        elif self.target == "shell":
            try:
                re.compile(self.pattern)
            except (re.error, RecursionError, OverflowError) as error:
                raise ValueError(f"{self.pattern!r} is not a regular expression: {error}") from None

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """Read a rule as users type it: REGEX, tool:NAME, or GLOB after path:, read: or write:."""
        written, colon, rest = text.partition(":")
        kind = written.strip().lower() if colon else ""
        try:
            if kind == "tool":
                return cls(target=f"tool:{_bare(rest)}")
            if kind in ("path", "read", "write"):
                return cls(_bare(rest), kind)
            _refuse_claude_syntax(text)
            return cls(text)
        except ValueError as error:
            raise ConfigError(str(error)) from None

    @property
    def tool(self) -> str | None:
        """The tool that it names, in any letter case, and by Claude Code's name too."""
        name = self.target.partition(":")[2].lower()
        return (our_name(name) or name) if name else None

    def __str__(self) -> str:
        if self.target == "shell":
            return self.pattern
        return self.target if self.target.startswith("tool:") else f"{self.target}:{self.pattern}"

    def id_in(self, place: str) -> str:
        """An id that follows from the content, so that hand-written rules have one too."""
        text = f"{place}\0{self}".encode()
        return f"al-{zlib.crc32(text):08x}{zlib.crc32(text[::-1]) & 0xFFFF:04x}"


def _bare(name: str) -> str:
    """Without spaces or quotes around it, with which a deny rule would guard nothing."""
    name = name.lstrip() if name.endswith("\\ ") else name.strip(" ")
    return quoted[2] if (quoted := re.fullmatch(r"(['\"])(.*)\1", name)) else name


def _refuse_claude_syntax(text: str) -> None:
    """`Read(.env)` is a valid regular expression too, which no command would match."""
    tool, bracket, rest = text.strip().partition("(")
    if bracket and rest.endswith(")") and any(tool in each.names for each in COUNTERPARTS.values()):
        raise ValueError(
            f"{text[:100]!r} is in Claude Code's syntax, which counts in .claude/settings.json;"
            " here write ^REGEX for commands, tool:NAME or path:GLOB"
        )


class Hook(Struct, frozen=True):
    """A command that runs at an event of a session."""

    source: str  # the file that holds it
    project: str  # the folder of that file's project; for a hook of the user's, the session's
    user_home: str = "/"
    plugin: tuple[tuple[str, str], ...] = ()  # the variables of the plugin that brought it
    is_personal: bool = False  # the user's own or a plugin's, and not the project's
    event: str = ""
    matcher: str = ""
    command: str = ""
    timeout: float | None = None
    only_if: str = ""  # a rule in Claude Code's syntax, which the call must match
    only_agent: str = ""  # the id of the one subagent that it is for
    once: bool = False  # it is dropped after its first success
    in_background: bool = False
    fails_closed: bool = False  # its failure blocks, as its objection would
    scripts: tuple[tuple[str, str], ...] = ()  # the files that it runs, and their fingerprints

    @property
    def variables(self) -> dict[str, str]:
        project = dict.fromkeys(("CLAUDE_PROJECT_DIR", "SNOWPEA_PROJECT_DIR"), self.project)
        return project | dict(self.plugin)

    @property
    def is_from_front_matter(self) -> bool:
        return self.source.lower().endswith(".md")

    @property
    def occasion(self) -> str:
        event = f"{self.event}({self.matcher})" if self.matcher else self.event
        return f"{event} if {self.only_if}" if self.only_if else event

    def __str__(self) -> str:
        return f"hook {self.occasion}: {self.command}"


class Policy(Struct, frozen=True):
    """All that governs a session's calls."""

    mode: Mode
    roots: tuple[str, ...]  # resolved: the project first, then each added directory
    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    hooks: tuple[Hook, ...] = ()
