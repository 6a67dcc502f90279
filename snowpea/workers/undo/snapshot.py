"""The project before a turn's commands, and what they have changed in it since."""

import time
from collections.abc import Mapping

from msgspec import Struct

from snowpea.config.paths import is_within
from snowpea.rpc.backend import Entry
from snowpea.workers.tools.workspace import Workspace
from snowpea.workers.undo.changes import ABSENT, State
from snowpea.workers.undo.files import (
    folders_above,
    is_under_any,
    naming,
    saved,
    saved_together,
    stamp_of,
    state_of,
    surely_unchanged,
)
from snowpea.workers.undo.store import Store
from snowpea.workers.undo.survey import FirstSurvey, SecondSurvey, TooMuch

MAX_CHANGED_PATHS = 1_000
MAX_SAVED_BYTES = 128 << 20
FILES_AT_ONCE = 500
SMALL_FILE_BYTES = 64 << 10
CLOCK_TICK_SEC = 0.02  # by which the times of files lag

Changed = dict[str, tuple[State, State]]


class Comparison(Struct, frozen=True):
    root: str
    changed: Changed
    ignored: set[str]
    lost: set[str]  # changed, but not captured
    ignored_changes: set[str]
    notes: list[str]

    def covers(self, path: str) -> bool:
        unseen = is_under_any(path, self.ignored) or is_under_any(path, self.lost)
        return is_within(path, self.root) and not unseen


