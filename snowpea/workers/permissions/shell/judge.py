"""The gate's verdicts on command lines."""

from snowpea.config.permissions.rules import Policy
from snowpea.rpc.backend import Backend
from snowpea.workers.permissions.access import Verdict
from snowpea.workers.permissions.paths import with_links_followed
from snowpea.workers.permissions.protected import Protected
from snowpea.workers.permissions.restrictions import TOO_COMPLEX
from snowpea.workers.permissions.shell.allowlist import covers, exact_rules, suggested_pattern
from snowpea.workers.permissions.shell.folders import visited_folders
from snowpea.workers.permissions.shell.plain import NotPlain, plain_commands
from snowpea.workers.permissions.shell.reach import Reach
from snowpea.workers.permissions.shell.syntax import TooComplex
from snowpea.workers.permissions.shell.words import spell

MAX_QUOTED_CHARS = 80


class ShellJudge:
    def __init__(
        self, policy: Policy, backend: Backend, user_home: str, protected: Protected
    ) -> None:
        self._roots = policy.roots
        self._allow = [rule for rule in policy.allow if rule.target == "shell"]
        self._backend = backend
        self._user_home = user_home
        self._protected = protected

    async def judge(self, text: str, cwd: str, tool_allowed: bool) -> Verdict:
        """Allow or ask, in accept mode."""
        try:
            if concern := await self._protected_path_concern(Reach(text, cwd, self._user_home)):
                return Verdict("ask", "config", concern, is_firm=True)
            return Verdict("allow", "exec") if tool_allowed else await self._judge_plain(text, cwd)
        except NotPlain as obstacle:
            return Verdict("ask", "exec", f"The command {obstacle}, so no allow rule applies.")
        except TooComplex:
            return Verdict("ask", "exec", f"{TOO_COMPLEX}.", is_firm=True)

    async def _protected_path_concern(self, reach: Reach) -> str | None:
        named = await with_links_followed(self._backend, reach.named_paths())
        if secret := next(filter(self._protected.is_secret, named), None):
            return f"The command names {secret}, which holds snowpea's secrets."
        changed = await with_links_followed(self._backend, reach.changed_paths())
        if config := await self._protected.first_config(changed):
            return f"The command may change {config}, which controls the agent or can run code."
        return None

    async def _judge_plain(self, text: str, cwd: str) -> Verdict:
        commands = plain_commands(text)
        folders = await visited_folders(commands, cwd, self._roots, self._backend)
        # There, even `git status` would obey a config file that came with the project.
        if folder := await self._protected.first_config(sorted(folders - {self._roots[0]})):
            raise NotPlain(f"runs in {folder}, which holds config or a bare repository")
        uncovered = [
            command
            for command in commands
            if command.words[0] != "cd" and not any(covers(rule, command) for rule in self._allow)
        ]
        if not uncovered:
            return Verdict("allow", "exec")
        first = spell(uncovered[0].words)
        shown = first if len(first) <= MAX_QUOTED_CHARS else f"{first[:MAX_QUOTED_CHARS]}..."
        reason = f"No allow rule covers `{shown}`."
        return Verdict("ask", "exec", reason, exact_rules(uncovered), suggested_pattern(uncovered))
