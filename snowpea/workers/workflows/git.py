"""Git for worktrees and merges. It runs no hook, and never strays into another checkout."""

import re
from collections.abc import Sequence

from msgspec import Struct

from snowpea.config.git import NO_FETCHING
from snowpea.rpc.backend import Backend, printed_line
from snowpea.rpc.errors import RpcError
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.repository import WRITE_TIMEOUT_SEC
from snowpea.workers.tools.running import Captured, capture

# A run from one of the user's git hooks inherits these, and they name the user's own checkout.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=", "core.quotePath=false"),
    *("gc.auto=0", "maintenance.auto=false", "rerere.enabled=false", "submodule.recurse=false"),
    *("merge.autoStash=false", "merge.verifySignatures=false", "commit.gpgSign=false"),
)
_START = (
    "env",
    *(part for name in _INHERITED for part in ("-u", name)),
    *("git", "--no-pager", "--no-optional-locks", "--literal-pathspecs"),
    *(part for setting in _SETTINGS for part in ("-c", setting)),
)
_UNDER_WAY = {
    "MERGE_HEAD": "a merge",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase or `git am`",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "sequencer": "a cherry-pick or revert",
    "BISECT_LOG": "a bisection",
}
_NAMES_A_PROGRAM = re.compile(
    r"^(?:local|worktree)\t(filter\..*\.(?:clean|smudge|process)|merge\..*\.driver)$", re.MULTILINE
)


class Git(Struct, frozen=True):
    backend: Backend
    top: str

    @classmethod
    async def around(cls, backend: Backend, folder: str) -> "Git":
        done = await cls(backend, folder)._capture(("rev-parse", "--show-toplevel"))
        if done.code:
            raise RpcError("invalid_params", f"this needs a git repository: {_complaint(done)}")
        return cls(backend, _text(done))

    async def __call__(self, *args: str) -> str:
        done = await self.attempt(*args)
        if done.code:
            raise ToolError(f"git failed in {self.top}: {_complaint(done)}")
        return _text(done)

    async def attempt(self, *args: str) -> Captured:
        # Else, in a worktree that has lost its `.git`, git would find the user's checkout.
        return await self._capture(("--git-dir=.git", "--work-tree=.", *args))

    async def names(self, command: str, *args: str) -> list[str]:
        return (await self(command, "-z", *args)).split("\0")[:-1]

    async def commit_at(self, ref: str) -> str:
        """Empty if there is none."""
        return _text(await self.attempt("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}"))

    async def head(self) -> str:
        if head := await self.commit_at("HEAD"):
            return head
        raise RpcError("invalid_params", f"{self.top} has no commit yet for a worktree to start at")

    async def branch(self) -> str:
        """Empty if HEAD is detached."""
        return await self("branch", "--show-current")

    async def includes(self, commit: str, ancestor: str) -> bool:
        return not (await self.attempt("merge-base", "--is-ancestor", ancestor, commit)).code

    async def uncommitted(self) -> list[str]:
        options = ("--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules")
        return [entry[3:] for entry in await self.names("status", *options)]

    async def all_ignored(self) -> list[str]:
        """A folder that is ignored as a whole is one name, which ends in a slash."""
        options = ("--porcelain", "--no-renames", "--ignore-submodules", "--ignored=matching")
        entries = await self.names("status", *options, "--untracked-files=all")
        return [entry[3:] for entry in entries if entry.startswith("!! ")]

    async def under_way(self) -> str:
        """What the user is in the middle of, if anything."""
        folder = await self("rev-parse", "--absolute-git-dir")
        for name, operation in _UNDER_WAY.items():
            if await self.backend.stat(f"{folder}/{name}"):
                return operation
        return ""

    async def programs(self) -> list[str]:
        """The repository's own settings through which a checkout or a merge runs a program."""
        return _NAMES_A_PROGRAM.findall(await self("config", "-l", "--show-scope", "--name-only"))

    async def add_worktree(self, path: str, branch: str, start: str) -> None:
        await self("worktree", "add", "--quiet", "--no-track", "-b", branch, path, start)

    async def set_branch(self, branch: str, commit: str) -> None:
        await self("update-ref", f"refs/heads/{branch}", commit)

    async def drop_branch_if_in(self, branch: str, keeper: str) -> bool:
        if is_kept := await self.includes(keeper, f"refs/heads/{branch}"):
            await self("update-ref", "-d", f"refs/heads/{branch}")
        return is_kept

    async def identity(self) -> Sequence[str]:
        """Options that name a committer, if the user has none. Work must be saved regardless."""
        is_known = not (await self.attempt("var", "GIT_COMMITTER_IDENT")).code
        return () if is_known else ("-c", "user.name=snowpea", "-c", "user.email=snowpea@localhost")

    async def _capture(self, args: Sequence[str]) -> Captured:
        return await capture(
            self.backend,
            [*_START, *args],
            self.top,
            timeout=WRITE_TIMEOUT_SEC,
            extra_env=NO_FETCHING,
        )


def _text(done: Captured) -> str:
    return printed_line(done.stdout)


def _complaint(done: Captured) -> str:
    return (done.stderr or done.stdout).decode(errors="replace").strip() or f"exit {done.code}"