class Snapshot:
    """Both steps may raise TooMuch."""

    def __init__(self, workspace: Workspace, root: str, store: Store, scratch: str) -> None:
        self._workspace = workspace
        self._root = root
        self._store = store
        self._first = FirstSurvey(workspace, root, scratch)
        self._states: dict[str, State] = {}  # of the first survey's paths that could be saved
        self._digests = store.known_digests()
        self._began = time.time() - CLOCK_TICK_SEC

    async def take(self) -> None:
        known = dict(self._digests)
        await self._first.take()
        try:
            self._states = await self._save(self._first.entries)
        finally:  # what was saved before a deadline passed shortens the next attempt
            stamps = {entry.stamp for entry in self._first.entries.values() if entry}
            current = {stamp: self._digests[stamp] for stamp in stamps & self._digests.keys()}
            if current != known:
                self._store.remember(current)

    async def compare(self, hints: Mapping[str, Entry | None], *, moves: bool) -> Comparison:
        """`hints` has what was at paths before a command named them; `moves`, that one ran mv."""
        first, second = self._first, SecondSurvey(self._workspace, self._root, self._first)
        await second.take()
        changed, lost = await self._differences(second, hints)
        changed |= await self._mode_changes(second, hints)
        ignored_changes = await self._ignored_changes(second)
        arrivals = self._arrivals(second, changed) if moves or ignored_changes else set()
        repositories = {*second.new_repositories, *(first.checkouts.keys() - second.checkouts)}
        left = {*arrivals, *second.new_repositories}
        occupied = folders_above((*left, *second.ignored))
        changed = {
            path: (before, after)
            for path, (before, after) in changed.items()
            if path not in left and not (before == ABSENT and path in occupied)
        }
        notes = [
            *naming(self._workspace, "too large, unreadable or not exactly known", lost),
            *naming(self._workspace, "perhaps moved from an uncaptured place", arrivals),
            *naming(self._workspace, "a new or removed repository", repositories),
        ]
        ignored, lost = {*first.ignored, *second.ignored}, lost | arrivals | repositories
        return Comparison(self._root, changed, ignored, lost, ignored_changes, notes)

    async def _differences(
        self, second: SecondSurvey, hints: Mapping[str, Entry | None]
    ) -> tuple[Changed, set[str]]:
        """What has changed, and the paths that have but whose content is not to be had."""
        earlier = self._first.entries
        suspects = {
            path: entry
            for path, entry in second.entries.items()
            if path not in earlier or not surely_unchanged(earlier[path], entry)
        }
        touched = {
            path
            for path, entry in suspects.items()
            if path not in earlier or stamp_of(earlier[path]) != stamp_of(entry)
        }
        if len(touched) > MAX_CHANGED_PATHS:
            raise TooMuch(f"they reach more than {MAX_CHANGED_PATHS:,} files")
        before, after = await self._earlier_states(second, hints), await self._save(suspects)
        known = before.keys() & after.keys()
        changed = {
            path: (before[path], after[path]) for path in known if before[path] != after[path]
        }
        return changed, touched - known

    async def _mode_changes(
        self, second: SecondSurvey, hints: Mapping[str, Entry | None]
    ) -> Changed:
        """Git does not follow the modes of folders, nor those of files beyond one bit."""
        backend, changed = self._workspace.backend, {}
        for path, hint in hints.items():
            if hint and second.vouched_for(path):
                now = await backend.stat(path)
                differs = now and now.mode != hint.mode
                if differs and (after := (await saved(backend, self._store, path, now)).state):
                    changed[path] = (state_of(hint, after.digest), after)
        return changed

    def _arrivals(self, second: SecondSurvey, changed: Changed) -> set[str]:
        """Old files from an unknown place. Removing one might destroy its only copy."""
        accounted_for = {before.digest for before, _ in changed.values()}
        return {
            path
            for path, (_, after) in changed.items()
            if after.kind == "file"
            and after.digest not in accounted_for
            and (entry := second.entries[path])
            and entry.modified < self._began
        }

    async def _save(self, entries: Mapping[str, Entry | None]) -> dict[str, State]:
        """The smallest come first, so that the limit leaves out as few as it can."""
        chosen, room = {}, MAX_SAVED_BYTES
        for path, entry in sorted(entries.items(), key=lambda item: item[1].size if item[1] else 0):
            room -= entry.size if entry else 0
            if room < 0:
                break
            chosen[path] = entry
        states: dict[str, State] = {}
        waiting = list(chosen.items())
        for start in range(0, len(waiting), FILES_AT_ONCE):
            states |= await self._save_batch(waiting[start : start + FILES_AT_ONCE])
        return states

    async def _save_batch(self, entries: list[tuple[str, Entry | None]]) -> dict[str, State]:
        """Small files share a round trip."""
        backend, states = self._workspace.backend, {}
        small = [
            path
            for path, entry in entries
            if entry and entry.kind == "file" and entry.size < SMALL_FILE_BYTES
            if entry.stamp not in self._digests
        ]
        digests = await saved_together(backend, self._store, small) if small else {}
        for path, entry in entries:
            if entry and (digest := digests.get(path) or self._digests.get(entry.stamp)):
                state: State | None = state_of(entry, digest)
            else:
                state = (await saved(backend, self._store, path, entry)).state
            if state:
                states[path] = state
                if entry and state.digest and not entry.recent:
                    self._digests[entry.stamp] = state.digest
        return states

    async def _earlier_states(
        self, second: SecondSurvey, hints: Mapping[str, Entry | None]
    ) -> dict[str, State]:
        """A path that the first survey did not see was absent, unless git vouched for it."""
        unseen = {
            path: now for path, now in second.entries.items() if path not in self._first.entries
        }
        states = self._states | dict.fromkeys(unseen, ABSENT)
        for path in unseen.keys() & second.tracked_folders.keys():
            folders = (each for each in (hints.get(path), unseen[path]) if each)
            known = (state_of(each, "") for each in folders if each.kind == "folder")
            states[path] = next(known, second.tracked_folders[path].new_folder)
        for checkout in second.checkouts.values():
            clean = {
                path: hints.get(path) or unseen[path] for path in unseen.keys() & checkout.differing
            }
            for path in clean:
                del states[path]
            states |= await checkout.clean_states(clean, self._store, MAX_SAVED_BYTES)
        return states

    async def _ignored_changes(self, second: SecondSurvey) -> set[str]:
        """What was there and is lost. New ones and the insides of folders are mostly caches."""
        changed = set()
        for path, earlier in self._first.ignored.items():
            now = second.ignored.get(path) or await self._workspace.backend.stat(path)
            if now is None or (earlier.kind == "file" and now.stamp != earlier.stamp):
                changed.add(path)
        return changed
