"""git_status, git_diff, git_log and git_commit."""

import posixpath
import re
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from snowpea.workers.permissions.access import Access
from snowpea.workers.tools import paths
from snowpea.workers.tools.base import Outcome, Tool, ToolContext, ToolError
from snowpea.workers.tools.output import listing, with_note
from snowpea.workers.tools.running import Captured
from snowpea.workers.tools.workspace import Workspace

if TYPE_CHECKING:
    from snowpea.workers.tools.repository import Changed, Repository

_LONG_HUNK_HEADER = re.compile(r"^@@ .{60,}", re.MULTILINE)


class GitStatus(Tool):
    """Show the branch and the changed and untracked files, in git's short format."""

    name = "git_status"
    category = "git"
    tag = "read"

    async def run(self, context: ToolContext) -> Outcome:
        repository = await _open(context)
        branch, *changes = await repository.status("--branch", "--untracked-files=normal")
        visible = [change for change in changes if not repository.hides(change.name)]
        files = _listed(repository, visible, empty="Nothing has changed")
        return Outcome(f"## {paths.printable(branch.name)}\n{files}")


class GitDiff(Tool):
    """Show unstaged changes to tracked files, or with `staged` the staged ones."""

    name = "git_diff"
    category = "git"
    tag = "read"

    staged: bool = False
    path: str | None = None

    async def access(self, context: ToolContext) -> Access:
        path = self.path or (await _open(context)).top
        return await paths.reading(context.workspace, path)

    async def run(self, context: ToolContext) -> Outcome:
        repository = await _open(context)
        scope = ["--cached"] if self.staged else []
        scope += ["--", *await _pathspecs(context.workspace, self.path or repository.top)]
        hidden = filter(repository.hides, await repository.changed_names(*scope))
        patch = await repository.diff(*scope, *(f":(exclude,literal){name}" for name in hidden))
        # Git cuts the line that it quotes in a hunk's header, perhaps within a secret.
        masker = context.workspace.masker
        text = _LONG_HUNK_HEADER.sub(
            lambda header: masker.split_unfinished(header[0])[0], patch.decode(errors="replace")
        )
        return Outcome(text or f"No {'staged' if self.staged else 'unstaged'} changes")


class GitLog(Tool):
    """List recent commits: hash, date, author and subject."""

    name = "git_log"
    category = "git"
    tag = "read"

    count: Annotated[int, Meta(ge=1, le=10_000)] = 20
    path: str | None = None

    async def access(self, context: ToolContext) -> Access:
        return await paths.reading(context.workspace, self.path or ".")

    async def run(self, context: ToolContext) -> Outcome:
        repository = await _open(context)
        scope = await _pathspecs(context.workspace, self.path) if self.path else []
        return Outcome(await _log(repository, self.count, scope) or "No commits")


class GitCommit(Tool):
    """Commit every change, new files too. With `paths`, commit only those; with `all` false and
    no paths, only what is staged."""

    name = "git_commit"
    category = "git"
    tag = "write"

    message: Annotated[str, Meta(min_length=1)]
    paths: tuple[str, ...] = ()
    all: bool = True

    async def access(self, context: ToolContext) -> Access:
        workspace = context.workspace
        repository = await _open(context)
        given = [await _entry_path(workspace, path) for path in self.paths]
        changed = [repository.path(change.name) for change in await self._changes(repository)]
        programs = paths.printable(", ".join(await repository.commit_programs()))
        return Access(
            writes=tuple(dict.fromkeys([*given, *changed])),
            named=tuple([await paths.named(workspace, path) for path in self.paths]),
            runs_code=f"the commit would run the repository's {programs}" if programs else None,
        )

    async def preview(self, context: ToolContext) -> str:
        repository = await _open(context)
        return f"{self.message}\n\n{_listed(repository, await self._changes(repository))}"

    async def run(self, context: ToolContext) -> Outcome:
        repository = await _open(context)
        changes = await self._changes(repository)
        if self.paths or self.all:
            unstaged = [change.name for change in changes if change.state[1] != " "]
            if (done := await repository.stage(unstaged)).code:
                return _failed(done)
        staged = set(await repository.changed_names("--cached"))
        changes = [change for change in changes if change.name in staged]
        if not changes:
            raise ToolError("there is nothing to commit")
        only = [change.name for change in changes] if self.paths else []
        if (done := await repository.commit(self.message, only)).code:
            return _failed(done)
        text = f"Committed {await _log(repository, 1, [])}\n{_listed(repository, changes)}"
        said = _said(done)
        return Outcome(f"{with_note(text, 'git said')}\n{said}" if said else text)

    async def _changes(self, repository: "Repository") -> list["Changed"]:
        """What the commit would hold."""
        scope = await _pathspecs(repository.workspace, *self.paths)
        changes = []
        for change in await repository.status("--untracked-files=all", "--", *scope):
            staged = change.state[0] not in " ?"
            if repository.hides(change.name):
                if staged and not self.paths:
                    raise ToolError("a file that is off limits is staged; commit with `paths`")
            elif (staged or self.paths or self.all) and not change.name.endswith("/"):
                changes.append(change)  # only a nested repository is listed as a folder
        return changes


async def _open(context: ToolContext) -> "Repository":
    from snowpea.workers.tools.repository import Repository

    return await Repository.open(context.workspace)


async def _entry_path(workspace: Workspace, path: str) -> str:
    """Resolve a path up to its last name: git tracks a link itself, not its target."""
    folder, name = posixpath.split(await paths.named(workspace, path))
    itself = posixpath.join(await paths.locate(workspace, folder), name)
    return itself if await workspace.backend.stat(itself) else await paths.locate(workspace, path)


async def _pathspecs(workspace: Workspace, *given: str) -> list[str]:
    from snowpea.workers.tools.repository import literal

    return [literal(await _entry_path(workspace, path)) for path in given]


async def _log(repository: "Repository", count: int, scope: list[str]) -> str:
    options = ("-z", f"--max-count={count}", "--date=short", "--format=%h %ad %an: %s")
    # --ignore-missing makes a branch with no commits yet an empty answer, not an error.
    log = await repository.read("log", *options, "--ignore-missing", "HEAD", "--", *scope)
    return log.decode(errors="replace").replace("\0", "\n").rstrip()


def _listed(repository: "Repository", changes: list["Changed"], empty: str = "") -> str:
    workspace = repository.workspace
    lines = [
        f"{state} {paths.shown(workspace, posixpath.join(repository.top, name))}"
        for state, name in changes
    ]
    return listing(lines, workspace.max_result_lines, empty=empty)


def _said(done: Captured) -> str:
    return (done.stdout + done.stderr).decode(errors="replace")


def _failed(done: Captured) -> Outcome:
    return Outcome(_said(done), f"nothing was committed: exit {done.code}")
