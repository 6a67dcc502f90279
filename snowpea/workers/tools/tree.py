"""The files that a search covers: all below a root that no .gitignore excludes."""

import os
import posixpath
import re
from collections.abc import AsyncGenerator

from msgspec import Struct

from snowpea.config.paths import is_within
from snowpea.rpc.backend import Backend
from snowpea.workers.tools import globs
from snowpea.workers.tools.globs import Glob
from snowpea.workers.tools.workspace import Workspace

_MAX_IGNORE_BYTES = 1 << 20
_TRAILING_SPACE = re.compile(r"(?<![\\\s])\s+$")


class Ignores:
    """Lines of .gitignore files, all relative to the tree's top. The last that matches decides."""

    def __init__(self, lines: list[str], outer: "Ignores | None" = None) -> None:
        self._outer = outer
        self._rules = [
            (Glob(line.removeprefix("!").removesuffix("/")), line[0] != "!", line[-1] == "/")
            for line in reversed(lines)
        ]
        # One match then clears the many names that no rule mentions.
        self._any_name = re.compile("|".join(glob.name.pattern for glob, _, _ in self._rules))

    def exclude(self, parts: list[str], *, is_folder: bool) -> bool:
        if self._any_name.match(parts[-1]):
            for glob, excludes, folders_only in self._rules:
                if (is_folder or not folders_only) and glob.matches(parts):
                    return excludes
        return self._outer is not None and self._outer.exclude(parts, is_folder=is_folder)


class Tree(Struct, frozen=True):
    backend: Backend
    top: str  # the outermost folder whose .gitignore counts
    root: str  # the file or folder that is searched
    root_is_file: bool
    inherited: list[str]  # the ignore lines of the folders from the top to the root's parent

    @classmethod
    async def at(cls, workspace: Workspace, root: str, *, is_file: bool) -> "Tree":
        backend = workspace.backend
        top = await _top(workspace, posixpath.dirname(root) if is_file else root)
        parts = parts_below(root, top)
        inherited = []
        for depth in range(len(parts)):
            inherited += await ignore_lines(backend, top, parts[:depth])
        return cls(backend, top, root, is_file, inherited)

    async def files(self) -> AsyncGenerator[str, None]:
        """Absolute paths, depth first and by name. Links are neither followed nor listed."""
        waiting = [
            (parts_below(self.root, self.top), not self.root_is_file, Ignores(self.inherited))
        ]
        while waiting:
            parts, is_folder, ignores = waiting.pop()
            path = posixpath.join(self.top, "/".join(parts))
            if not is_folder:
                yield path
                continue
            try:
                entries = await self.backend.entries(path)
            except OSError:
                continue
            if any(entry.name == ".gitignore" for entry in entries):
                ignores = Ignores(await ignore_lines(self.backend, self.top, parts), ignores)
            for entry in reversed(entries):
                child, is_folder = [*parts, entry.name], entry.kind == "folder"
                searched = entry.kind in ("file", "folder") and entry.name != ".git"
                if searched and not ignores.exclude(child, is_folder=is_folder):
                    waiting.append((child, is_folder, ignores))


def parts_below(path: str, top: str) -> list[str]:
    return [part for part in path.removeprefix(top).split("/") if part]


async def _top(workspace: Workspace, folder: str) -> str:
    """The repository that holds a folder, else the working directory, else the folder itself."""
    candidate = folder
    while candidate != "/":
        if await workspace.backend.stat(f"{candidate}/.git"):
            # A repository of dotfiles in the home often ignores everything below it.
            if candidate != await _home(workspace.backend):
                return candidate
            break
        candidate = posixpath.dirname(candidate)
    return workspace.workdir if is_within(folder, workspace.workdir) else folder


async def _home(backend: Backend) -> str | None:
    try:
        return await backend.resolve("~", "/")
    except OSError:
        return None


async def ignore_lines(backend: Backend, top: str, folder: list[str]) -> list[str]:
    """The rules of a folder's .gitignore, rewritten to be relative to the top."""
    try:
        data = await backend.read(posixpath.join(top, *folder, ".gitignore"), 0, _MAX_IGNORE_BYTES)
    except OSError:
        return []
    return rules_in(data, folder)


def rules_in(data: bytes, folder: list[str]) -> list[str]:
    prefix = "".join(f"/{globs.escape(name)}" for name in folder)
    lines = []
    for raw in data.splitlines():
        line = _TRAILING_SPACE.sub("", os.fsdecode(raw))
        negation = "!" if line.startswith("!") else ""
        pattern = line.removeprefix(negation)
        if line.startswith("#") or not pattern.strip("/"):
            continue
        if "/" in pattern.removesuffix("/"):
            pattern = f"{prefix}/{pattern.removeprefix('/')}"
        lines.append(negation + pattern)
    return lines
