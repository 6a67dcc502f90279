"""The daemon's own machine.

File calls run on the event loop: each is bounded, and most take less than a hop to a thread.
"""

import errno
import os
import shutil
import stat
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

import trio

from snowpea.config.folder_lock import folder_lock
from snowpea.rpc.backend import MAX_READ_BYTES, Entry, Kind, OutputSink, Process
from snowpea.workers.backends.local_files import read_file, staging_path, write_if_unchanged
from snowpea.workers.backends.local_processes import ProcessGroups

COARSEST_TIMESTAMP_SEC = 2  # FAT's
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class LocalBackend:
    def __init__(self, nursery: trio.Nursery, env: dict[str, str]) -> None:
        self.env = env
        self._groups = ProcessGroups(nursery)
        self._programs: dict[tuple[str, str], str] = {}

    def close(self) -> None:
        """Kill every process group that is left."""
        self._groups.close()

    async def start(
        self,
        argv: Sequence[str],
        cwd: str,
        sink: OutputSink,
        *,
        stdin: bytes = b"",
        extra_env: Mapping[str, str] | None = None,
    ) -> Process:
        await trio.lowlevel.checkpoint_if_cancelled()
        program = await self.which(argv[0])
        if program is None:
            raise FileNotFoundError(f"{argv[0]} is not installed, or not on PATH")
        env = {**self.env, **extra_env} if extra_env else self.env
        try:
            return self._groups.start(program, argv, cwd, env, stdin, sink)
        except FileNotFoundError:
            self._programs.clear()
            raise
        except ValueError as error:
            raise OSError(f"cannot start {argv[0]}: {error}") from None

    async def which(self, program: str) -> str | None:
        search_path = self.env.get("PATH", os.defpath)
        key = program, search_path
        if key not in self._programs:
            # A relative entry would let a project supply its own `git`.
            folders = ":".join(filter(os.path.isabs, search_path.split(":")))
            if found := shutil.which(program, path=folders):
                self._programs[key] = found
        return self._programs.get(key)

    async def resolve(self, path: str, cwd: str) -> str:
        if "\0" in path:
            raise OSError("a path cannot hold a NUL character")
        if path.partition("/")[0] == "~":
            if not self.env.get("HOME"):
                raise OSError("cannot expand ~ because HOME is not set")
            path = self.env["HOME"] + path[1:]
        return _real_path(os.path.join(cwd, path))

    async def find(self, path: str, cwd: str) -> tuple[str, Kind | None]:
        entry = await self.stat(resolved := await self.resolve(path, cwd))
        return resolved, entry.kind if entry else None

    async def stat(self, path: str) -> Entry | None:
        try:
            return _entry(os.path.basename(path), os.lstat(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    async def entries(self, path: str) -> list[Entry]:
        await trio.lowlevel.checkpoint()
        found = []
        for name in sorted(os.listdir(path), key=os.fsencode):
            with suppress(FileNotFoundError):
                found.append(_entry(name, os.lstat(f"{path}/{name}")))
        return found

    async def read(self, path: str, offset: int = 0, limit: int = MAX_READ_BYTES) -> bytes:
        await trio.lowlevel.checkpoint()
        return read_file(path, offset, limit)

    async def entries_of_each(self, folders: list[str]) -> list[list[Entry]]:
        return [await self.entries(folder) for folder in folders]

    async def read_each(self, paths: list[str]) -> list[bytes]:
        return [await self.read(path) for path in paths]

    async def write(
        self, path: str, data: bytes, *, replacing: bytes | None, new_mode: int = 0o666
    ) -> None:
        await trio.lowlevel.checkpoint()
        os.makedirs(folder := os.path.dirname(path), exist_ok=True)
        async with folder_lock(folder):
            self._groups.remove_if_we_die(staged := staging_path(path))
            write_if_unchanged(path, staged, data, replacing, new_mode)

    async def read_link(self, path: str) -> str:
        return os.readlink(path)

    async def make_link(self, path: str, target: str) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(target, path)

    async def make_folder(self, path: str) -> None:
        os.makedirs(path)

    async def set_mode(self, path: str, mode: int) -> None:
        os.chmod(path, mode)

    async def remove(self, path: str) -> None:
        (os.rmdir if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)

    async def copy(self, source: str, target: str) -> None:
        shutil.copy2(source, target)

    async def scratch(self, folder: str) -> str:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
        return folder


@asynccontextmanager
async def local_backend(env: dict[str, str]) -> AsyncIterator[LocalBackend]:
    """One for this block alone, whose processes end with it."""
    try:
        async with trio.open_nursery() as nursery:
            backend = LocalBackend(nursery, env)
            try:
                yield backend
            finally:
                backend.close()
                nursery.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from None  # the block's own


def _real_path(path: str) -> str:
    resolved = os.path.realpath(path)
    # At a loop realpath gives up, and leaves the links after it unfollowed.
    if resolved != path and os.path.realpath(resolved) != resolved:
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
    return resolved


def _entry(name: str, status: os.stat_result) -> Entry:
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), "special")
    return Entry(
        name,
        kind,
        size=status.st_size if kind == "file" else 0,
        mode=stat.S_IMODE(status.st_mode),
        shared=kind == "file" and status.st_nlink > 1,
        modified=status.st_mtime,
        stamp=hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)),
        recent=time.time() - status.st_ctime < COARSEST_TIMESTAMP_SEC,
    )
