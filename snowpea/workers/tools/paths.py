"""Finding the path that a model means, and showing a path so that it can be named again."""

import os
import posixpath
import re
import unicodedata

from snowpea.rpc.backend import Backend, Kind
from snowpea.workers.permissions.access import Access
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.workspace import Workspace

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SPACE = re.compile(r"\s")


def printable(name: str) -> str:
    r"""Spell control characters and bytes that are not UTF-8 as \xNN."""
    text = os.fsencode(name).decode(errors="backslashreplace")
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def shown(workspace: Workspace, path: str) -> str:
    """Relative inside the working directory, and absolute elsewhere."""
    if path == workspace.workdir:
        return "."
    return printable(path.removeprefix(posixpath.join(workspace.workdir, "")))


async def locate(workspace: Workspace, path: str) -> str:
    """Resolve a path. A name that does not exist stands for the only one that looks the same."""
    return (await find(workspace, path))[0]


async def find(workspace: Workspace, path: str) -> tuple[str, Kind | None]:
    """Locate a path, and tell what is there."""
    backend = workspace.backend
    resolved, kind = await backend.find(path, workspace.workdir)
    if kind:
        return resolved, kind
    located = "/"
    for name in resolved.split("/")[1:]:
        located = posixpath.join(located, name)
        if not await backend.stat(located):
            located = await _lookalike(backend, located)
    return (located, None) if located == resolved else await backend.find(located, "/")


async def existing(workspace: Workspace, path: str) -> tuple[str, Kind]:
    return require_existing(workspace, *await find(workspace, path))


def require_existing(workspace: Workspace, located: str, kind: Kind | None) -> tuple[str, Kind]:
    if kind:
        return located, kind
    raise ToolError(f"{shown(workspace, located)} does not exist")


async def existing_folder(workspace: Workspace, path: str) -> str:
    located, kind = await existing(workspace, path)
    if kind != "folder":
        raise ToolError(f"{shown(workspace, located)} is not a folder")
    return located


async def reading(workspace: Workspace, path: str) -> Access:
    return Access(reads=(await locate(workspace, path),), named=(await named(workspace, path),))


async def writing(workspace: Workspace, path: str) -> Access:
    return Access(writes=(await locate(workspace, path),), named=(await named(workspace, path),))


async def named(workspace: Workspace, path: str) -> str:
    """A path made absolute, with no link followed."""
    if path.partition("/")[0] == "~":
        path = await workspace.backend.resolve("~", workspace.workdir) + path[1:]
    return posixpath.normpath(posixpath.join(workspace.workdir, path))


async def _lookalike(backend: Backend, missing: str) -> str:
    folder, name = posixpath.split(missing)
    try:
        entries = await backend.entries(folder)
    except OSError:
        return missing
    look = _look(name)
    twins = [entry.name for entry in entries if _look(entry.name) == look]
    return await backend.resolve(f"./{twins[0]}", folder) if len(twins) == 1 else missing


def _look(name: str) -> str:
    return _SPACE.sub(" ", unicodedata.normalize("NFC", printable(name)))
