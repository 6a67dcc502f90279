"""Finds, opens and renews the session that a chat talks to."""

import os
from typing import TYPE_CHECKING

from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.gateway import BindingTarget, SessionPerChat
from snowpea.rpc.methods.sessions import Create, Terms
from snowpea.supervisor.gateways import bindings, store
from snowpea.supervisor.gateways.offers import Place
from snowpea.supervisor.sessions.session import Session
from snowpea.supervisor.store import sessions as stored

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon
    from snowpea.supervisor.gateways.hub import Gateways
    from snowpea.supervisor.named_agents import NamedAgents


class ChatSession:
    def __init__(self, daemon: "Daemon", hub: "Gateways", binding_id: str, place: Place) -> None:
        self._daemon = daemon
        self._hub = hub
        self._binding_id = binding_id
        self._place = place

    async def find(self) -> str | None:
        """None if the next prompt will make one."""
        target, database = self._target(), self._daemon.database
        if target.agent:
            return await self._agents().session_of(target.agent)
        own = await database.read(store.session_in, self._binding_id, self._place.channel)
        saved = await database.read(stored.find, own, None) if own else []
        return own if saved else target.session

    async def open(self) -> Session:
        daemon, session_id = self._daemon, await self.find() or await self._create()
        # A session that the user has open keeps the environment of their client.
        is_theirs = session_id == self._target().session and session_id in daemon.sessions.live
        terms = Terms(env=None if is_theirs else daemon.configuration.fixed_environment())
        return (await daemon.sessions.resume(self._hub.peer, session_id, terms))[0]

    def leave(self, session: Session) -> None:
        """Between turns the session is unattended, and in time it closes."""
        peer = self._hub.peer
        is_needed = any(t.peer is peer and not t.done.is_set() for t in session.unfinished)
        if peer in session.visits and not is_needed:
            self._daemon.sessions.leave(peer, session)

    async def renew(self) -> None:
        daemon, target = self._daemon, self._target()
        if target.agent:
            await self._agents().renew(target.agent)
            return
        old = daemon.sessions.live.get(await self.find() or "")
        await self._create()
        if old and old.id != target.session:  # that one is not the chat's to close
            await daemon.sessions.close(old)

    async def _create(self) -> str:
        daemon, target = self._daemon, self._target()
        if (like := target.new_session) is None:
            record, _ = await daemon.sessions.saved(target.session or "")
            like = SessionPerChat(record.workdir, record.mode)
        if like.workdir == bindings.default_workdir(daemon):
            os.makedirs(like.workdir, exist_ok=True)
        params = Create(workdir=like.workdir, mode=like.mode, origin_surface=str(self._place))
        session, _ = await daemon.sessions.create(self._hub.peer, params)
        self.leave(session)
        daemon.database.write(store.set_session, self._binding_id, self._place.channel, session.id)
        await daemon.database.flush()
        return session.id

    def _target(self) -> BindingTarget:
        if binding := self._hub.bindings.get(self._binding_id):
            return binding.target
        raise RpcError("not_found", "this chat is no longer bound")

    def _agents(self) -> "NamedAgents":
        from snowpea.supervisor.named_agents import NamedAgents

        return self._daemon.part(NamedAgents)
