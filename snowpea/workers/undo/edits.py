"""The paths that file tools write, each saved before and after every call."""

from collections.abc import Iterable

from snowpea.workers.permissions.access import Access
from snowpea.workers.tools.workspace import Workspace
from snowpea.workers.undo.changes import FileChange, State, escape
from snowpea.workers.undo.files import (
    Sighting,
    ancestors,
    behind_a_link,
    off_limits,
    saved,
    stamp_of,
    surely_unchanged,
)
from snowpea.workers.undo.store import Store


class Edits:
    """Subagents write side by side, so several calls may be running, even on one path."""

    def __init__(self, workspace: Workspace, store: Store) -> None:
        self.changes: dict[str, FileChange] = {}  # also those that have come to nothing
        self.lost: set[str] = set()
        self._workspace = workspace
        self._store = store
        self._running: list[tuple[Access, list[str]]] = []  # each call, with its paths
        self._latest: dict[str, Sighting] = {}

    def first_states(self) -> dict[str, State]:
        """What was at each path that a call has changed, or may be changing now."""
        states = {path: state for path in self._open_paths if (state := self._latest[path].state)}
        return states | {path: change.before for path, change in self.changes.items()}

    async def begin(self, access: Access) -> None:
        found = await self._sightings(access.writes)
        self._latest |= {path: found[path] for path in found.keys() - self._open_paths}
        self._running.append((access, list(found)))

    async def end(self, access: Access) -> list[FileChange]:
        """What the call changed."""
        for call in self._running:
            if call[0] == access:
                made = await self._look_again(call[1])
                self._running.remove(call)
                return made
        return []

    async def finish(self) -> None:
        """Take in the work of calls that were cut short."""
        await self._look_again(self._open_paths)

    async def sight(self, path: str, earlier: Sighting | None = None) -> Sighting:
        backend = self._workspace.backend
        try:
            entry = None if await behind_a_link(backend, path) else await backend.stat(path)
        except OSError:
            return Sighting(None, None)
        if earlier and surely_unchanged(earlier.entry, entry):
            return earlier
        return await saved(backend, self._store, path, entry)

    @property
    def _open_paths(self) -> set[str]:
        return {path for _, paths in self._running for path in paths}

    async def _look_again(self, paths: Iterable[str]) -> list[FileChange]:
        made = []
        for path in paths:
            before = self._latest[path]
            after = self._latest[path] = await self.sight(path, before)
            if before.state is None or after.state is None:
                if stamp_of(before.entry) != stamp_of(after.entry):
                    self.lost.add(path)
            elif before.state != after.state:
                made.append(change := FileChange(escape(path), before.state, after.state, False))
                earlier = self.changes.get(path)
                self.changes[path] = earlier.then(change) if earlier else change
        return made

    async def _sightings(self, paths: Iterable[str]) -> dict[str, Sighting]:
        """Of these, and of the folders that writing them would make."""
        found = {}
        for path in paths:
            if off_limits(self._workspace, path):
                continue
            found[path] = await self.sight(path)
            for folder in ancestors(path):
                if await self._workspace.backend.stat(folder):
                    break
                found[folder] = await self.sight(folder)
        return found
