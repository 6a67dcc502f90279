"""Switches sessions between backends, and joins their workers to the service of each kind."""

import contextlib
import socket
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.environment import DEFAULT_UMASK
from snowpea.config.files import Document
from snowpea.config.integrations.backends import Choice, parse_choice
from snowpea.config.settings import editing
from snowpea.rpc import pipe
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import BackendChanged
from snowpea.rpc.link import Link, LinkClosed
from snowpea.rpc.services import remote
from snowpea.rpc.wire import new_id
from snowpea.supervisor.parts import Part
from snowpea.supervisor.processes.service import Service
from snowpea.supervisor.processes.service_keeper import ServiceKeeper
from snowpea.supervisor.sessions.session import Session, Setup

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

UNTRIED = ":untried"  # ends the name of a password that has yet to work


class Held(Struct):
    """A session's remote backend, and the service in which it may be open."""

    site: pipe.Site
    choice: Choice
    service: Service | None = None
    password: str | None = None  # that the service was given


class Backends(Part):
    def __init__(self, daemon: "Daemon") -> None:
        super().__init__(daemon)
        self._held: dict[Session, Held] = {}
        self._keeper = ServiceKeeper(daemon, remote.decode_frame, self._on_opened)

    async def accept(self, document: Document) -> Choice:
        """Check what the user gave, and move a password to the credentials."""
        choice = parse_choice(document)
        if choice.password and choice.password != self._stored(choice.credential):
            await self._store({choice.credential + UNTRIED: choice.password})
        return choice

    async def remember(self, choice: Choice) -> None:
        """Its password has worked, so it replaces the one that other sessions use."""
        if choice.password and choice.password != self._stored(choice.credential):
            await self._store(
                {choice.credential: choice.password, choice.credential + UNTRIED: None}
            )

    def hold(self, session: Session, choice: Choice) -> None:
        if choice.kind != "local":
            site = pipe.Site(new_id("b"), choice.kind, choice.name, choice.mirrors_workdir)
            self._held[session] = Held(site, choice)

    def switch(self, session: Session, choice: Choice) -> None:
        record = session.record
        if session.child:
            raise RpcError("invalid_params", "a subagent uses its parent's backend")
        if choice.document != record.backend or choice.password:
            self._daemon.start(self._release, self._held.pop(session, None))
            # A path that was approved on one disk means something else on another.
            kept = (rule for rule in record.allowlist if rule.target not in ("path", "read"))
            record.backend, record.allowlist = choice.document, tuple(kept)
            self.hold(session, choice)
            session.save()
            session.share_policy()
            for each in session.tree():
                each.record.backend = record.backend
                if each.worker:
                    each.worker.link.post(pipe.SetSite(self.site_of(session)))
        session.journal.emit(BackendChanged(choice.kind))
        self._daemon.sessions.changed(session)

    def site_of(self, session: Session) -> pipe.Site | None:
        if session.record.backend_kind == "local":
            return None
        if session not in self._held:
            self.hold(session, parse_choice(session.record.backend or {}))
        return self._held[session].site

    def connect(self, session: Session, setup: Setup, worker: Link, lease_id: str) -> bool:
        """Send the worker a socket to the service, unless the session has switched again."""
        held = self._held.get(session)
        if held is None or held.site.lease_id != lease_id:
            return False
        try:
            service = self._keeper.take(held.site.kind)
            theirs, workers = socket.socketpair()
        except OSError as error:
            raise RpcError("backend_failed", f"cannot start the service: {error}") from None
        lease = remote.Lease(
            id=lease_id,
            session_id=session.id,
            config=held.choice.document,
            password=self._password(held.choice),
            workdir=session.record.workdir,
            root=session.root,
            env=setup.env,
            umask=setup.umask,
            was_lost=held.service not in (None, service),
        )
        if held.service is not service:
            held.service, held.password = service, lease.password
        service.leases.add(lease_id)
        service.link.hand_over(theirs)
        service.link.post(remote.Attach(lease))
        worker.hand_over(workers)
        return True

    async def check(
        self, choice: Choice, workdir: str, root: str, env: dict[str, str]
    ) -> remote.Place:
        name, password = new_id("check"), self._password(choice)
        lease = remote.Lease(
            name, name, choice.document, password, workdir, root, env, DEFAULT_UMASK
        )
        service = self._keeper.take(choice.kind)
        service.leases.add(name)
        try:
            return await service.link.request(remote.Check(lease))
        except LinkClosed:
            raise RpcError("backend_failed", f"the {choice.kind} service died") from None
        finally:
            self._forget(service, name)

    async def close(self, session: Session) -> None:
        await self._release(self._held.pop(session, None))

    async def stop(self) -> None:
        await self._keeper.stop()

    async def _release(self, held: Held | None) -> None:
        if held and (service := held.service):
            with contextlib.suppress(LinkClosed):
                await service.link.request(remote.Release(held.site.lease_id))
            self._forget(service, held.site.lease_id)

    def _forget(self, service: Service, lease_id: str) -> None:
        service.leases.discard(lease_id)
        if service.is_usable and not service.leases:
            service.alarm.set(self._daemon.settings.daemon.service_idle_sec, service.dismiss)

    def _on_opened(self, notice: pipe.Notice) -> None:
        assert isinstance(notice, remote.Opened)
        for held in self._held.values():
            if held.site.lease_id == notice.lease_id:
                self._daemon.start(self.remember, replace(held.choice, password=held.password))

    def _password(self, choice: Choice) -> str | None:
        name = choice.credential
        return choice.password or self._stored(name) or self._stored(name + UNTRIED)

    def _stored(self, name: str) -> str | None:
        stored = self._daemon.configuration.snapshot.credentials.get(name)
        return stored.token if stored else None

    async def _store(self, secrets: dict[str, str | None]) -> None:
        await self._daemon.configuration.change(
            lambda: editing.edit_home(self._daemon.home, dict, secrets)
        )
