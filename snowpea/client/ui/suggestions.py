"""What completes a `/command`, an `@file` or a path."""

import asyncio
import re

from snowpea.client.ui import files
from snowpea.rpc.methods.catalog import CommandRow

MOST_FILES_OFFERED = 50

COMMAND = re.compile(r"/[\w.:-]*\Z")
MENTION = re.compile(r"(?<!\S)@(\S*)\Z")
PATH_ARGUMENT = re.compile(r"/(?:attach|add-dir) +(.*)\Z")


class FileFinder:
    """Lists the project once, so a UI makes a new one for each word."""

    def __init__(self) -> None:
        self._paths: asyncio.Task[list[str]] | None = None

    async def find(self, workdir: str, backend: str | None, query: str, sigil: str) -> list[str]:
        """Only what the tools can see too."""
        if not sigil or query.startswith(("/", "~", "../")):
            is_here = backend == "local"
            return await asyncio.to_thread(files.beside, workdir, query) if is_here else []
        if backend not in ("local", "docker"):
            return []
        # A container can write the repository's config, so the host's git must not read it.
        lister = files.list_files if backend == "local" else files.list_without_git
        self._paths = self._paths or asyncio.create_task(asyncio.to_thread(lister, workdir))
        paths = await asyncio.shield(self._paths)
        return await asyncio.to_thread(files.best_matches, paths, query, MOST_FILES_OFFERED)


def commands_for(rows: list[CommandRow], typed: str) -> list[CommandRow]:
    def rank(row: CommandRow) -> tuple[bool, bool, str]:
        return not row.name.startswith(typed), row.name != "help", row.name

    return sorted((row for row in rows if typed in row.name), key=rank)


def written(path: str, sigil: str) -> str:
    if not sigil or path.endswith("/"):
        return sigil + path
    return f'@"{path}" ' if " " in path else f"@{path} "
