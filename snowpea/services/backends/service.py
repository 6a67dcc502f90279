"""The service that holds one kind of backend for all sessions."""

import socket
from collections.abc import Awaitable
from typing import Any

import trio

from snowpea.config.crashes import log_crash
from snowpea.config.home import Home
from snowpea.rpc import pipe
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link
from snowpea.rpc.services import remote
from snowpea.services.backends.guest import Guest
from snowpea.services.backends.tenancy import MakeRemote, Tenancy

CHECK_SEC = 45


class BackendService:
    def __init__(self, make: MakeRemote) -> None:
        self._make = make
        self._tenancies: dict[str, Tenancy] = {}

    async def serve(self, home: Home, connection: socket.socket) -> None:
        self._home, self._supervisor = home, Link(connection, remote.decode_frame)
        async with trio.open_nursery() as self._nursery:
            await self._supervisor.serve(self._on_notice, self._on_request)
            for tenancy in self._tenancies.values():
                tenancy.evict()

    def _on_notice(self, notice: pipe.Notice) -> None:
        assert isinstance(notice, remote.Attach)
        tenancy = self._tenancies.get(notice.lease.id) or self._admit(notice.lease)
        tenancy.lease.env.clear()  # the latest client's may name another agent or engine
        tenancy.lease.env.update(notice.lease.env)
        tenancy.host(Guest(self._supervisor.take_socket(), tenancy))

    def _on_request(self, request: pipe.Request[Any]) -> Awaitable[object]:
        if isinstance(request, remote.Check):
            return self._check(self._admit(request.lease))
        return self._answer(request)

    async def _answer(self, request: pipe.Request[Any]) -> None:
        if isinstance(request, remote.Release) and request.lease_id in self._tenancies:
            await self._tenancies[request.lease_id].release()

    def _admit(self, lease: remote.Lease) -> Tenancy:
        others = self._tenancies.values()
        earlier = [each for each in others if each.lease.session_id == lease.session_id]
        tenancy = self._tenancies[lease.id] = Tenancy(lease, earlier, self._supervisor)
        self._nursery.start_soon(self._keep, tenancy)
        return tenancy

    async def _keep(self, tenancy: Tenancy) -> None:
        try:
            await tenancy.run(self._home, self._make)
        except Exception as error:  # it fails alone, and the session's next call starts another
            log_crash(error)
        del self._tenancies[tenancy.lease.id]

    async def _check(self, tenancy: Tenancy) -> remote.Place:
        try:
            with trio.move_on_after(CHECK_SEC):
                return (await tenancy.open(None))[1]
            raise OSError(f"it did not open within {CHECK_SEC} s")
        except OSError as error:
            raise RpcError("backend_failed", str(error)) from None
        finally:
            await tenancy.release()
