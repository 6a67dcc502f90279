"""The instruction files in a `.claude/rules/`, some of which are only for certain paths."""

import re
from contextlib import suppress

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.paths import below
from snowpea.rpc.backend import Backend
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.globs import Glob, alternatives

MAX_ENTRIES = 300

_PATTERN = r"(?:[^,{\"']|\{[^}]*\})+"  # a comma in braces divides nothing


class RuleFile(Struct):
    path: str
    body: str
    base: str  # where its globs start
    globs: list[Glob]  # none if it always holds

    @classmethod
    def parse(cls, path: str, text: str, base: str) -> "RuleFile":
        """One whose paths cannot be read always holds."""
        from snowpea.config.extensions.front_matter import parse_page

        try:
            page = parse_page(path, text)
            value = page.value("paths")
            written = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            patterns = filter(None, map(str.strip, re.findall(_PATTERN, written)))
            globs = [glob for each in patterns for glob in alternatives(each.removeprefix("./"))]
        except (ConfigError, ToolError):
            return cls(path, text, base, [])
        return cls(path, page.body, base, globs)

    def is_due(self, touched: list[str]) -> bool:
        inside = filter(None, (below(self.base, path) for path in touched))
        return not self.globs or any(g.matches(p.split("/")) for p in inside for g in self.globs)


async def rule_paths(backend: Backend, folder: str) -> list[str]:
    paths = [folder]
    for path in paths:
        if len(paths) < MAX_ENTRIES and not _is_markdown(path):
            with suppress(OSError):
                paths += [f"{path}/{entry.name}" for entry in await backend.entries(path)]
    return [*filter(_is_markdown, paths[:MAX_ENTRIES])]


def _is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")
