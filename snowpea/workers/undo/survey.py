"""One look at a project: every path in it, but for those that git vouches for."""

import os
import posixpath
from abc import ABC, abstractmethod
from contextlib import suppress

from snowpea.config.paths import is_within
from snowpea.rpc.backend import Entry
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.workspace import Workspace
from snowpea.workers.undo.checkout import Checkout, Loose
from snowpea.workers.undo.files import folders_above, is_under_any, off_limits
from snowpea.workers.undo.git import PrivateGit, git_folder
from snowpea.workers.undo.ignoring import IgnoreRules

MAX_PATHS = 20_000
FOLDERS_AT_ONCE = 200
SMALL_INDEX_BYTES = 8 << 10  # about 100 files, which take less time to read than git to start


class TooMuch(Exception):
    """The message says which limit was passed."""


class Survey(ABC):
    def __init__(self, workspace: Workspace, root: str) -> None:
        self.entries: dict[str, Entry | None] = {}
        self.ignored: dict[str, Entry] = {}  # each .git too
        self.hidden: set[str] = set()
        self._workspace = workspace
        self._backend = workspace.backend
        self._root = root
        self._listed_ahead: dict[str, list[Entry]] = {}

    async def take(self) -> None:
        await self._explore(self._root, IgnoreRules(self._backend, self._root))

    async def look(self, path: str) -> Entry | None:
        """What is at a path, taking note of the folders above it. Nothing lies behind a link."""
        if path not in self.entries:
            reachable = path == self._root or _is_folder(await self.look(posixpath.dirname(path)))
            self.entries[path] = await self._backend.stat(path) if reachable else None
        return self.entries[path]

    @abstractmethod
    async def _enter(self, folder: str, rules: IgnoreRules) -> None:
        """Take in what a folder holds, by listing it or by asking git."""

    def _hides(self, path: str) -> bool:
        if off_limits(self._workspace, path):
            self.hidden.add(path)
        return path in self.hidden

    async def _excludes(self, path: str, entry: Entry, rules: IgnoreRules) -> bool:
        return entry.name == ".git" or await rules.exclude(path, is_folder=_is_folder(entry))

    async def _explore(self, path: str, rules: IgnoreRules) -> None:
        if len(self.entries) + len(self.ignored) > MAX_PATHS:
            raise TooMuch(f"the project has more than {MAX_PATHS:,} files that git does not hold")
        if _is_folder(await self.look(path)):
            await self._enter(path, rules)

    async def _listing(self, folder: str) -> list[Entry]:
        if folder in self._listed_ahead:
            return self._listed_ahead.pop(folder)
        try:
            return await self._backend.entries(folder)
        except OSError:  # closed to us, or gone this instant
            if entry := self.entries.pop(folder):
                self.ignored[folder] = entry
            return []

    async def _walk(self, folder: str, listing: list[Entry], rules: IgnoreRules) -> None:
        inside = {posixpath.join(folder, entry.name): entry for entry in listing}
        if posixpath.join(folder, ".gitignore") not in inside:
            rules.without_rules.add(folder)
        if self._workspace.site:
            await self._list_ahead(inside, rules)
        for path, entry in inside.items():
            await self._take_untracked(path, entry, rules)

    async def _list_ahead(self, inside: dict[str, Entry], rules: IgnoreRules) -> None:
        """Sibling folders share a round trip."""
        folders = [
            path
            for path, entry in inside.items()
            if _is_folder(entry)
            and not (self._hides(path) or await self._excludes(path, entry, rules))
        ]
        for start in range(0, len(folders), FOLDERS_AT_ONCE):
            batch = folders[start : start + FOLDERS_AT_ONCE]
            with suppress(OSError):
                listings = await self._backend.entries_of_each(batch)
                self._listed_ahead.update(zip(batch, listings, strict=True))

    async def _take_loose(self, top: str, loose: Loose) -> None:
        rules = IgnoreRules(self._backend, top)
        for path in loose.tracked:
            if not self._hides(path):
                await self._explore(path, rules)
        for path in loose.untracked:
            if entry := await self._backend.stat(path):
                await self._take_untracked(path, entry, rules)

    async def _take_untracked(self, path: str, entry: Entry, rules: IgnoreRules) -> None:
        if self._hides(path):
            return
        if await self._excludes(path, entry, rules):
            self.ignored[path] = entry
        else:
            await self.look(posixpath.dirname(path))
            self.entries[path] = entry
            await self._explore(path, rules)


