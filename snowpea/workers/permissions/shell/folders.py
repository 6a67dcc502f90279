"""Follows `cd` through a plain command line."""

import posixpath

from snowpea.config.paths import is_within
from snowpea.rpc.backend import Backend
from snowpea.workers.permissions.paths import followed
from snowpea.workers.permissions.shell.plain import NotPlain, input_files
from snowpea.workers.permissions.shell.syntax import Command

MAX_FOLDERS = 64


async def visited_folders(
    commands: list[Command], start: str, roots: tuple[str, ...], backend: Backend
) -> set[str]:
    """Each resolved folder in which a command may run. Raises NotPlain if one leaves the roots."""

    async def resolve_inside(path: str) -> str:
        resolved = await followed(backend, path)
        if not is_within(resolved, *roots):
            raise NotPlain(f"reaches {resolved}, outside the project")
        return resolved

    visited = {await resolve_inside(start)}
    current = {start}  # where the shell may be now, as it would name the folder
    ever = {start}
    for command, following in zip(commands, [*commands[1:], Command()], strict=True):
        if command.after in (";", "||"):  # this runs even if an earlier `cd` failed
            current = set(ever)
        for name in input_files(command):
            for folder in current:
                await resolve_inside(posixpath.join(folder, name))
        if command.words[0] != "cd":
            continue
        arrivals = set()
        for folder in current:
            # The shell takes `link/..` as text first, and follows the link if that fails.
            path = posixpath.join(folder, _destination(command))
            arrivals |= {posixpath.normpath(path), await resolve_inside(path)}
        visited |= {await resolve_inside(path) for path in arrivals}
        has_moved = command.after in (";", "&&") and following.after == "&&"
        current = arrivals if has_moved else current | arrivals
        ever |= arrivals
        if len(ever) > MAX_FOLDERS:
            raise NotPlain("changes folder too often to follow")
    return visited


def _destination(cd: Command) -> str:
    match cd.words:
        case [_, folder] if folder and not folder.startswith("-"):
            return folder
    raise NotPlain("changes to a folder that it does not name")
