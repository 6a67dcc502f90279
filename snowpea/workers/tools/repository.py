"""Running git in a repository whose configuration may name programs that nobody approved."""

import os
import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from snowpea.config.git import NO_FETCHING
from snowpea.rpc.backend import printed_line
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.running import Captured, capture
from snowpea.workers.tools.workspace import Workspace

READ_TIMEOUT_SEC = 60
WRITE_TIMEOUT_SEC = 600  # hooks may run a test suite

_ALWAYS = (
    "core.fsmonitor=",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_WHEN_READING = (
    "core.hooksPath=/dev/null",
    "diff.autoRefreshIndex=false",  # which ignores --no-optional-locks
    "log.showSignature=false",
    "status.submoduleSummary=false",
)
# Looking into a submodule would run git under that submodule's config.
_SHALLOW = "--ignore-submodules=dirty"
_DIFF = ("diff", _SHALLOW, "--submodule=short", "--no-ext-diff", "--no-textconv", "--no-color")

_FILTER = re.compile(r"(filter\..*)\.(?:clean|smudge|process)")
_COMMIT_PROGRAM = re.compile(
    rf"{_FILTER.pattern}|gpg\.(?:.*\.)?(?:program|defaultkeycommand)|lfs\.extension\..*"
)
_COMMIT_HOOKS = (
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
    *("post-index-change", "reference-transaction"),
)


class Setting(NamedTuple):
    scope: str
    key: str


class Changed(NamedTuple):
    state: str  # two letters: in the index, and in the work tree
    name: str  # relative to the top


class Repository(Struct, frozen=True):
    workspace: Workspace
    top: str
    settings: list[Setting]

    @classmethod
    async def open(cls, workspace: Workspace) -> "Repository":
        top = printed_line(
            await cls(workspace, workspace.workdir, [])._run(["rev-parse", "--show-toplevel"])
        )
        unconfigured = cls(workspace, top, [])
        fields = _fields(await unconfigured._run(["config", "-z", "--list", "--show-scope"]))
        keys = (entry.partition("\n")[0] for entry in fields[1::2])
        return cls(workspace, top, list(map(Setting, fields[::2], keys)))

    def path(self, name: str) -> str:
        return posixpath.join(self.top, name.removesuffix("/"))

    def hides(self, name: str) -> bool:
        return self.workspace.hidden(self.path(name))

    async def read(self, *args: str) -> bytes:
        """Run a command that changes nothing and starts no other program."""
        overrides = [*_WHEN_READING]
        filters = {found[1] for each in self.settings if (found := _FILTER.fullmatch(each.key))}
        for name in sorted(filters):
            if "=" in name:
                raise ToolError(f"git's config has {name!r}, which cannot be turned off; use shell")
            overrides += (f"{name}.{key}=" for key in ("clean", "smudge", "process", "required"))
        return await self._run(["--no-optional-locks", *args], overrides)

    async def stage(self, names: list[str]) -> Captured:
        staging = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        return await self._write(staging, names)

    async def commit(self, message: str, only: list[str]) -> Captured:
        """Of these files, or with none, of all that is staged."""
        args = ["commit", "--quiet", "--cleanup=whitespace", f"--message={message}"]
        if only:
            args += ["--only", "--pathspec-from-file=-", "--pathspec-file-nul"]
        return await self._write(args, list(map(literal, only)))

    async def status(self, *options: str) -> list[Changed]:
        fixed = ("status", "--porcelain=v1", "-z", "--no-renames", _SHALLOW)
        return [Changed(each[:2], each[3:]) for each in _fields(await self.read(*fixed, *options))]

    async def diff(self, *options: str) -> bytes:
        return await self.read(*_DIFF, "--src-prefix=a/", "--dst-prefix=b/", *options)

    async def changed_names(self, *options: str) -> list[str]:
        return _fields(await self.diff("--name-only", "-z", "--no-renames", *options))

    async def commit_programs(self) -> list[str]:
        """The hooks, and the repository's own settings, through which a commit runs programs."""
        folder = self.path(printed_line(await self._run(["rev-parse", "--git-path", "hooks"])))
        backend = self.workspace.backend
        hooks = [f"{name} hook" for name in _COMMIT_HOOKS if await backend.stat(f"{folder}/{name}")]
        return hooks + [
            key
            for scope, key in self.settings
            if key.startswith("hook.")
            or (scope in ("local", "worktree") and _COMMIT_PROGRAM.fullmatch(key))
        ]

    async def _write(self, args: Sequence[str], names: list[str]) -> Captured:
        """Run a command with its hooks and filters. `names` go to its stdin, NUL-separated."""
        stdin = b"".join(os.fsencode(name) + b"\0" for name in names)
        return await self._capture(args, (), WRITE_TIMEOUT_SEC, stdin)

    async def _run(self, args: Sequence[str], overrides: Sequence[str] = ()) -> bytes:
        done = await self._capture(args, overrides, READ_TIMEOUT_SEC)
        if done.code:
            raise ToolError(done.stderr.decode(errors="replace").strip() or f"exit {done.code}")
        return done.stdout

    async def _capture(
        self, args: Sequence[str], overrides: Sequence[str], timeout: float, stdin: bytes = b""
    ) -> Captured:
        options = [part for each in (*_ALWAYS, *overrides) for part in ("-c", each)]
        argv = ["git", "--no-pager", *options, *args]
        backend = self.workspace.backend
        return await capture(
            backend, argv, self.top, timeout=timeout, stdin=stdin, extra_env=NO_FETCHING
        )


def literal(path: str) -> str:
    """A pathspec in which no character is special."""
    return f":(literal){path}"


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
