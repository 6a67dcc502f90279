"""A session's container, made when first needed and again when it is lost."""

import os
from collections.abc import Sequence

import trio

from snowpea.config.folder_lock import folder_lock
from snowpea.config.integrations.backends import DockerConfig
from snowpea.config.paths import is_within
from snowpea.rpc.services.remote import Place
from snowpea.services.backends.remote import Tenant
from snowpea.services.docker.container import Container
from snowpea.services.shell.backend import ShellBackend
from snowpea.services.shell.channel import LOST, Channel, quote

REMOVAL_SEC = 12


class DockerRemote(ShellBackend):
    """Implements `Remote`."""

    def __init__(self, config: DockerConfig, tenant: Tenant) -> None:
        super().__init__(self._execute, tenant.nursery)
        self._config = config
        self._tenant = tenant
        self._container: Container | None = None

    async def open(self) -> Place:
        if self._container and self._container.running:
            return self._container.place
        await self.close()
        container = Container(self._config, self._tenant)
        try:
            await container.start()
        except BaseException:
            await _remove(container)
            raise
        self._container = container
        self._tenant.report.made_container()
        return container.place

    async def close(self) -> None:
        container, self._container = self._container, None
        if container:
            await _remove(container)
            await super().close()

    async def put(self, path: str, content: str, replacing: bytes | None, new_mode: int) -> None:
        """A local session may be writing there too, since the working directory is the host's."""
        folder = os.path.dirname(path)
        if not self._is_shared(folder):
            return await super().put(path, content, replacing, new_mode)
        # Only a folder that exists can be locked.
        if not os.path.isdir(folder):  # noqa: ASYNC240
            await self.ask(f"mkdir -p {quote(folder)}", path)
        async with folder_lock(folder):
            await super().put(path, content, replacing, new_mode)

    def _is_shared(self, folder: str) -> bool:
        shared = [self._container.place.workdir] if self._container else []
        return is_within(os.path.realpath(folder), *shared)

    async def _execute(self, argv: Sequence[str]) -> Channel:
        if not self._container:
            raise ConnectionError(LOST)
        return await self._container.execute(argv)


async def _remove(container: Container) -> None:
    with trio.move_on_after(REMOVAL_SEC, shield=True):
        await container.remove()
