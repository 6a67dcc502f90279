"""Decides whether a tool call runs, is refused, or waits for a person."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from snowpea.config.home import Home
from snowpea.config.paths import is_within
from snowpea.config.permissions.rules import Mode, Policy, Rule, Tag
from snowpea.rpc.backend import Backend
from snowpea.workers.permissions.access import Access, Verdict
from snowpea.workers.permissions.paths import PathRules, exact_rules, followed
from snowpea.workers.permissions.protected import Protected
from snowpea.workers.permissions.restrictions import Restrictions, rule_for

if TYPE_CHECKING:
    from snowpea.workers.permissions.shell.judge import ShellJudge

_TAGS: tuple[Tag, ...] = ("read", "write", "exec", "network", "send", "config", "delegate")
_UNASKED: dict[Mode, tuple[Tag, ...]] = {
    "plan": ("read", "network", "delegate"),
    "accept": ("read", "write", "delegate"),
}


class Gate:
    def __init__(self, policy: Policy, home: Home, backend: Backend, user_home: str) -> None:
        self._policy = policy
        self._home = home
        self._backend = backend
        self._project = policy.roots[0]
        self._user_home = user_home or os.path.expanduser("~")
        self._protected = Protected(home, self._project, backend)
        self._hides_home = is_within(home.path, *policy.roots)
        self._denied = self.restrictions("deny", policy.deny)
        self._doubted = self.restrictions("ask", policy.ask)

    @cached_property
    def _shell(self) -> "ShellJudge":
        from snowpea.workers.permissions.shell.judge import ShellJudge

        return ShellJudge(self._policy, self._backend, self._user_home, self._protected)

    async def judge(self, tool: str, tag: Tag, access: Access, subject: str = "") -> Verdict:
        """`subject` is what the call is about, such as a domain, for rules that name one."""
        if tag not in _TAGS:
            return Verdict("deny", tag, f"{tool} has no known permission tag.")
        tag = _earned_tag(tag, access)
        if secret := next(filter(self._protected.is_secret, access.paths), None):
            reason = f"{secret} holds snowpea's secrets, and no tool may use it."
            return Verdict("deny", tag, reason)
        if refusal := await self._denied.objection(tool, subject, access):
            return Verdict("deny", tag, refusal)
        verdict = await self._judge_by_mode(tool, tag, access, subject)
        if verdict.action != "deny" and (
            doubt := await self._doubted.objection(tool, subject, access)
        ):
            return Verdict("ask", verdict.tag, doubt, is_firm=True)
        return verdict

    def hidden(self, resolved_path: str) -> bool:
        """Whether searches and listings leave this path out."""
        if self._protected.in_home(resolved_path) and (
            self._hides_home or self._protected.is_secret(resolved_path)
        ):
            return True
        return self._denied.hides(resolved_path) or self._doubted.hides(resolved_path)

    def restrictions(self, kind: str, rules: tuple[Rule, ...]) -> Restrictions:
        return Restrictions(kind, rules, self._backend, self._project, self._user_home)

    async def _judge_by_mode(self, tool: str, tag: Tag, access: Access, subject: str) -> Verdict:
        mode = self._policy.mode
        if mode == "auto":
            return Verdict("allow", tag)

        config = await self._protected.first_config(access.with_names(access.writes))
        if config:
            tag = "config"
        if mode == "plan" and tag not in _UNASKED[mode]:
            return Verdict("deny", tag, f"Plan mode does not allow {tool}, a call tagged {tag}.")
        if tag == "config":
            reason = f"{config or tool} controls the agent or can run code."
            return Verdict("ask", tag, reason, is_firm=True)

        tool_allowed = rule_for(self._policy.allow, tool, subject) is not None
        if access.command is not None:
            return await self._shell.judge(
                access.command, access.cwd or self._project, tool_allowed
            )
        if tool_allowed:
            return Verdict("allow", tag)
        if tag not in _UNASKED[mode]:
            reason = access.runs_code or f"Accept mode asks before {tool}, a call tagged {tag}."
            return Verdict("ask", tag, reason, (Rule(target=f"tool:{tool}"),))
        if access.asks:
            rules = (Rule(target=f"tool:{tool}"),)
            return Verdict("ask", tag, access.asks, rules, is_firm=mode == "plan")
        return await self._judge_paths(tag, access)

    async def _judge_paths(self, tag: Tag, access: Access) -> Verdict:
        if access.writes:
            target, paths, free = "path", access.writes, self._policy.roots
        elif self._policy.mode == "plan":
            # The rest of a long tool output is paged from the home.
            target, paths, free = (
                "read",
                access.reads,
                (*self._policy.roots, self._home.outputs("")),
            )
        else:
            return Verdict("allow", tag)
        outside = [path for path in paths if not is_within(path, *free)]
        kinds = ("path", "write" if access.writes else "read")
        rules = [rule for rule in self._policy.allow if rule.target in kinds]
        if outside and rules:
            user_home = await followed(self._backend, self._user_home)
            allowed = PathRules(rules, self._project, user_home)
            outside = [path for path in outside if not allowed.match(path)]
        if not outside:
            return Verdict("allow", tag)
        reason = f"{outside[0]} is outside the project."
        is_firm = self._policy.mode == "plan"
        return Verdict("ask", tag, reason, exact_rules(target, outside), is_firm=is_firm)


def _earned_tag(tag: Tag, access: Access) -> Tag:
    """A call is judged by what it does, where that is more than its tool's tag says."""
    if tag == "config":
        return tag
    if access.command is not None or access.runs_code:
        return "exec"
    return "write" if access.writes and tag == "read" else tag
