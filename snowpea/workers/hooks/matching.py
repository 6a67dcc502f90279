"""Which hooks an event concerns."""

import re
from collections.abc import Iterable, Iterator

from snowpea.config.permissions.claude_rules import gate_rules
from snowpea.config.permissions.rules import Hook
from snowpea.config.permissions.tool_names import claude_names, subject_of
from snowpea.workers.hooks.replies import name_of
from snowpea.workers.hooks.ruling import Use
from snowpea.workers.state import SessionState
from snowpea.workers.tools.kits import KIT_OF
from snowpea.workers.tools.registry import TOOLS

_PLAIN_LIST = re.compile(r"[\w\s,|-]+")
_VALUES = {
    "SessionStart": ("startup", "resume", "compact"),
    "SessionEnd": ("other",),
    "PreCompact": ("manual", "auto"),
}


async def concerns(state: SessionState, hook: Hook, about: Use | str | None) -> bool:
    if hook.only_agent and hook.only_agent != getattr(state.order.child, "agent_id", None):
        return False
    if hook.once and state.history.memory.facts.get(success_of(hook)):
        return False
    if not isinstance(about, Use):
        return not hook.only_if and (about is None or _matches(hook.matcher, [about]))
    if not _matches(hook.matcher, _names([about.tool])):
        return False
    if not hook.only_if:
        return True
    rules = state.gate.restrictions("if", gate_rules(hook.only_if, allows=False))
    subject = subject_of(about.tool, about.args)
    return await rules.objection(about.tool, subject, about.access) is not None


def success_of(hook: Hook) -> str:
    """The name of the fact that a hook for one time has had it."""
    return f"{hook.source} ran {hook}"


def idle_matchers(hooks: Iterable[Hook]) -> Iterator[str]:
    tools = _names([*TOOLS, *KIT_OF])
    for hook in hooks:
        if hook.event.endswith("ToolUse"):
            if not (_is_for_a_server(hook.matcher) or _matches(hook.matcher, tools)):
                yield _idle(hook, "which matches no tool")
        elif hook.plugin:
            continue  # its user could do nothing about an occasion that snowpea lacks
        elif hook.event in _VALUES and not _matches(hook.matcher, _VALUES[hook.event]):
            yield _idle(hook, f"and snowpea has only {', '.join(_VALUES[hook.event])}")


def _is_for_a_server(matcher: str) -> bool:
    """Their tools come and go, but a server's name alone is never one of them."""
    return "mcp" in matcher and not re.fullmatch(r"mcp__((?!__)[\w-])+", matcher)


def _idle(hook: Hook, why: str) -> str:
    return f"{name_of(hook)} in {hook.source} never runs: its matcher is {hook.matcher!r}, {why}."


def _names(tools: Iterable[str]) -> list[str]:
    return [name for tool in tools for name in (tool, *claude_names(tool))]


def _matches(matcher: str, names: Iterable[str]) -> bool:
    if _PLAIN_LIST.fullmatch(matcher):
        listed = re.split(r"[\s,|]+", matcher.lower())
        return any(name.lower() in listed for name in names)
    return any(re.search(matcher, name) for name in names)
