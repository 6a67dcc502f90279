"""Looking at files for undo: which of them it may see, and their states."""

import errno
import os
import posixpath
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import trio
from msgspec import Struct

from snowpea.config.paths import is_within
from snowpea.rpc.backend import MAX_READ_BYTES, Backend, Entry
from snowpea.workers.tools.paths import printable, shown
from snowpea.workers.tools.workspace import Workspace
from snowpea.workers.undo.changes import ABSENT, State
from snowpea.workers.undo.store import Store

MAX_NAMES_IN_A_NOTE = 5
MAX_REASON_CHARS = 200


class Sighting(Struct, frozen=True):
    entry: Entry | None
    state: State | None  # None if it could not be saved


def off_limits(workspace: Workspace, path: str) -> bool:
    home = workspace.home.path
    # A worktree may be kept inside the home.
    return workspace.hidden(path) or (
        is_within(path, home) and not is_within(posixpath.dirname(workspace.workdir), home)
    )


async def behind_a_link(backend: Backend, path: str) -> bool:
    folder = posixpath.dirname(path)
    return await backend.resolve(folder, "/") != folder


async def content_of(backend: Backend, path: str, entry: Entry | None) -> bytes:
    """A file's bytes or a link's target. Raises OSError for what undo cannot keep."""
    if entry is None or entry.kind == "folder":
        return b""
    if entry.kind == "link":
        return os.fsencode(await backend.read_link(path))
    if entry.size >= MAX_READ_BYTES or len(data := await backend.read(path)) >= MAX_READ_BYTES:
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
    return data


def state_of(entry: Entry | None, digest: str) -> State:
    if entry is None:
        return ABSENT
    if entry.kind == "folder":
        return State("folder", entry.mode)
    if entry.kind == "link":
        return State("link", digest=digest)
    return State("file", entry.mode, digest)


async def saved(backend: Backend, store: Store, path: str, entry: Entry | None) -> Sighting:
    if entry is None or entry.kind == "folder":
        return Sighting(entry, state_of(entry, ""))
    try:
        return Sighting(entry, state_of(entry, store.save(await content_of(backend, path, entry))))
    except OSError:
        return Sighting(entry, None)


async def saved_together(backend: Backend, store: Store, paths: list[str]) -> dict[str, str]:
    """The digests of small files, or of none if one of them cannot be saved."""
    with suppress(OSError):
        return dict(zip(paths, map(store.save, await backend.read_each(paths)), strict=True))
    return {}


def stamp_of(entry: Entry | None) -> int | None:
    return entry.stamp if entry else None


def surely_unchanged(earlier: Entry | None, now: Entry | None) -> bool:
    return stamp_of(earlier) == stamp_of(now) and not (earlier and earlier.recent)


def ancestors(path: str) -> Iterator[str]:
    """The folders above an absolute path, nearest first."""
    while path != "/":
        yield (path := posixpath.dirname(path))


def folders_above(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in found:
            found.add(path)
    return found


def is_under_any(path: str, places: Collection[str]) -> bool:
    return path in places or any(folder in places for folder in ancestors(path))


def naming(workspace: Workspace, why: str, paths: Collection[str]) -> list[str]:
    """One sentence that lists some of the paths, or no sentence if there are none."""
    names = ", ".join(shown(workspace, path) for path in sorted(paths)[:MAX_NAMES_IN_A_NOTE])
    more = len(paths) - MAX_NAMES_IN_A_NOTE
    rest = f" and {more} more" if more > 0 else ""
    return [f"Not captured ({why}): {names}{rest}."] if paths else []


def describe(error: BaseException) -> str:
    """A short reason. It leaves out the path that an OSError names, which may be hidden."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, trio.TooSlowError):
        return "looking at the files took too long"
    reason = getattr(error, "strerror", None) or str(error) or repr(error)
    return printable(reason[:MAX_REASON_CHARS])
