"""Rules for paths. A pattern is as in .gitignore, or starts at `/` or `~/`."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from snowpea.config.paths import below
from snowpea.config.permissions.rules import MAX_PATTERN_CHARS, Rule
from snowpea.rpc.backend import Backend

MAX_RESOLVED_PATHS = 256  # each costs a round trip on a remote backend

_WILDCARD = re.compile(r"[*?\[\\]")


async def followed(backend: Backend, path: str) -> str:
    """Where an absolute path leads. One that leads nowhere, as in a loop of links, stays as is."""
    try:
        return await backend.resolve(path, "/")
    except OSError:
        return path


async def with_links_followed(backend: Backend, paths: list[str]) -> list[str]:
    resolved = [await followed(backend, path) for path in paths[:MAX_RESOLVED_PATHS]]
    return [*map(posixpath.normpath, paths), *resolved]


def exact_rules(target: str, paths: Iterable[str]) -> tuple[Rule, ...]:
    patterns = dict.fromkeys(map(_escape, paths))
    if any(len(each) > MAX_PATTERN_CHARS or _has_raw_bytes(each) for each in patterns):
        return ()
    return tuple(Rule(pattern, target) for pattern in patterns)


def _has_raw_bytes(name: str) -> bool:
    return name.encode(errors="replace").decode() != name


class PathRules:
    """A rule covers the paths that its pattern matches, and all that is below them.

    Rules that deny are read `broadly`: in any letter case, and with a pattern such as `.env`
    holding outside the project too.
    """

    def __init__(
        self, rules: Iterable[Rule], project: str, user_home: str, *, broadly: bool = False
    ) -> None:
        self._project = project
        self._broadly = broadly
        self._relative: list[tuple[str, Rule]] = []
        self._absolute: list[tuple[str, Rule]] = []
        self._links_followed = False
        for rule in rules:
            first, _, rest = rule.pattern.partition("/")
            if first == "~":
                self._add_absolute(f"{_escape(user_home.rstrip('/'))}/{rest}", rule)
            elif first and (first in (".", "..") or (rest and first != "**")):
                self._add_absolute(f"{_escape(project)}/{rule.pattern}", rule)
            elif first:
                self._relative.append((rule.pattern, rule))
            else:  # a leading slash means the project in .gitignore, and the disk everywhere else
                self._add_absolute(rule.pattern, rule)
                self._add_absolute(_escape(project) + rule.pattern, rule)

    def __bool__(self) -> bool:
        return bool(self._relative or self._absolute)

    async def follow_links(self, backend: Backend) -> None:
        """Let `~/.ssh` also cover the place that it is a link to."""
        if self._links_followed:
            return
        at_the_top = [(f"{_escape(self._project)}/{name}", rule) for name, rule in self._relative]
        moved = []
        for pattern, rule in self._absolute + at_the_top:
            wildcard = _WILDCARD.search(pattern)
            fixed = pattern[: pattern.rfind("/", 0, wildcard.start())] if wildcard else pattern
            fixed = fixed.rstrip("/")
            if fixed and (resolved := await followed(backend, fixed)) != fixed:
                moved.append((_escape(resolved) + pattern[len(fixed) :], rule))
        self._absolute += moved
        self._links_followed = True
        self.__dict__.pop("_matchers", None)

    def match(self, path: str) -> Rule | None:
        relative, absolute = self._matchers
        inside = below(self._project, path)
        if inside is None and self._broadly:
            inside = path[1:]
        return (relative.match(inside) if inside else None) or absolute.match(path[1:])

    def _add_absolute(self, pattern: str, rule: Rule) -> None:
        self._absolute.append(("/" + posixpath.normpath(pattern).lstrip("/"), rule))

    @cached_property
    def _matchers(self) -> tuple["_Matcher", "_Matcher"]:
        flags = re.DOTALL | (re.IGNORECASE if self._broadly else 0)
        return _Matcher(self._relative, flags), _Matcher(self._absolute, flags)


class _Matcher:
    """One regular expression for all the patterns, since a search asks about every file."""

    def __init__(self, patterns: list[tuple[str, Rule]], flags: int) -> None:
        self._rules = [rule for _, rule in patterns]
        groups = "|".join(f"({_translate(pattern)})" for pattern, _ in patterns)
        self._regex = re.compile(groups, flags)

    def match(self, path: str) -> Rule | None:
        found = self._regex.match(path + "/")
        return self._rules[found.lastindex - 1] if found and found.lastindex else None


def _translate(pattern: str) -> str:
    """Every path is matched as if it were a folder, so that `keys/` covers `keys` itself."""
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    pattern = pattern.rstrip("/") + "/"
    # A rule never undoes another, so a leading ! or # is only a character.
    pattern = re.sub(r"^[!#]", r"\\\g<0>", pattern)
    try:
        regex = re.compile(GitIgnoreBasicPattern.pattern_to_regex(pattern)[0] or "").pattern
    except (ValueError, re.error):
        return _translate(_escape(pattern))
    return regex if regex.startswith("^") else ""  # the others are ways to say "everything"


def _escape(path: str) -> str:
    """A last space too, which a rule would otherwise lose when it is read again."""
    return re.sub(rf"{_WILDCARD.pattern}| \Z", r"\\\g<0>", path)
