"""Deny rules and ask rules. Unlike allow rules, they cover all that a call might come to."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from snowpea.config.permissions.rules import Rule
from snowpea.config.permissions.tool_names import COMMIT_TOOL, names_tool
from snowpea.rpc.backend import Backend
from snowpea.workers.permissions.access import Access
from snowpea.workers.permissions.paths import PathRules, with_links_followed

TOO_COMPLEX = "The command is too long or too deeply nested to check"


def rule_for(rules: Iterable[Rule], tool: str, subject: str) -> Rule | None:
    """The first that names this tool, and this subject if it names any."""
    for rule in rules:
        wanted = rule.pattern.lower() if rule.target.startswith("call:") else "*"
        if rule.tool and names_tool(rule.tool, tool) and fnmatchcase(subject.lower(), wanted):
            return rule
    return None


class Restrictions:
    def __init__(
        self, kind: str, rules: tuple[Rule, ...], backend: Backend, project: str, user_home: str
    ) -> None:
        def paths(*targets: str) -> PathRules:
            chosen = [rule for rule in rules if rule.target in targets]
            return PathRules(chosen, project, user_home, broadly=True)

        self._kind = kind
        self._rules = rules
        self._backend = backend
        self._project = project
        self._user_home = user_home
        self._patterns = [rule for rule in rules if rule.target == "shell"]
        self._unreadable = paths("path", "read")
        self._unwritable = paths("path", "write")

    def hides(self, resolved_path: str) -> bool:
        return bool(self._unreadable and self._unreadable.match(resolved_path))

    async def objection(self, tool: str, subject: str, access: Access) -> str | None:
        """Which rule covers this call, if one does."""
        if not self._rules:
            return None
        if rule := rule_for(self._rules, tool, subject):
            return f"The {self._kind} rule {rule} covers this call of {tool}."
        if tool == COMMIT_TOOL and (covered := self._first_matched({subject})):
            return covered
        await self._unreadable.follow_links(self._backend)
        await self._unwritable.follow_links(self._backend)
        reads, writes = access.with_names(access.reads), access.with_names(access.writes)
        if covered := self._first_covered(reads, writes):
            return f"{covered}."
        if access.command is None or not (self._patterns or self._unreadable or self._unwritable):
            return None
        return await self._objection_to_command(access.command, access.cwd or self._project)

    async def _objection_to_command(self, text: str, cwd: str) -> str | None:
        from snowpea.workers.permissions.shell.reach import Reach
        from snowpea.workers.permissions.shell.syntax import TooComplex

        try:
            reach = Reach(text, cwd, self._user_home)
            named = [cwd, *reach.named_paths()] if self._unreadable else []
            changed = reach.changed_paths() if self._unwritable else []
        except TooComplex:
            return f"{TOO_COMPLEX} against the {self._kind} rules; split it up."
        if matched := self._first_matched(reach.spellings() | {text}):
            return matched
        covered = self._first_covered(
            await with_links_followed(self._backend, named),
            await with_links_followed(self._backend, changed),
        )
        return covered and f"{covered}, which this command names."

    def _first_matched(self, spellings: set[str]) -> str | None:
        for rule in self._patterns:
            if any(re.search(rule.pattern, spelling) for spelling in spellings):
                return f"The {self._kind} rule {rule} covers this command."
        return None

    def _first_covered(self, reads: list[str], writes: list[str]) -> str | None:
        for paths, rules in ((reads, self._unreadable), (writes, self._unwritable)):
            for path in paths:
                if rule := rules.match(path):
                    return f"The {self._kind} rule {rule} covers {path}"
        return None
