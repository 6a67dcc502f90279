"""Turns permission rules in Claude Code's syntax into the gate's own."""

import re

from msgspec import Struct, field

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document
from snowpea.config.permissions.rules import Rule
from snowpea.config.permissions.tool_names import COUNTERPARTS, NAMED_BY_PLUGINS, ToolRule
from snowpea.config.settings.validation import folded, validate

_READERS = ("read_file", "grep", "glob", "list_dir")
_WRITERS = ("edit_file", "write_file")


class _Written(Struct, rename="camel"):
    allow: list[str] | None = None
    ask: list[str] | None = None
    deny: list[str] | None = None
    default_mode: str | None = None
    additional_directories: list[str] | None = None


class _Settings(Struct):
    permissions: _Written | None = None


class Permissions(Struct):
    allow: list[Rule] = field(default_factory=list)
    ask: list[Rule] = field(default_factory=list)
    deny: list[Rule] = field(default_factory=list)
    wants: list[str] = field(default_factory=list)  # the rules that need trust, as written
    directories: list[str] = field(default_factory=list)  # as written
    plans: bool = False  # sessions start in plan mode


def read_permissions(path: str, document: Document, folder: str, notices: list[str]) -> Permissions:
    written = validate(path, document, _Settings, notices).permissions or _Written()
    found = Permissions(
        directories=[each.strip() for each in written.additional_directories or () if each.strip()],
        plans=folded(written.default_mode or "") == "plan",
    )
    for effect in ("allow", "ask", "deny"):
        for text in getattr(written, effect) or ():
            try:
                rules = gate_rules(text, allows=effect == "allow", folder=folder)
            except ConfigError as error:
                notices.append(f"{path}: a rule under `{effect}` is skipped: {error}")
                continue
            getattr(found, effect).extend(rules)
            if rules and effect != "deny":
                found.wants.append(f"{effect} {text}")
    return found


def gate_rules(text: str, *, allows: bool, folder: str = ".") -> tuple[Rule, ...]:
    """`folder` is where `/path` and `./path` start, from the project's root. Raises ConfigError."""
    tool, specifier = ToolRule.parse(text)
    if tool is None:
        return ()
    try:
        if not specifier:
            tools = _WRITERS if tool == "edit_file" else (tool,)
            return tuple(Rule(target=f"tool:{name}") for name in tools)
        if tool == "shell":
            return (Rule(_command_pattern(specifier)),)
        if tool in (*_READERS, *_WRITERS):
            target = "read" if tool in _READERS else "write"
            return tuple(Rule(path, target) for path in _paths(specifier, folder, allows))
        if tool in COUNTERPARTS and COUNTERPARTS[tool].subject:
            subject = re.sub(r"(?<!^domain)[: ]\*$", "", specifier).removeprefix("/")
            subjects = [subject]
            if tool in NAMED_BY_PLUGINS:  # `Skill(lint)` and `Skill(kit:*)` both cover `kit:lint`
                subjects += [f"*:{subject}", *([specifier] if specifier.endswith(":*") else [])]
            return tuple(Rule(each, f"call:{tool}") for each in subjects)
    except ValueError as error:
        raise ConfigError(f"{text[:100]!r}: {error}") from None
    raise ConfigError(f"{text[:100]!r}: this tool's rules take nothing in brackets")


def _command_pattern(specifier: str) -> str:
    specifier = re.sub(r"\\([()])", r"\1", " ".join(specifier.split()))
    stem = re.sub(r"[: ]\*$", "", specifier)
    first, *others = (
        re.sub(r"[\\.^$+?{}\[\]|()]", r"\\\g<0>", part) for part in re.split(r"\*+", stem)
    )
    # Atomic groups, so that many stars cannot make a long command take for ever.
    middle = "".join(f"(?>.*?{part})" for part in others[:-1])
    pattern = f"(?s)^{first}{middle}.*{others[-1]}" if others else f"^{first}"
    if stem == specifier:
        return f"{pattern}$"
    if specifier.endswith(" *"):
        return f"{pattern}( |$)"
    # `npm run test:*` is also how people write "every test:NAME script".
    return f"{pattern}([ :]|$)" if stem[-1:].isalnum() else pattern


def _paths(specifier: str, folder: str, allows: bool) -> list[str]:
    if specifier.startswith("//"):
        return [specifier[1:]]
    if specifier.startswith("~/") or (folder == "." and "/" not in specifier.rstrip("/")):
        return [specifier]
    anywhere = "**/" if "/" not in specifier.rstrip("/") else ""
    in_project = f"{folder}/{anywhere}{specifier.removeprefix('./').lstrip('/')}"
    # People often mean the disk's root by one slash, which a rule that guards had better honour.
    return [in_project, specifier] if specifier.startswith("/") and not allows else [in_project]
