"""The turn's side of undo. It loads and does nothing until a call may change a file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import trio

from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link, LinkClosed
from snowpea.rpc.pipe import Watch
from snowpea.workers.permissions.access import Access
from snowpea.workers.tools.workspace import Workspace
from snowpea.workers.undo.changes import Changes, combined
from snowpea.workers.undo.commands import only_reads
from snowpea.workers.undo.patience import allowed

if TYPE_CHECKING:
    from snowpea.workers.undo.recording import Recording

BEFORE_SEC = 10
AFTER_SEC = 1
FINISH_SEC = 2.8


class Recorder:
    """Records one turn. No method raises, except that `before` can be cancelled.

    What `before` and `after` return is only for a worker that dies: store each, and if the turn
    never gets to `finish`, `combined` makes its Changes of them. Otherwise they are superseded.
    """

    def __init__(self, workspace: Workspace, root: str, to_ancestor: Link | None = None) -> None:
        """A subagent that has `to_ancestor` leaves the recording to that session's turn."""
        self._to_ancestor = to_ancestor
        self._lock = trio.Lock()  # subagents come at any time
        self._workspace = workspace
        self._root = root
        self._recording: Recording | None = None
        self._failures: list[str] = []

    async def before(self, access: Access, *, by_child: bool = False) -> Changes | None:
        may_write = access.command is not None and not only_reads(access.command)
        runs_program = may_write or access.runs_code is not None
        if runs_program or access.writes:
            with self._guarded(BEFORE_SEC, shield=False):
                if self._to_ancestor:
                    await self._to_ancestor.request(Watch(_packed(access)))
                    return None
                async with self._lock:
                    recording = self._recording or await self._start()
                    return await recording.before(
                        access, runs_program=runs_program, by_child=by_child
                    )
        return None

    async def after(self, access: Access, *, by_child: bool = False) -> Changes | None:
        if self._to_ancestor and access.writes:
            # If this is never heard, the ancestor looks at the paths when its turn ends.
            with trio.move_on_after(AFTER_SEC, shield=True), suppress(RpcError, LinkClosed):
                await self._to_ancestor.request(Watch(_packed(access), has_run=True))
        elif self._recording and access.writes:
            # A subagent may have to wait for the snapshot that another's command needs.
            with self._guarded(BEFORE_SEC if by_child else AFTER_SEC, shield=True):
                async with self._lock:
                    return await self._recording.after(access)
        return None

    async def finish(self) -> Changes | None:
        """None if the turn changed nothing, and there is nothing to say."""
        parts = []
        if self._recording:
            with self._guarded(FINISH_SEC, shield=True):
                parts.append(await self._recording.finish())
            parts = parts or [self._recording.of_file_tools()]
        changes = combined([*parts, Changes([], self._failures)])
        notes = list(map(self._workspace.masker.mask, changes.uncaptured))
        return Changes(changes.files, notes) if changes.files or notes else None

    async def _start(self) -> "Recording":
        from snowpea.workers.undo.recording import Recording

        recording = Recording(self._workspace, self._root)
        await recording.start()
        self._recording = recording
        return recording

    @contextmanager
    def _guarded(self, seconds: float, *, shield: bool) -> Iterator[None]:
        if trio.current_effective_deadline() > -math.inf:  # an interrupted turn must end soon
            seconds = allowed(self._workspace, seconds)
        try:
            with trio.fail_after(seconds, shield=shield):
                yield
        except Exception as error:
            from snowpea.workers.undo.files import describe

            self._failures.append(f"Some changes were not captured: {describe(error)}.")


def _packed(access: Access) -> bytes:
    import pickle

    return pickle.dumps(access)
