"""One session's remote backend, which outlasts the workers that come and go."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import trio
from msgspec.structs import replace

from snowpea.config.home import Home
from snowpea.config.integrations.backends import parse_choice
from snowpea.rpc import pipe
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link, LinkClosed
from snowpea.rpc.services import remote
from snowpea.services.backends.remote import Remote, Tenant

if TYPE_CHECKING:
    from snowpea.services.backends.guest import Guest

MakeRemote = Callable[[Any, Tenant], Remote]

CLOSE_SEC = 15
LOST = "The backend's service died. Its commands have ended."


class Tenancy:
    def __init__(self, lease: remote.Lease, earlier: "list[Tenancy]", supervisor: Link) -> None:
        self.lease = replace(lease, env=dict(lease.env))
        self._earlier = earlier  # of the same session, whose container has the same name
        self._supervisor = supervisor
        self._has_opened = False
        self._untold: list[pipe.Notice] = [remote.Told(LOST)] if lease.was_lost else []
        self._caller: Link | None = None
        self._opening = trio.Lock()
        self._arrivals, self._guests = trio.open_memory_channel["Guest"](math.inf)
        self._visits = trio.CancelScope()
        self._made = trio.Event()
        self._closed = trio.Event()

    async def run(self, home: Home, make: MakeRemote) -> None:
        try:
            async with trio.open_nursery() as nursery:
                config = parse_choice(self.lease.config).config
                self._remote = make(config, self._tenant(home, nursery))
                self._made.set()
                try:
                    await self._serve_guests()
                finally:
                    with trio.move_on_after(CLOSE_SEC, shield=True), suppress(OSError):
                        await self._remote.close()
                nursery.cancel_scope.cancel()
        finally:
            self._closed.set()

    def host(self, guest: "Guest") -> None:
        self._arrivals.send_nowait(guest)

    async def release(self) -> None:
        """Close once the workers have left: one may be in the middle of a call."""
        self._arrivals.close()
        await self._closed.wait()

    def evict(self) -> None:
        self._visits.cancel()

    async def open(self, caller: Link | None) -> tuple[Remote, remote.Place]:
        async with self._opening:
            while self._earlier:
                await self._earlier[-1].release()
                self._earlier.pop()
            if not self._made.is_set():
                await self._made.wait()
            self._caller = caller
            untold, self._untold = self._untold, []
            for notice in untold:
                self._notify(notice)
            try:
                opened = await self._remote.open()
            except OSError as error:
                place = f"{error.filename}: " if error.filename else ""
                raise remote.CannotOpen(f"{place}{error.strerror or error}") from None
            if not self._has_opened:
                self._has_opened = True
                self._supervisor.post(remote.Opened(self.lease.id))
            return self._remote, opened

    def progress(self, text: str) -> None:
        if self._caller:
            self._caller.post(remote.Progressed(text))

    def tell(self, text: str) -> None:
        self._notify(remote.Told(text))

    def made_container(self) -> None:
        self._notify(remote.MadeContainer())

    def _notify(self, notice: pipe.Notice) -> None:
        if self._caller and not self._caller.is_closed:
            self._caller.post(notice)
        else:
            self._untold.append(notice)

    async def confirm(self, subject: str, question: str) -> bool:
        with suppress(LinkClosed, RpcError):
            if self._caller:
                return await self._caller.request(remote.Confirm(subject, question))
        return False

    async def _serve_guests(self) -> None:
        with self._visits:
            async with trio.open_nursery() as visits:
                async for guest in self._guests:
                    visits.start_soon(guest.serve)

    def _tenant(self, home: Home, nursery: trio.Nursery) -> Tenant:
        lease = self.lease
        return Tenant(
            session_id=lease.session_id,
            workdir=lease.workdir,
            root=lease.root,
            home=home,
            env=lease.env,
            umask=lease.umask,
            password=lease.password,
            nursery=nursery,
            report=self,
        )
