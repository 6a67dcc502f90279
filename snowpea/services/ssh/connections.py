"""The kept connection to a host, and further ones when its channels run out."""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import asyncssh
import trio
from asyncssh import SSHClientConnection

from snowpea.config.integrations.backends import SshConfig
from snowpea.services import asyncio_thread
from snowpea.services.backends.remote import Tenant
from snowpea.services.ssh import bridge
from snowpea.services.ssh.channel import SshChannel
from snowpea.services.ssh.hops import hops_to
from snowpea.services.ssh.login import Logins

T = TypeVar("T")

FAREWELL_SEC = 2  # for the far shells to clean up


class Connections:
    def __init__(self, config: SshConfig, tenant: Tenant) -> None:
        self._config = config
        self._tenant = tenant
        self._logins = Logins(tenant.report, tenant.env)
        self._routes: list[list[SSHClientConnection]] = []  # each ends at the host
        self._channels: list[SshChannel] = []
        self._opening = trio.Lock()  # sshd drops logins that come in a crowd

    @property
    def are_open(self) -> bool:
        return bool(self._routes) and not self._routes[0][-1].is_closed()

    async def open_channel(self, argv: Sequence[str]) -> SshChannel:
        channel, command = SshChannel(), f"exec {shlex.join(argv)}"
        await self._with_room(
            lambda connection: connection.create_session(lambda: channel, command, encoding=None)
        )
        self._channels = [*(each for each in self._channels if not each.ended.is_set()), channel]
        return channel

    async def open_sftp(self) -> asyncssh.SFTPClient:
        return await self._with_room(lambda connection: connection.start_sftp_client())

    async def close(self) -> None:
        channels, self._channels = self._channels, []
        with trio.move_on_after(FAREWELL_SEC):
            for channel in channels:
                await channel.aclose()
            for channel in channels:
                await channel.ended.wait()
        while self._routes:
            _hang_up(self._routes.pop())

    async def _with_room(self, start: Callable[[SSHClientConnection], Awaitable[T]]) -> T:
        async def attempt(connection: SSHClientConnection) -> T | None:
            try:
                return await start(connection)
            except asyncssh.ChannelOpenError:  # sshd allows ten, unless told otherwise
                return None

        async with self._opening:
            for route in self._routes:
                if (opened := await bridge.run(attempt(route[-1]))) is not None:
                    return opened
            route = await self._connect()
            if (opened := await bridge.run(attempt(route[-1]))) is None:
                _hang_up(self._routes.pop())
                raise OSError("the host refuses to start a shell or SFTP")
            return opened

    async def _connect(self) -> list[SSHClientConnection]:
        tenant, hops = self._tenant, hops_to(self._config, self._tenant.env)
        route: list[SSHClientConnection] = []
        try:
            for hop in hops:
                password = tenant.password if hop is hops[-1] else None
                route.append(await self._logins.log_in(hop, route[-1] if route else None, password))
        except BaseException:
            _hang_up(route)
            raise
        self._routes.append(route)
        return route


def _hang_up(route: list[SSHClientConnection]) -> None:
    for connection in reversed(route):
        asyncio_thread.loop().call_soon_threadsafe(connection.close)
