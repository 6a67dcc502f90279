"""glob and grep."""

import posixpath
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

import trio
from msgspec import Meta

from snowpea.workers.permissions.access import Access
from snowpea.workers.tools import globs, paths
from snowpea.workers.tools.base import Outcome, Tool, ToolContext, ToolError
from snowpea.workers.tools.files import require_regular
from snowpea.workers.tools.output import listing
from snowpea.workers.tools.workspace import Workspace

if TYPE_CHECKING:
    from snowpea.workers.tools.search.searchers import Hit, Search

TIMEOUT_SEC = 60
MAX_LINE_CHARS = 300
NOTHING = "No matches (what .gitignore excludes is searched only if `path` names it)"

Limit = Annotated[int, Meta(ge=1)]


class Glob(Tool):
    """Find files by name, such as `src/**/*.{ts,tsx}`. A pattern with no slash matches at any
    depth. Skips what .gitignore excludes."""

    name = "glob"
    category = "file"
    tag = "read"

    pattern: Annotated[str, Meta(min_length=1)]
    path: str = "."
    limit: Limit = 500

    async def access(self, context: ToolContext) -> Access:
        return await paths.reading(context.workspace, _start(self.path, self.pattern)[0])

    async def run(self, context: ToolContext) -> Outcome:
        workspace = context.workspace
        search = await _plan(workspace, self.path, self.pattern, self.limit)
        return await _report(search, lambda hit: paths.shown(workspace, hit.path))


class Grep(Tool):
    """Search files for lines that match a regular expression; returns path:line:text.
    Skips binary files and what .gitignore excludes."""

    name = "grep"
    category = "file"
    tag = "read"

    pattern: Annotated[str, Meta(min_length=1)]
    path: Annotated[str, Meta(description="A file or folder")] = "."
    glob: Annotated[str, Meta(description="Only these files, such as *.py")] = ""
    ignore_case: bool = False
    limit: Limit = 200

    async def access(self, context: ToolContext) -> Access:
        return await paths.reading(context.workspace, _start(self.path, self.glob)[0])

    async def run(self, context: ToolContext) -> Outcome:
        workspace = context.workspace
        if "\n" in self.pattern:
            raise ToolError("the pattern holds a line break, but lines are matched one at a time")
        search = await _plan(workspace, self.path, self.glob, self.limit)
        search.regex, search.ignore_case = self.pattern, self.ignore_case

        def describe(hit: "Hit") -> str:
            text = workspace.masker.mask(hit.text)
            text = text if len(text) <= MAX_LINE_CHARS else f"{text[:MAX_LINE_CHARS]}…"
            return f"{paths.shown(workspace, hit.path)}:{hit.line}:{text}"

        return await _report(search, describe)


def _start(path: str, pattern: str) -> tuple[str, str]:
    """A search starts where its pattern leads, perhaps outside `path`, with what is left of it."""
    folder, rest = ("", pattern) if pattern.startswith("!") else globs.split_fixed_start(pattern)
    return folder if folder.startswith("~/") else posixpath.join(path, folder), rest


async def _plan(workspace: Workspace, path: str, pattern: str, limit: int) -> "Search":
    from snowpea.workers.tools.search.searchers import Search
    from snowpea.workers.tools.tree import Tree

    start, pattern = _start(path, pattern)
    root, kind = await paths.existing(workspace, start)
    if kind != "folder":
        require_regular(kind, paths.shown(workspace, root))
    tree = await Tree.at(workspace, root, is_file=kind == "file")
    excluding = pattern.startswith("!")
    choices = globs.alternatives(pattern.removeprefix("!").rstrip("/") or "*")
    below_root = len(posixpath.join(posixpath.dirname(root) if tree.root_is_file else root, ""))

    @lru_cache(maxsize=1)  # the hits in one file come together
    def wanted(file: str) -> bool:
        parts = file[below_root:].split("/")
        if excluding:  # as in .gitignore, excluding a folder excludes all that it holds
            outer = [parts[: depth + 1] for depth in range(len(parts))]
            chosen = not any(glob.matches(each) for glob in choices for each in outer)
        else:
            chosen = any(glob.matches(parts) for glob in choices)
        return chosen and not workspace.hidden(file)

    names = [] if excluding or not pattern else [glob.name_pattern for glob in choices]
    # One hit beyond the limit tells that there are more.
    limit = min(limit, workspace.max_result_lines) + 1
    return Search(workspace.nursery, tree, wanted, names, limit, remote=bool(workspace.site))


async def _report(search: "Search", describe: Callable[["Hit"], str]) -> Outcome:
    with trio.move_on_after(TIMEOUT_SEC) as deadline:
        await search.run()
    lines = [describe(hit) for hit in search.hits]
    if deadline.cancelled_caught:
        return Outcome("\n".join(lines), f"stopped after {TIMEOUT_SEC} s; search a smaller folder")
    return Outcome(listing(lines, search.limit - 1, empty=NOTHING))
