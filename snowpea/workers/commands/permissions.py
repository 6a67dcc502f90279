import itertools
import re
from typing import cast, get_args

from snowpea.config.permissions.rules import Mode
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import permissions as methods
from snowpea.rpc.methods.hook import ListHooks
from snowpea.rpc.methods.sessions import AddDir, SetMode
from snowpea.rpc.methods.settings import SetSettings
from snowpea.workers.commands.base import Command, Invocation, table, unquoted

_RULE_USAGE = "REGEX|tool:NAME|path:GLOB|read:GLOB|write:GLOB [--global|--session]"
_SCOPE_FLAG = re.compile(r"^--(global|session)(?:\s+|$)|\s--(global|session)$")
_WHERE = {"session": "in this session", "project": "in this project", "always": "everywhere"}


async def mode(call: Invocation) -> str:
    """Show or switch the mode; `save` makes it this project's default."""
    word = call.args.lower()
    if word in get_args(Mode):
        return await _switch(call, cast(Mode, word))
    if word not in ("", "show", "save"):
        raise call.misused()
    session = await call.session()
    if word != "save":
        return f"Mode: {session.mode}"
    await call.link.call(SetSettings({"defaultMode": session.mode}, "project", session.workdir))
    files = (await call.link.call(methods.ShowTrust(session.workdir))).files
    trusted = all(file.trusted for file in files if "auto mode" in file.wants)
    caveat = "" if trusted or session.mode != "auto" else ", once you run `snowpea trust`"
    return f"New sessions in this project start in {session.mode} mode{caveat}."


async def plan(call: Invocation) -> str:
    """Switch to plan mode: only read."""
    return await _switch_alone(call, "plan")


async def accept(call: Invocation) -> str:
    """Switch to accept mode: edit the project, and ask before commands."""
    return await _switch_alone(call, "accept")


async def auto(call: Invocation) -> str:
    """Switch to auto mode: ask nothing."""
    return await _switch_alone(call, "auto")


async def allow(call: Invocation) -> str:
    """Stop asking about a command, tool or path."""
    pattern, scope = _rule_and_scope(call)
    added = await call.link.call(methods.AddAllowRule(pattern, scope, call.session_id))
    return f"Allowed {pattern} {_WHERE[scope]} ({added.pattern_id})."


async def deny(call: Invocation) -> str:
    """Refuse a command, tool or path in every mode."""
    pattern, scope = _rule_and_scope(call)
    added = await call.link.call(methods.AddDenyRule(pattern, scope, call.session_id))
    return f"Denied {pattern} {_WHERE[scope]} ({added.pattern_id})."


async def allowlist(call: Invocation) -> str:
    """List the allow and deny rules, or remove one."""
    allowed = (await call.link.call(methods.ListAllowRules(None, call.session_id))).patterns
    denied = (await call.link.call(methods.ListDenyRules(None, call.session_id))).patterns
    match call.args.split():
        case [] if not allowed and not denied:
            return "There are no rules. Add one with /allow or /deny."
        case []:
            return table(
                (row.pattern_id, f"{kind:<5}  {row.scope:<7}  {row.pattern}")
                for kind, rows in (("allow", allowed), ("deny", denied))
                for row in rows
            )
        case ["remove", rule_id]:
            is_denial = any(row.pattern_id == rule_id for row in denied)
            remove = methods.RemoveDenyRule if is_denial else methods.RemoveAllowRule
            await call.link.call(remove(rule_id, call.session_id))
            return f"Removed {rule_id}."
    raise call.misused()


async def hooks(call: Invocation) -> str:
    """List this session's hooks, or take them from their files anew."""
    if call.args.lower() not in ("", "reload"):
        raise call.misused()
    listed = await call.link.call(ListHooks(call.session_id, reload=bool(call.args)))
    sections = [
        f"{source}\n" + table((f"  {row.occasion}", " ".join(row.command.split())) for row in rows)
        for source, rows in itertools.groupby(listed.hooks, lambda row: row.source)
    ]
    return "\n\n".join([*(sections or ["This session has no hooks."]), *listed.notices])


async def approvals(call: Invocation) -> str:
    """List the approvals that wait for an answer."""
    waiting = (await call.link.call(methods.ListApprovals())).requests
    rows = [
        (each.request_id, f"{each.session_id}  {each.tool}  {' '.join(each.preview.split())[:80]}")
        for each in waiting
    ]
    return table(rows) if rows else "No approval is waiting."


async def add_dir(call: Invocation) -> str:
    """Treat another directory as part of the project, in this session."""
    if not (path := unquoted(call.args)):
        raise call.misused()
    await call.link.call(AddDir(call.session_id, path))
    return f"Added {path}."


async def _switch(call: Invocation, wanted: Mode) -> str:
    return f"Mode: {(await call.link.call(SetMode(call.session_id, wanted))).mode}"


async def _switch_alone(call: Invocation, wanted: Mode) -> str:
    if call.args:
        raise RpcError("invalid_params", f"/{wanted} takes no text; send the task on its own")
    return await _switch(call, wanted)


def _rule_and_scope(call: Invocation) -> tuple[str, methods.RuleScope]:
    flag = _SCOPE_FLAG.search(call.args)
    if not (pattern := unquoted(_SCOPE_FLAG.sub("", call.args, count=1))):
        raise call.misused()
    if flag is None:
        return pattern, "project"
    return pattern, "always" if "global" in flag.groups() else "session"


COMMANDS = (
    Command("mode", "[plan|accept|auto|show|save]", mode),
    Command("plan", "", plan),
    Command("accept", "", accept),
    Command("auto", "", auto),
    Command("allow", _RULE_USAGE, allow),
    Command("deny", _RULE_USAGE, deny),
    Command("allowlist", "[remove ID]", allowlist),
    Command("hooks", "[reload]", hooks),
    Command("approvals", "", approvals),
    Command("add-dir", "PATH", add_dir),
)
