"""A worker's worktree. All commits and merges happen in these, away from the user's checkout."""

import posixpath
from collections.abc import Callable, Sequence

from msgspec import Struct

from snowpea.config.paths import is_within
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.paths import printable
from snowpea.workers.workflows import leftovers
from snowpea.workers.workflows.git import Git

_OF_TEAMS = "snowpea/team-"


class Conflict(Struct, frozen=True):
    files: list[str]
    hunks: str


class Worktree(Struct, frozen=True):
    """Its branch is named after its folder, which for a worker is `<team>-<n>`."""

    git: Git
    prefix: str = _OF_TEAMS

    @property
    def branch(self) -> str:
        return self.prefix + posixpath.basename(self.git.top)

    async def counterpart(self, folder: str, repository: Git) -> str:
        """What stands here for a folder of the user's checkout, which may be uncommitted."""
        ours = self.git.top + folder.removeprefix(repository.top)
        if not await self.git.backend.stat(ours):
            await self.git.backend.make_folder(ours)
        return ours

    async def start_at(self, commit: str) -> None:
        await self.git("checkout", "--quiet", "--force", "-B", self.branch, commit)

    async def commit(self, message: str) -> str:
        """Put everything on our branch, wherever the agent has left HEAD, and end any merge."""
        git = self.git
        await git("add", "--all")
        commit, merged = await git.head(), await git.commit_at("MERGE_HEAD")
        if merged or await git("diff-index", "--cached", "--name-only", commit):
            commit = await self.commit_index(message, commit, *filter(None, [merged]))
        await self.start_at(commit)
        return commit

    async def commit_index(self, message: str, *parents: str) -> str:
        """A commit that no branch points at yet."""
        git, options = self.git, [part for parent in parents for part in ("-p", parent)]
        tree = await git("write-tree")
        return await git(*await git.identity(), "commit-tree", *options, "-m", message, tree)

    async def merge(self, commit: str) -> Conflict | None:
        """Merge into the index and the files, where a conflict leaves its markers."""
        git = self.git
        try:
            await git(*await git.identity(), "merge", "--quiet", "--no-ff", "--no-commit", commit)
        except ToolError:
            if not (files := await git.names("diff", "--name-only", "--diff-filter=U")):
                raise
            hunks = await git.attempt("diff", "--no-ext-diff", "--no-textconv", "--no-color")
            return Conflict(list(map(printable, files)), hunks.stdout.decode(errors="replace"))
        return None

    async def has_markers(self, ours: str, theirs: str) -> bool:
        """Whether the files have gained conflict markers since `ours`, committed or not."""
        pattern = f"-G^(<<<<<<< HEAD|>>>>>>> {theirs})"
        return bool(await self.git("diff", "--no-textconv", "--name-only", pattern, ours, "--"))

    async def ignored(self, paths: list[str]) -> list[str]:
        """Those of these files that a commit leaves out."""
        inside = [path for path in paths if is_within(path, self.git.top)]
        options = ("--others", "--ignored", "--exclude-standard")
        return await self.git.names("ls-files", *options, "--", *inside) if inside else []

    async def commit_aside(self, names: list[str], message: str) -> str:
        """A commit on top of HEAD that holds these ignored files. They leave the worktree."""
        head = await self.git.head()
        await self.git("add", "--force", "--", *names)
        commit = await self.commit_index(message, head)
        await self.start_at(head)
        return commit

    async def remove(
        self, repository: Git, keeper: str, tell: Callable[[str], None], wanted: Sequence[str] = ()
    ) -> None:
        """After `commit`. The branch stays unless `keeper` has all of it.

        `tell` hears where the ignored files went, if there were any. The `wanted` are no cache.
        """
        if whereabouts := await leftovers.set_aside(self.git, wanted):
            tell(whereabouts)
        # Cut short, a removal must not leave what looks like work that deleted files.
        await repository("worktree", "move", self.git.top, leaving := f"{self.git.top}.removed")
        await repository("worktree", "remove", leaving)
        await repository.drop_branch_if_in(self.branch, keeper)


def team_branch(name: str) -> str:
    return _OF_TEAMS + name
