"""Reads a hook's exit code and output as Claude Code does."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from snowpea.config.permissions.rules import Hook
from snowpea.config.text import one_line
from snowpea.workers.hooks.ruling import Ruling

BLOCKING_CODE = 2
MAX_TEXT_CHARS = 10_000
MAX_NAME_CHARS = 100

_PRINT_CONTEXT = ("UserPromptSubmit", "SessionStart", "PreCompact")
_CANNOT_OPEN = re.compile(r"(?i)can(?:'t|not) open|no such file")


class HookFailed(Exception):
    """It gave no answer. The message goes on from the hook's name."""


class Ended(Struct, frozen=True):
    code: int | None
    stdout: str
    stderr: str


class _Specific(Struct, rename="camel"):
    permission_decision: Literal["allow", "deny", "ask", "defer"] | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    additional_context: str | None = None


class _Reply(Struct, rename="camel"):
    goes_on: bool | None = field(default=True, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: str | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


def name_of(hook: Hook) -> str:
    return f"The {hook.event} hook `{one_line(hook.command, MAX_NAME_CHARS)}`"


def ruling_of(hook: Hook, ended: Ended) -> Ruling:
    """Raises HookFailed."""
    text, complaint = ended.stdout.removeprefix("\ufeff").strip(), ended.stderr.strip()
    is_json = text.startswith("{") and text.endswith("}")
    if ended.code == BLOCKING_CODE:
        _check_scripts(hook, complaint)
        try:
            ruling = _from_json(hook, text)
        except HookFailed:
            ruling = Ruling()
        return replace(ruling, block=ruling.block or _says(hook, complaint))
    if is_json and not (ended.code and hook.fails_closed):
        return _from_json(hook, text)
    if ended.code != 0:
        raise HookFailed(f"exited with {ended.code}: {_cut(complaint) or 'no message'}")
    return Ruling(context=_cut(text) if hook.event in _PRINT_CONTEXT else "")


def _check_scripts(hook: Hook, complaint: str) -> None:
    """Python and dash also exit with 2 when they cannot find their script."""
    for path, mark in hook.scripts:
        if not mark and path.rpartition("/")[2] in complaint and _CANNOT_OPEN.search(complaint):
            raise HookFailed(f"cannot find its script: {_cut(complaint)}")


def _from_json(hook: Hook, text: str) -> Ruling:
    try:
        reply = msgspec.json.decode(text, type=_Reply)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HookFailed(f"printed a reply that cannot be read: {error}") from None
    specific = reply.hook_specific_output or _Specific()
    decision = specific.permission_decision or reply.decision
    reason = _says(hook, specific.permission_decision_reason or reply.reason)
    return Ruling(
        block=reason if decision in ("deny", "block") or reply.decision == "block" else "",
        halt=_says(hook, reply.stop_reason) if reply.goes_on is False else "",
        ask=reason if decision == "ask" else "",
        context=_cut(specific.additional_context or ""),
        message=_cut(reply.system_message or ""),
        allows=decision in ("allow", "approve"),
        updated_input=specific.updated_input or {},
    )


def _says(hook: Hook, reason: str | None) -> str:
    return f"{name_of(hook)} says: {_cut(reason)}" if reason else f"{name_of(hook)} objects."


def _cut(text: str) -> str:
    more = len(text) - MAX_TEXT_CHARS
    return f"{text[:MAX_TEXT_CHARS]}\n[{more} more characters were cut]" if more > 0 else text
