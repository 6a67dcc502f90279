"""What a turn's commands change: the snapshot within its limits, and what lies beyond it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import trio

from snowpea.config.paths import is_within
from snowpea.rpc.backend import Entry
from snowpea.workers.permissions.access import Access
from snowpea.workers.permissions.paths import followed
from snowpea.workers.tools.workspace import Workspace
from snowpea.workers.undo.commands import moves_files, named_paths
from snowpea.workers.undo.files import describe, is_under_any, naming, off_limits, stamp_of
from snowpea.workers.undo.patience import allowed
from snowpea.workers.undo.snapshot import Comparison, Snapshot
from snowpea.workers.undo.store import Store

SNAPSHOT_SEC = 5
COMPARISON_SEC = 2.2
MAX_WATCHED_PATHS = 2_000


class ShellWatch:
    def __init__(self, workspace: Workspace, root: str, store: Store) -> None:
        self.notes: list[str] = []
        self._workspace = workspace
        self._root = root
        self._store = store
        self._snapshot: Snapshot | None = None
        self._named: dict[str, Entry | None] = {}  # before the first command that named each
        self._moves = False
        self._earlier_jobs = set(workspace.jobs)

    async def start(self) -> None:
        scratch = await self._workspace.backend.scratch(self._store.scratch)
        snapshot = Snapshot(self._workspace, self._root, self._store, scratch)
        with self._giving_up(SNAPSHOT_SEC):
            await snapshot.take()
            self._snapshot = snapshot

    async def watch_named(self, access: Access) -> None:
        if access.command is None:
            return
        self._moves |= moves_files(access.command)
        if len(self._named) > MAX_WATCHED_PATHS:
            return
        backend = self._workspace.backend
        user_home = "/"
        with suppress(OSError):
            user_home = await backend.resolve("~", "/")
        for word in named_paths(access.command, access.cwd or self._root, user_home):
            path = await followed(backend, word)
            if path not in self._named and not off_limits(self._workspace, path):
                with suppress(OSError):
                    self._named[path] = await backend.stat(path)

    async def finish(self) -> Comparison | None:
        comparison = None
        if self._snapshot:
            with self._giving_up(COMPARISON_SEC):
                comparison = await self._snapshot.compare(self._named, moves=self._moves)
        await self._workspace.backend.scratch(self._store.scratch)
        if comparison:
            self.notes += comparison.notes + await self._beyond(comparison)
        if jobs := [job for job in self._workspace.jobs if job not in self._earlier_jobs]:
            self.notes.append(
                f"What background commands change from now on is not captured: {', '.join(jobs)}."
            )
        return comparison

    async def _beyond(self, comparison: Comparison) -> list[str]:
        missed = set(comparison.ignored_changes)
        for path, earlier in self._named.items():
            if not is_within(path, self._root) or is_under_any(path, comparison.ignored):
                with suppress(OSError):
                    if _altered(earlier, await self._workspace.backend.stat(path)):
                        missed.add(path)
        missed -= comparison.changed.keys()
        inside = {path for path in missed if is_within(path, self._root)}
        return [
            *naming(self._workspace, "ignored", inside),
            *naming(self._workspace, "outside the project", missed - inside),
        ]

    @contextmanager
    def _giving_up(self, seconds: float) -> Iterator[None]:
        try:
            with trio.fail_after(allowed(self._workspace, seconds)):
                yield
        except Exception as error:
            self.notes.append(f"Shell changes were not captured: {describe(error)}.")


def _altered(earlier: Entry | None, now: Entry | None) -> bool:
    """Folders and devices change by themselves, so only their coming and going counts."""
    if earlier and now and earlier.kind == now.kind != "file":
        return False
    return stamp_of(earlier) != stamp_of(now)
