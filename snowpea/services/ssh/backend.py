"""Commands run in far shells, and the content of files goes over SFTP.

The rest of `Files` is a shell's work, since SFTP tells no inode, change time or link count.
"""

import os
import posixpath
from concurrent.futures import Future

import asyncssh
import trio

from snowpea.config.integrations.backends import SshConfig
from snowpea.config.projects.folders import folders_down
from snowpea.rpc.backend import MAX_READ_BYTES
from snowpea.rpc.services.remote import Place
from snowpea.services import asyncio_thread
from snowpea.services.backends.remote import Tenant
from snowpea.services.shell.backend import ShellBackend
from snowpea.services.shell.channel import quote
from snowpea.services.ssh import bridge
from snowpea.services.ssh.connections import Connections

BLOCK_BYTES = 1 << 15
SFTP_SEC = 20

REOPENED = (
    "The ssh connection was lost and has been reopened."
    " Commands that were running have ended, and none was run again."
)


class SshRemote(ShellBackend):
    _sftp: asyncssh.SFTPClient
    _sftp_end: Future[None]

    def __init__(self, config: SshConfig, tenant: Tenant) -> None:
        self._connections = Connections(config, tenant)
        super().__init__(self._connections.open_channel, tenant.nursery)
        self._config = config
        self._report = tenant.report
        self._place: Place | None = None
        self._is_ready = False

    async def open(self) -> Place:
        if not (self._place and self._is_ready and self._connections.are_open):
            await self.close()
            await self._open_sftp()
            if self._place:
                self._report.tell(REOPENED)
            self._place = self._place or await self._find_place()
            self._is_ready = True
        elif self._sftp_end.done():
            await self._open_sftp()
        return self._place

    async def _open_sftp(self) -> None:
        with trio.move_on_after(SFTP_SEC) as patience:
            self._sftp = await self._connections.open_sftp()
        if patience.cancelled_caught:
            raise OSError("the host's SFTP does not answer; do its login scripts print text?")
        self._sftp_end = asyncio_thread.detach(self._sftp.wait_closed())

    async def close(self) -> None:
        self._is_ready = False
        await super().close()
        await self._connections.close()

    async def read(self, path: str, offset: int = 0, limit: int = MAX_READ_BYTES) -> bytes:
        return await bridge.run(self._download(path, offset, limit), path)

    async def write(
        self, path: str, data: bytes, *, replacing: bytes | None, new_mode: int = 0o666
    ) -> None:
        # The file is touched only once all has arrived, so a lost connection leaves it whole.
        upload = await self.scratch(os.urandom(8).hex())
        await bridge.run(self._upload(upload, data), path)
        await self.put(
            path, f"{{ cat {quote(upload)} && rm {quote(upload)}; }}", replacing, new_mode
        )

    async def _download(self, path: str, offset: int, limit: int) -> bytes:
        # Looking first matters: merely opening a FIFO would block the server.
        status = await self._sftp.stat(os.fsencode(path))
        if status.type != asyncssh.FILEXFER_TYPE_REGULAR:
            raise OSError(f"{path!r} is not a regular file")
        data, size = b"", status.size or 0  # those in /proc claim to be empty
        file = await self._sftp.open(os.fsencode(path), "rb")
        try:
            while len(data) < limit and not 0 < size <= offset + len(data):
                wanted = min(limit - len(data), max(size - offset - len(data), BLOCK_BYTES))
                block: bytes = await file.read(wanted, offset + len(data))
                if not block:
                    break
                data += block
        finally:
            asyncio_thread.detach(file.close())  # the reader need not wait a round trip for it
        return data

    async def _upload(self, path: str, data: bytes) -> None:
        async with self._sftp.open(path, "wb") as file:
            await file.write(data)

    async def _find_place(self) -> Place:
        home = await self.resolve("~", "/")
        workdir = await self.resolve(self._config.cwd or ".", home)
        if not ((entry := await self.stat(workdir)) and entry.kind == "folder"):
            raise OSError(f"{workdir} is not a folder on that host")
        root = workdir
        for folder in reversed(folders_down("/", workdir)):
            if await self.stat(posixpath.join(folder, ".git")):
                root = workdir if folder == home else folder
                break
        return Place(workdir, root, home, (await self.ask("uname")).decode().strip())
