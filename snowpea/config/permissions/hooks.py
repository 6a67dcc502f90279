"""Reads hooks in Claude Code's format. One that is broken is named, and the others count."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.home import expand_home
from snowpea.config.permissions.claude_rules import gate_rules
from snowpea.config.permissions.rules import Hook
from snowpea.config.settings.validation import folded, spelled_as_known

EVENTS = (
    *("PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "SessionEnd"),
    *("PreCompact", "Stop", "SubagentStop"),
)
MAX_HOOKS = 200  # in one file
MAX_COMMAND_CHARS = 20_000
MAX_TIMEOUT_SEC = 600
MAX_SCRIPT_BYTES = 2**20  # of a larger program, only the start and the size are compared

_EVENTS = {folded(event): event for event in EVENTS}
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::-[^}]*)?\})")
_LAUNCHER = re.compile(
    r"(ba|da|z)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|uv|npx|run|env|exec|source|\."
    r"|if|then|else|do|!|\$\{?SNOWPEA_PYTHON\}?"
)


class _Group(Struct):
    hooks: list[Any]
    matcher: str | None = None


class _Handler(Struct):
    command: Annotated[str, Meta(pattern=r"^[^\x00]+$", max_length=MAX_COMMAND_CHARS)] = ""
    args: list[str] | None = None
    type: str = "command"
    timeout: Annotated[float, Meta(gt=0)] | None = None
    only_if: str = field(default="", name="if")
    once: bool = False
    in_background: bool = field(default=False, name="async")
    on_failure: str = field(default="continue", name="onFailure")


def read_hooks(events: object, origin: Hook, notices: list[str]) -> tuple[Hook, ...]:
    """`origin` holds what all the hooks of a file have in common."""
    problems: list[str] = []
    hooks: list[Hook] = []
    for count, (event, matcher, handler) in enumerate(_entries(events, problems)):
        if count == MAX_HOOKS:
            problems.append(f"only the first {MAX_HOOKS} hooks count")
            break
        try:
            hooks.append(_hook(origin, event, matcher, _convert(handler, _Handler)))
        except (ValueError, ConfigError) as error:
            problems.append(f"a {event} hook is skipped: {error}")
    notices += [f"{origin.source}: {problem}" for problem in dict.fromkeys(problems)]
    return tuple(hooks)


def _entries(events: object, problems: list[str]) -> Iterator[tuple[str, str, object]]:
    if not isinstance(events, dict):
        problems.append("`hooks` is skipped: it must be an object, with a list for each event")
        return
    if unknown := [name[:40] for name in events if folded(name) not in _EVENTS]:
        problems.append(f"snowpea has no such event, so these never run: {', '.join(unknown[:20])}")
    for name, groups in events.items():
        if groups is None or not (event := _EVENTS.get(folded(name))):
            continue
        for written in groups if isinstance(groups, list) else [groups]:
            try:
                group = _convert(written, _Group)
            except (ValueError, ConfigError) as error:
                problems.append(f"a {event} hook is skipped: {error}")
            else:
                matcher = re.sub(r"^\*$", "", (group.matcher or "").strip())
                yield from ((event, matcher, each) for each in group.hooks)


def _convert(value: object, kind: type[Any]) -> Any:
    tidy = spelled_as_known(value, kind) if isinstance(value, dict) else value
    return msgspec.convert(tidy, kind, strict=False)


def _hook(origin: Hook, event: str, matcher: str, handler: _Handler) -> Hook:
    if folded(handler.type) != "command":
        raise ValueError(f"its type is {handler.type[:40]!r}, and snowpea runs only commands")
    if not handler.command.strip():
        raise ValueError("it has no command")
    if handler.only_if:
        gate_rules(handler.only_if, allows=False)
    try:
        re.compile(matcher)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(
            f"its matcher {matcher[:100]!r} is no regular expression: {error}"
        ) from None
    command = handler.command
    if handler.args is not None:
        command = " ".join(map(_quoted, (command, *handler.args)))
    return replace(
        origin,
        event=event,
        matcher=matcher,
        command=command,
        timeout=handler.timeout and min(handler.timeout, MAX_TIMEOUT_SEC),
        only_if=handler.only_if,
        once=handler.once and origin.is_from_front_matter,
        in_background=handler.in_background,
        fails_closed=folded(handler.on_failure) == "block" and not event.endswith("Stop"),
        scripts=tuple(
            (path, fingerprint(os.path.join(origin.project, path)))
            for path in _scripts(command, origin)
        ),
    )


def _quoted(word: str) -> str:
    """As one word of the shell's, in which only our own variables are expanded."""
    parts = re.split(r"(\$\{(?:CLAUDE|SNOWPEA)_\w+\})", word)
    return "".join(f'"{part}"' if at % 2 else shlex.quote(part) for at, part in enumerate(parts))


def _scripts(command: str, origin: Hook) -> Iterator[str]:
    """The files that a command line runs, as far as its text tells."""
    variables = {"HOME": origin.user_home, "PWD": ".", **origin.variables}
    words = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    position = "program"
    try:
        for word in words:
            if word and not word.strip(";&|()"):
                position = "program"
            elif not position or re.match(r"-(?![cem]$)|\w+=", word):
                continue
            elif _LAUNCHER.fullmatch(os.path.basename(word)):
                position = "script"
            else:
                path = _VARIABLE.sub(lambda name: variables.get(name[1] or name[2], "$"), word)
                is_file = "/" in path or (position == "script" and re.search(r"\.\w+$", path))
                if is_file and not re.search(r"[$`*<>\0]", path):
                    yield expand_home(path, origin.user_home)
                position = ""
    except ValueError:  # an open quote, as in a here-document
        return


def fingerprint(path: str) -> str:
    """Empty if there is no such file."""
    try:
        if not os.path.isfile(path):
            return ""
        status = os.stat(path)
        with open(path, "rb") as file:
            start = file.read(MAX_SCRIPT_BYTES)
    except OSError:
        return ""
    return f"{hashlib.sha256(start).hexdigest()} {status.st_size} {status.st_mode & 0o100}"
