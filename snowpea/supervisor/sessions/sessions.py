"""Opening, attaching to, closing and deleting sessions."""

import itertools
from typing import TYPE_CHECKING

import trio
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.models.choice import pin_for
from snowpea.config.projects.file_rules import FileRules
from snowpea.config.projects.project import Project
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.sessions import Create, Terms
from snowpea.rpc.methods.system import KeepAliveReason
from snowpea.rpc.notifications import SessionsChanged
from snowpea.rpc.wire import iso_time, new_id, now_ms
from snowpea.supervisor.alarm import Alarm
from snowpea.supervisor.sessions import session_files
from snowpea.supervisor.sessions.journal import Journal
from snowpea.supervisor.sessions.session import Session, Visit, stricter
from snowpea.supervisor.sessions.visits import visit_on, with_trust
from snowpea.supervisor.store import sessions as stored
from snowpea.supervisor.store import timeline

if TYPE_CHECKING:
    from snowpea.config.integrations.backends import Choice
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon

MAX_LIVE = 20_000
DELETED_IN_ONE_COMMIT = 50


class Sessions:
    def __init__(self, daemon: "Daemon", last_key: int, crashes: int) -> None:
        self.live: dict[str, Session] = {}
        self._daemon = daemon
        self._keys = itertools.count(last_key + 1)
        self.crashes = crashes
        self._reopening_or_deleting = trio.Lock()
        self._unattended: dict[Session, float] = {}  # since when, the longest first
        self.alarm = Alarm()

    def get(self, session_id: str) -> Session:
        session = self.live.get(session_id)
        if session is None or session.is_closing:
            raise RpcError("not_found", f"no open session has the id {session_id[:100]!r}")
        return session

    def new_key(self) -> int:
        return next(self._keys)

    async def saved(self, session_id: str) -> stored.Saved:
        if found := await self._daemon.database.read(stored.find, session_id, None):
            return found[0]
        raise RpcError("not_found", f"no session has the id {session_id[:100]!r}")

    async def create(self, peer: "Peer", params: Create) -> tuple[Session, list[str]]:
        configuration = self._daemon.configuration
        workdir, project, notices = await configuration.open_project(params.workdir, params.env)
        visit = with_trust(visit_on(params, workdir), project, notices)
        env = configuration.environment(visit.env)
        pin = pin_for(configuration.snapshot, project, env, params.provider, params.model)
        pin, mode = replace(pin, effort=params.effort), params.mode
        mode = mode or project.default_mode(params.trust)
        if params.agent:
            from snowpea.supervisor import agents

            catalogue = await agents.Catalogue.load(self._daemon.home, env, project.root, workdir)
            agent = catalogue.require(params.agent)
            mode = stricter(mode, agent.mode)
            if not (params.provider or params.model):
                pin = agents.pin_of(agent, configuration.snapshot, project, env, pin)
        await self._daemon.require_room()
        chosen = await self._typed_backend(params)
        record = stored.SessionRecord(
            key=self.new_key(),
            id=new_id("s"),
            workdir=workdir,
            created_at=now_ms(),
            mode=mode,
            crashes_before=self.crashes,
            needs_env=params.env is not None,
            origin_surface=params.origin_surface,
            pin=pin,
            backend=chosen.document if chosen else project.default_backend(params.trust),
            kind=params.kind,
            job_id=params.job_id,
            agent=params.agent or None,
            max_concurrent=params.max_concurrent,
        )
        session = self._open_for(peer, record, 0, project, visit)
        if chosen and chosen.password:
            self._daemon.backends.hold(session, chosen)
        session.is_new = True
        session.save()
        peer.outbox.follow(session.journal, 0)
        await self._daemon.database.flush()
        return session, notices

    async def resume(
        self, peer: "Peer", session_id: str, terms: Terms
    ) -> tuple[Session, bool, list[str]]:
        """The session, whether it had to be reopened, and notices for the user."""
        chosen = await self._typed_backend(terms)
        session, reopened, notices = await self._resume(peer, session_id, terms)
        if chosen:
            self._daemon.backends.switch(session, chosen)
        return session, reopened, notices

    async def _typed_backend(self, terms: Terms) -> "Choice | None":
        if terms.backend is None:
            return None
        from snowpea.config.integrations.backends import typed_choice

        return await self._daemon.backends.accept(typed_choice(terms.backend))

    async def _resume(
        self, peer: "Peer", session_id: str, terms: Terms
    ) -> tuple[Session, bool, list[str]]:
        live = self.live.get(session_id)
        record = live.record if live else (await self.saved(session_id))[0]
        try:
            _, project, notices = await self._daemon.configuration.open_project(
                record.workdir, terms.env, live.root if live else None
            )
        except ConfigError as error:
            if live is None or live.is_closing:
                raise
            # Its turn and approvals must stay within reach. The next prompt fails with this.
            self.attach(peer, live, visit_on(terms, record.workdir))
            return live, False, [str(error)]
        visit = with_trust(visit_on(terms, record.workdir), project, notices)
        while True:
            async with self._reopening_or_deleting:
                if (session := self.live.get(session_id)) is None:
                    record, seq = await self.saved(session_id)
                    return self._open_for(peer, record, seq, project, visit), True, notices
            if not session.is_closing:
                self.attach(peer, session, visit)
                return session, False, notices
            await session.closed.wait()

    def attach(self, peer: "Peer", session: Session, visit: Visit) -> None:
        session.visits[peer] = visit
        self._unattended.pop(session, None)
        peer.sessions.pop(session.id, None)
        peer.sessions[session.id] = session
        if not visit.headless:
            session.origin = session.origin or peer
            if session.first_visit.env is None:
                session.first_visit = visit
            if not set(visit.deny) <= set((record := session.record).denylist):
                # A client that reconnects without them must not be the less guarded.
                record.denylist = (*dict.fromkeys((*record.denylist, *visit.deny)),)
                session.save()

    def ends_with(self, peer: "Peer", session: Session) -> bool:
        return session.owner is peer and self._heir(peer, session) is None

    def leave(self, peer: "Peer", session: Session) -> None:
        ends = self.ends_with(peer, session)
        if session.owner is peer and (heir := self._heir(peer, session)):
            session.owner = heir if session.visits[heir].headless else None
        del peer.sessions[session.id]
        peer.outbox.unfollow(session.id, after_catching_up=session.is_closing)
        visit = session.visits.pop(peer)
        if session.origin is peer:
            session.origin = None
        if not (session.visits or ends or session.is_closing):
            self._unattended[session] = trio.current_time()
            self._close_unattended()
        if ends and not session.is_closing:
            self._daemon.start(self.close, session)
        elif visit.headless and not session.is_closing:
            self._daemon.start(self._daemon.turns.interrupt_those_of, session, peer)

    def leave_all(self, peer: "Peer") -> None:
        for session in list(peer.sessions.values()):
            self.leave(peer, session)

    async def close(self, session: Session) -> None:
        if session.is_closing:
            return await session.closed.wait()
        session.is_closing = True
        self._unattended.pop(session, None)
        await self._daemon.turns.interrupt(session)
        await session.settled.wait()
        await self._daemon.turns.end_children(session)
        if session.hooked_turn and not session.child:
            from snowpea.supervisor.sessions.ending import run_end_hooks

            await run_end_hooks(self._daemon, session, session.hooked_turn)
        if worker := session.worker:
            worker.dismiss()
            if worker.state != "idle":
                await worker.gone.wait()
        if session.record.backend:
            await self._daemon.backends.close(session)
        await self._daemon.database.flush()
        if self._daemon.home.has_snapshot(session.id):
            await trio.to_thread.run_sync(session_files.tidy, self._daemon.home, session.id)
        if session.owner and session.is_new and not session.journal.committed:
            # A run that never got to its prompt.
            self._daemon.database.write(stored.delete, session.record.key)
            await self._daemon.database.flush()
        del self.live[session.id]
        for peer in list(session.visits):
            self.leave(peer, session)
        if session.ran_tools:
            self._daemon.sweeper.request()
        for part in self._daemon.parts.values():
            part.on_session_closed(session)
        self._daemon.keep_alive.remove("session", session.id)
        self._daemon.broadcast(SessionsChanged([session.id], "closed"))
        session.closed.set()

    async def delete(self, session_id: str | None, workdir: str | None) -> int:
        """Delete the saved sessions that match. A filter that is None matches all."""
        database = self._daemon.database
        found = await database.read(stored.find, session_id, workdir)
        if session_id or workdir:
            saved = [record.id for record, _ in found if record.id not in self.live]
            found += await database.read(stored.descendants, saved)
        deleted: list[str] = []
        for start in range(0, len(found), DELETED_IN_ONE_COMMIT):
            async with self._reopening_or_deleting:
                batch = [record for record, _ in found[start : start + DELETED_IN_ONE_COMMIT]]
                ids = {record.id: record.key for record in batch if record.id not in self.live}
                for key in ids.values():
                    database.write(stored.delete, key)
                await database.flush()
            await trio.to_thread.run_sync(session_files.remove, self._daemon.home, list(ids))
            deleted += ids
        if deleted:
            database.write(stored.drop_unused_prefixes)
            await database.flush()
            await database.release_space()
            self._daemon.broadcast(SessionsChanged(deleted, "deleted"))
        return len(deleted)

    async def fork(self, session_id: str, turn: str | int | None) -> str:
        daemon = self._daemon
        await daemon.require_room()
        async with self._reopening_or_deleting:
            await daemon.database.flush()
            source, _ = await self.saved(session_id)
            if not (end := await daemon.database.read(timeline.end_of_turn, source.key, turn)):
                which = "no turn" if turn is None else f"no turn {turn}"
                raise RpcError("not_found", f"{session_id} has {which} that has ended")
            record = replace(source, key=self.new_key(), id=new_id("s"), last_prompt=end.prompt)
            record.kind, record.parent_id, record.job_id = "chat", None, None
            record.created_at, record.prompted_at = now_ms(), 0
            record.context_used = end.context_used
            await trio.to_thread.run_sync(session_files.link, daemon.home, source.id, record.id)
            daemon.database.write(stored.save, record)
            daemon.database.write(timeline.copy, source.key, record.key, end)
            await daemon.database.flush()
        daemon.broadcast(SessionsChanged([record.id], "closed"))
        return record.id

    def changed(self, session: Session) -> None:
        self._daemon.broadcast(SessionsChanged([session.id], "updated"))

    def _close_unattended(self) -> None:
        """A session that every client has left must not keep the daemon alive for ever."""
        patience, now = self._daemon.settings.daemon.close_unattended_sec, trio.current_time()
        while patience and self._unattended:
            session, since = next(iter(self._unattended.items()))
            if since + patience > now:
                return self.alarm.set(since + patience - now, self._close_unattended)
            del self._unattended[session]
            worker = session.worker
            in_background = worker and worker.is_usable and worker.state == "background"
            if session.current or session.children or in_background:
                self._unattended[session] = now
            else:
                self._daemon.start(self.close, session)

    def _heir(self, owner: "Peer", session: Session) -> "Peer | None":
        """Another client that needs the session to stay open."""
        prompters = {turn.peer for turn in session.unfinished}
        others = (peer for peer in session.visits if peer is not owner)
        return next((x for x in others if session.visits[x].headless or x in prompters), None)

    def _open_for(
        self, peer: "Peer", record: stored.SessionRecord, seq: int, project: Project, visit: Visit
    ) -> Session:
        rules = FileRules.of(self._daemon.settings, project)
        session = self.open(record, seq, project.root, rules, visit)
        session.owner = peer if visit.headless else None
        self.attach(peer, session, visit)
        reason = KeepAliveReason("session", record.id, record.workdir, iso_time(now_ms()))
        self._daemon.keep_alive.add(reason)
        return session

    def open(
        self, record: stored.SessionRecord, seq: int, root: str, rules: FileRules, visit: Visit
    ) -> Session:
        daemon = self._daemon
        daemon.require_open()
        if len(self.live) >= MAX_LIVE:
            raise RpcError("overloaded", f"{MAX_LIVE} sessions are open; close some first")
        next_seq = record.next_seq_after(seq, self.crashes)
        journal = Journal(daemon.database, record.key, record.id, seq, next_seq)
        session = Session(record, journal, root, rules, visit, has_history=seq > 0)
        self.live[record.id] = session
        daemon.broadcast(SessionsChanged([record.id], "opened"))
        return session