class FirstSurvey(Survey):
    def __init__(self, workspace: Workspace, root: str, scratch: str) -> None:
        super().__init__(workspace, root)
        self.checkouts: dict[str, Checkout] = {}
        self._scratch = scratch

    async def _enter(self, folder: str, rules: IgnoreRules) -> None:
        listing = await self._listing(folder)
        if not _is_repository(listing):
            return await self._walk(folder, listing, rules)
        rules = IgnoreRules(self._backend, folder)
        self.ignored |= {f"{folder}/.git": entry for entry in listing if entry.name == ".git"}
        real = await git_folder(self._backend, folder)
        index = await self._backend.stat(f"{real}/index")
        if index and index.size > SMALL_INDEX_BYTES and await self._ask_git(folder, real, index):
            return None
        await self._walk(folder, listing, rules)
        if (
            index
            and index.size <= SMALL_INDEX_BYTES
            and await self._may_track_ignored(folder, real)
        ):
            await self._ask_git(folder, real, index)

    async def _ask_git(self, top: str, real: str, index: Entry) -> bool:
        """False if git is missing or fails."""
        git = PrivateGit(self._backend, top, f"{self._scratch}/{os.urandom(4).hex()}")
        # Git made its index as it would make any file.
        checkout, loose = Checkout(self._backend, git, index.mode & 0o666), None
        try:
            await git.set_up(real)
            loose = await checkout.first_look()
        except* (OSError, ToolError):
            pass
        if loose:
            self.checkouts[top] = checkout
            await self._take_loose(top, loose)
        return loose is not None

    async def _may_track_ignored(self, top: str, real: str) -> bool:
        """Whether the index spells the name of something that was passed over."""
        index = await self._backend.read(f"{real}/index")
        return any(
            os.fsencode(path[len(top) + 1 :] + ("/" if _is_folder(entry) else "\0")) in index
            for path, entry in self.ignored.items()
            if is_within(path, top)
        )


class SecondSurvey(Survey):
    """Sees what the first one saw, and leaves out what it left out, whatever the rules say now."""

    def __init__(self, workspace: Workspace, root: str, first: FirstSurvey) -> None:
        super().__init__(workspace, root)
        self.checkouts: dict[str, Checkout] = {}  # those that are still there
        self.tracked_folders: dict[str, Checkout] = {}  # those above what git reported
        self.new_repositories: list[str] = []
        self.hidden |= first.hidden
        self._first = first

    async def take(self) -> None:
        await super().take()
        for path in self._first.entries:
            await self.look(path)

    def vouched_for(self, path: str) -> bool:
        """Whether git found nothing to say of an existing path, at either look."""
        passed_over = (self._first.ignored, self.ignored, self.hidden, self.new_repositories)
        return (
            path not in self.entries
            and is_under_any(path, self.checkouts)
            and not any(is_under_any(path, paths) for paths in passed_over)
        )

    async def _enter(self, folder: str, rules: IgnoreRules) -> None:
        if checkout := self._first.checkouts.get(folder):
            self.checkouts[folder] = checkout
            loose = await checkout.second_look()
            above = folders_above((*loose.tracked, *loose.untracked))
            self.tracked_folders |= dict.fromkeys(above, checkout)
            return await self._take_loose(folder, loose)
        listing = await self._listing(folder)
        if _is_repository(listing):
            if not _is_folder(self._first.entries.get(folder)):
                self.new_repositories.append(folder)
                return None
            rules = IgnoreRules(self._backend, folder)
        await self._walk(folder, listing, rules)

    async def _excludes(self, path: str, entry: Entry, rules: IgnoreRules) -> bool:
        if self._first.entries.get(path):
            return False
        was_ignored = is_under_any(path, self._first.ignored)
        return was_ignored or await super()._excludes(path, entry, rules)


def _is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "folder"


def _is_repository(listing: list[Entry]) -> bool:
    return any(entry.name == ".git" for entry in listing)
