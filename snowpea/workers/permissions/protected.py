"""The home's secrets, and the files that control the agent or run code unprompted.

Names are compared without regard to letter case, as some disks do.
"""

import posixpath

from snowpea.config.home import Home
from snowpea.config.paths import below, is_within
from snowpea.rpc.backend import Backend
from snowpea.workers.permissions.paths import followed

_CONFIG_NAMES = (".snowpea", ".claude", ".claude.json", ".mcp.json", ".git")
# Each may be a link to a place with an innocent name.
_MAY_BE_LINKS = (*_CONFIG_NAMES, ".git/hooks", ".snowpea/settings.json")


class Protected:
    def __init__(self, home: Home, project: str, backend: Backend) -> None:
        self._home = home
        self._home_prefix = home.path.casefold() + "/"
        self._project = project
        self._project_in_home = self.in_home(posixpath.dirname(project))
        self._backend = backend

    def in_home(self, path: str) -> bool:
        return (path + "/").casefold().startswith(self._home_prefix)

    def is_secret(self, path: str) -> bool:
        name = path.casefold().removeprefix(self._home_prefix)
        return self.in_home(path) and self._home.is_secret(f"{self._home.path}/{name}")

    async def first_config(self, paths: list[str]) -> str | None:
        if not paths:
            return None
        link_targets = [
            (await followed(self._backend, posixpath.join(self._project, name))).casefold()
            for name in _MAY_BE_LINKS
        ]
        for path in dict.fromkeys(paths):
            if (
                self._has_config_name(path)
                or is_within(path.casefold(), *link_targets)
                or await self._in_bare_repository(path)
            ):
                return path
        return None

    def _has_config_name(self, path: str) -> bool:
        # The project may itself be a worktree under .snowpea/, or under the home.
        inside = below(self._project, path)
        if self.in_home(path) and (inside is None or not self._project_in_home):
            return True
        parts = (path if inside is None else inside).casefold().split("/")
        # With a HEAD, any folder can pass for a bare repository, whose config names programs.
        return parts[-1] == "head" or any(part in _CONFIG_NAMES for part in parts)

    async def _in_bare_repository(self, path: str) -> bool:
        # A worktree may be kept inside its bare repository, so the search ends at the project.
        while path.strip("/") and path != posixpath.dirname(self._project):
            if await self._holds(path, "HEAD") and (
                await self._holds(path, "refs") or await self._holds(path, "commondir")
            ):
                return True
            path = posixpath.dirname(path)
        return False

    async def _holds(self, folder: str, name: str) -> bool:
        try:
            return await self._backend.stat(f"{folder}/{name}") is not None
        except OSError:
            return False
