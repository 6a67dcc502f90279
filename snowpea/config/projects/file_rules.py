"""The rules and hooks that a session takes from files, and how they may change while it lives."""

from collections.abc import Collection
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.permissions.rules import Hook, Policy, Rule
from snowpea.config.projects.layers import Layer
from snowpea.config.projects.project import Project
from snowpea.config.settings.schema import Settings

T = TypeVar("T")

Change = Rule | str  # a rule, or the path of a file of hooks or of an added directory


class FileRules(Struct, frozen=True):
    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    hooks: tuple[Hook, ...] = ()
    added_dirs: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Settings, project: Project) -> "FileRules":
        trusted = cls._of([*project.personal, *(each for each in project.layers if each.trusted)])
        every = (*project.personal, *project.layers)
        denied = (rule for layer in every for rule in layer.settings.denylist)
        allow, deny = (*settings.allowlist, *trusted.allow), (*settings.denylist, *denied)
        return replace(trusted, allow=allow, deny=deny)

    @classmethod
    def if_trusted(cls, project: Project) -> "FileRules":
        """What --trust adds: that which the files hold at this moment, and no later edit."""
        theirs = cls._of(project.layers)
        is_off = any(layer.disables_hooks for layer in project.personal)
        return replace(theirs, hooks=()) if is_off else theirs

    @classmethod
    def _of(cls, layers: list[Layer]) -> "FileRules":
        is_off = any(layer.disables_hooks for layer in layers)
        return cls(
            allow=tuple(rule for layer in layers for rule in layer.settings.allowlist),
            ask=tuple(rule for layer in layers for rule in layer.ask),
            hooks=() if is_off else tuple(hook for layer in layers for hook in layer.hooks),
            added_dirs=tuple(folder for layer in layers for folder in layer.added_dirs),
        )

    def added_to(self, policy: Policy) -> Policy:
        return replace(
            policy,
            roots=_once(*policy.roots, *self.added_dirs),
            allow=(*self.allow, *policy.allow),
            deny=(*self.deny, *policy.deny),
            ask=_once(*self.ask, *policy.ask),
            hooks=_once(*self.hooks, *policy.hooks),
        )

    def tightened(self, now: "FileRules", changed_by_user: Collection[Change] = ()) -> "FileRules":
        """An edit to a file never loosens a live session: the agent might have made it.

        Hooks stay as they are, since a new one runs code and a lost one may have been a guard.
        """
        allowed = {*self.allow, *self.added_dirs, *changed_by_user}
        return FileRules(
            tuple(rule for rule in now.allow if rule in allowed),
            _once(*now.deny, *(rule for rule in self.deny if rule not in changed_by_user)),
            _once(*now.ask, *(rule for rule in self.ask if rule not in changed_by_user)),
            (
                *(hook for hook in self.hooks if hook.source not in changed_by_user),
                *(hook for hook in now.hooks if hook.source in changed_by_user),
            ),
            tuple(folder for folder in now.added_dirs if folder in allowed),
        )

    def differences(self, other: "FileRules") -> set[Change]:
        rules = ({*self.allow} ^ {*other.allow}) | ({*self.deny} ^ {*other.deny})
        files = (hook.source for hook in {*self.hooks} ^ {*other.hooks})
        folders = {*self.added_dirs} ^ {*other.added_dirs}
        return {*rules, *({*self.ask} ^ {*other.ask}), *files, *folders}


def _once(*items: T) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
