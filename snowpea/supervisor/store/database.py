"""One writer that commits in groups, and one reader. Both work off the event loop."""

import contextlib
import os
import zlib
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import apsw
import trio

from snowpea.rpc.errors import RpcError
from snowpea.supervisor.store.schema import (
    DAMAGE,
    IS_DAMAGED,
    IS_OPEN,
    RESERVE,
    Opened,
    create,
    remove,
)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

BACKLOG_BYTES = 8 * 2**20
RESERVE_BYTES = 4 * 2**20
GATHER_SEC = 0.002  # between commits of streamed text alone
RETRY_SEC = 0.2
ROOM_CHECK_SEC = 1
PAGES_RELEASED_AT_ONCE = 200

_NO_ROOM = (apsw.FullError, apsw.IOError, apsw.CantOpenError)
_Write = tuple[Callable[..., object], tuple[object, ...]]


class Database:
    def __init__(self, path: str, opened: Opened, on_full: Callable[[], None]) -> None:
        self.is_full = False
        self._path = path
        self._writer = opened.writer
        self._reader = opened.reader
        self._on_full = on_full
        self._writing = trio.CapacityLimiter(1)
        self._reading = trio.CapacityLimiter(1)
        self._writes: list[_Write] = []
        self._afterwards: list[Callable[[], None]] = []
        self._backlog = 0
        self._has_work = trio.Event()
        self._is_urgent = trio.Event()
        self._ran_out = trio.Event()
        self._busy = False
        self._must_sync = False
        self._is_stuck = False  # a commit has failed, and waits to be tried again

    def write(
        self, statement: Callable[[apsw.Connection, *Arguments], object], *arguments: *Arguments
    ) -> None:
        """Queue a write. Those queued before the next checkpoint commit together or not at all."""
        self._writes.append((statement, arguments))
        self._has_work.set()

    def after_commit(
        self, action: Callable[[], None], size: int = 0, *, is_urgent: bool = True
    ) -> None:
        """Run `action` once all writes so far, `size` more bytes of them, are committed."""
        if is_urgent:
            self._is_urgent.set()
        self._afterwards.append(action)
        self._backlog += size
        self._has_work.set()

    async def flush(self, *, sync: bool = False) -> None:
        """With `sync`, the writes since the last checkpoint outlast a power cut too."""
        self._must_sync |= sync
        if self._busy or self._has_work.is_set():
            committed = trio.Event()
            self.after_commit(committed.set)
            await committed.wait()

    async def pace(self) -> None:
        """Holds back those who write faster than the disk takes it."""
        if self._backlog > BACKLOG_BYTES:
            await self.flush()

    async def read(
        self, query: Callable[[apsw.Connection, *Arguments], T], *arguments: *Arguments
    ) -> T:
        try:
            return await trio.to_thread.run_sync(
                query, self._reader, *arguments, limiter=self._reading
            )
        except (*DAMAGE, zlib.error):
            create(self._path + IS_DAMAGED)
            raise RpcError(
                "internal", f"{self._path} is damaged; `snowpea daemon restart` will set it aside"
            ) from None

    async def has_room(self) -> bool:
        if self.is_full and not self._is_stuck:
            await self._make_reserve()
        return not self.is_full

    async def release_space(self) -> None:
        """Give free pages back to the disk, in steps that hold up no commit for long."""
        with contextlib.suppress(apsw.BusyError, *_NO_ROOM):  # the next deletion tries again
            while await trio.to_thread.run_sync(self._shrink, limiter=self._writing):
                pass

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_reserve)
            while True:
                await self._has_work.wait()
                was_urgent = self._is_urgent.is_set()
                await self._commit_waiting()
                if not was_urgent:  # else a commit for each delta would take the workers' core
                    with trio.move_on_after(GATHER_SEC):
                        await self._is_urgent.wait()

    def close(self) -> None:
        self._reader.close()
        remove(self._path + RESERVE)
        self._writer.close()
        remove(self._path + IS_OPEN)

    async def _commit_waiting(self) -> None:
        writes, actions = self._writes, self._afterwards
        self._writes, self._afterwards, self._backlog = [], [], 0
        self._has_work, self._is_urgent, self._busy = trio.Event(), trio.Event(), True
        sync, self._must_sync = self._must_sync, False
        while writes and not await self._try_commit(writes, sync):
            self._is_stuck = True
            await trio.sleep(RETRY_SEC)
        self._busy = self._is_stuck = False
        for action in actions:
            action()

    async def _try_commit(self, writes: list[_Write], sync: bool) -> bool:
        try:
            await trio.to_thread.run_sync(self._commit, writes, sync, limiter=self._writing)
        except apsw.BusyError:
            return False
        except _NO_ROOM:
            remove(self._path + RESERVE)  # room to end the turns that are running
            self.is_full = True
            self._ran_out.set()
            self._on_full()
            return False
        except DAMAGE:
            create(self._path + IS_DAMAGED)
            raise
        return True

    def _commit(self, writes: list[_Write], sync: bool) -> None:
        if sync:
            self._writer.pragma("synchronous", "FULL")
        try:
            self._writer.execute("BEGIN IMMEDIATE")
            for statement, arguments in writes:
                statement(self._writer, *arguments)
            self._writer.execute("COMMIT")
        finally:
            if self._writer.in_transaction:
                self._writer.execute("ROLLBACK")
            if sync:
                self._writer.pragma("synchronous", "NORMAL")

    def _shrink(self) -> bool:
        """Whether free pages remain."""
        self._writer.execute(f"PRAGMA incremental_vacuum({PAGES_RELEASED_AT_ONCE})").fetchall()
        remaining = bool(self._writer.pragma("freelist_count"))
        if self.is_full or not remaining:  # only a checkpoint shortens the files
            self._writer.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        return remaining

    async def _keep_reserve(self) -> None:
        await self._make_reserve()
        while True:
            while not await self.has_room():
                await trio.sleep(ROOM_CHECK_SEC)
            self._ran_out = trio.Event()
            await self._ran_out.wait()

    async def _make_reserve(self) -> None:
        self.is_full = not await trio.to_thread.run_sync(
            _reserve_room, self._path + RESERVE, limiter=self._writing
        )


def _reserve_room(path: str) -> bool:
    """Twice the reserve must fit, or the very next write would need it."""
    try:
        with open(path, "wb") as file:
            disk = os.fstatvfs(file.fileno())
            free = disk.f_bavail if os.geteuid() else disk.f_bfree
            if disk.f_blocks and free * disk.f_frsize < 2 * RESERVE_BYTES:
                return False
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
            else:
                file.write(bytes(RESERVE_BYTES))
    except OSError:
        remove(path)
        return False
    return True
