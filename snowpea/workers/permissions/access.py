"""What a call would touch, and what the gate says about it."""

import posixpath
from typing import Literal

from msgspec import Struct

from snowpea.config.permissions.rules import Rule, Tag


class Access(Struct, frozen=True):
    """Paths are absolute and fully resolved by the backend."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    named: tuple[str, ...] = ()  # the same paths, absolute, before links were followed
    command: str | None = None
    cwd: str | None = None  # where `command` starts
    runs_code: str | None = None  # why a call that is no command would still run a program
    asks: str | None = None  # why a call that its mode allows still needs a yes

    @property
    def paths(self) -> list[str]:
        return self.with_names((*self.reads, *self.writes))

    def with_names(self, paths: tuple[str, ...]) -> list[str]:
        """The resolved paths, then the names that led to them."""
        return [*paths, *map(posixpath.normpath, self.named)] if paths else []


class Verdict(Struct, frozen=True):
    action: Literal["allow", "ask", "deny"]
    tag: Tag  # the tool's own, or a stricter one that this call earns
    reason: str = ""
    rules: tuple[Rule, ...] = ()  # would allow just this call next time; none if nothing may
    suggested_pattern: str | None = None
    is_firm: bool = False  # only a person can say yes, and no hook
