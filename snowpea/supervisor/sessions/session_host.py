"""Serves a session's worker: its history, its turns' requests, and when it goes."""

from typing import TYPE_CHECKING, Any

import msgspec
import trio

from snowpea.config.home import MARKER_VARIABLE
from snowpea.config.paths import is_within
from snowpea.rpc import events, pipe
from snowpea.rpc.asking import Answers
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import LinkClosed
from snowpea.rpc.wire import TurnReason, now_ms
from snowpea.supervisor.handlers import dispatch
from snowpea.supervisor.processes.worker import Worker
from snowpea.supervisor.sessions import session_files
from snowpea.supervisor.sessions.session import Session, Turn
from snowpea.supervisor.store import sessions as stored
from snowpea.supervisor.store import timeline, usage
from snowpea.supervisor.store.events import conversation
from snowpea.supervisor.turns import waiting

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

BEATS_IN_A_SILENCE = 6

_NOTED = (events.Usage, events.Context, events.Compacted, events.Error)
_DECODERS = {event.kind: msgspec.json.Decoder(event).decode for event in _NOTED}


class SessionHost:
    def __init__(self, daemon: "Daemon", session: Session, worker: Worker) -> None:
        self._daemon = daemon
        self._session = session
        self._worker = worker
        self._is_loaded = False
        self._compared = False  # with the other writers, in this turn

    async def run(self, turn: Turn) -> TurnReason:
        session, worker = self._session, self._worker
        worker.state = "running"
        self._expect_beat()
        try:
            order = await self._order(turn)
            await trio.lowlevel.checkpoint_if_cancelled()
        except BaseException:
            self._rest(holds_processes=self in self._daemon.writers)
            raise
        turn.worker, session.has_history = worker, True
        if order.policy.hooks and isinstance(order.job, pipe.Converse):
            session.hooked_turn = turn
        self._daemon.vitals.watch()
        try:
            ended = await worker.link.request(order)
        except LinkClosed:
            self._daemon.log.error("worker lost", session=session.id, fate=worker.fate)
            await trio.to_thread.run_sync(session_files.tidy, self._daemon.home, session.id)
            raise RpcError(
                "worker_failed", f"the session's worker {worker.fate}; the session can go on"
            ) from None
        self._rest(ended.holds_processes)
        if not self._is_loaded:
            await self._announce_status()
        session.save()
        return ended.reason

    def on_notice(self, notice: pipe.Notice) -> None:
        session = self._session
        if self._worker.dismissed:
            return  # its turn has been ended for it
        match notice:
            case pipe.Emit():
                self._append(notice.kind, notice.payload, notice.characters)
            case pipe.Beat() if self._worker.state in ("running", "waiting"):
                self._expect_beat()
            case pipe.Freeze():
                self._daemon.database.write(stored.freeze_prefix, session.record.key, notice.prefix)
            case pipe.Unburdened() if self._worker.state == "background":
                self._rest(holds_processes=False)

    async def on_request(self, request: pipe.Request[Any]) -> object:
        turn = self._session.current
        if isinstance(request, pipe.AwaitChild) and turn:
            child = self._session.children.get(request.agent_id)
            await waiting.outlast(self._daemon, turn, child)
            return None
        is_parting = isinstance(request, pipe.CallMethod) and request.is_parting
        if turn is None or (turn.stopped_as and not is_parting) or self._worker.dismissed:
            raise RpcError("stopping", "the turn has been stopped")
        if isinstance(request, pipe.CallMethod):
            result = await dispatch(self._daemon, self._session, request.method, request.params)
            return msgspec.json.encode(result)
        if isinstance(request, pipe.UseService):
            request.session_id = self._session.id
            return await self._daemon.services.request(request)
        if isinstance(request, pipe.RunChild):
            return await waiting.delegate(self._daemon, self._session, turn, request)
        if isinstance(request, pipe.Watch):
            assert self._session.child
            await self._session.child.pass_up(request)
            return None
        if isinstance(request, pipe.TakeSteering):
            return self._take_steering(turn)
        if isinstance(request, pipe.AdoptSkill):
            from snowpea.supervisor.turns.front_matter import adopt_skill

            return adopt_skill(self._session, turn, request.hooks, request.model, request.effort)
        if isinstance(request, pipe.Connect):
            assert turn.setup
            link, backends = self._worker.link, self._daemon.backends
            return backends.connect(self._session.top, turn.setup, link, request.lease_id)
        if isinstance(request, pipe.Commit):
            self._become_writer()
        await self._daemon.database.flush()  # a person, too, sees first what led to the question
        return None if isinstance(request, pipe.Commit) else await self._ask(turn, request)

    async def _ask(self, turn: Turn, request: pipe.Request[Any]) -> pipe.Refusal | Answers | None:
        daemon, session = self._daemon, self._session
        if turn.done.is_set():
            raise RpcError("stopping", "the turn has been stopped")
        async with waiting.standing_by(daemon, turn):
            if isinstance(request, pipe.AskApproval):
                return await daemon.asking.approval(session, turn, request)
            assert isinstance(request, pipe.AskQuestions)
            return await daemon.asking.questions(session, turn, request.questions)

    def _append(self, kind: str, payload: bytes, characters: int = 0) -> None:
        self._session.journal.append(kind, payload, characters)
        if self._session.child:
            self._session.child.observe(kind, payload)
        if decode := _DECODERS.get(kind):
            self._note(decode(payload))
        elif kind in timeline.REWINDS:
            self._is_loaded = False

    async def _announce_status(self) -> None:
        database, key = self._daemon.database, self._session.record.key
        await database.flush()
        for kind, payload in await database.read(timeline.status_after_rewind, key):
            self._append(kind, payload)

    def _note(self, event: events.Event) -> None:
        record, turn = self._session.record, self._session.current
        match event:
            case events.Usage():
                self._daemon.database.write(
                    usage.add, self._session.top.record.key, now_ms(), event
                )
                self._charge(event)
            case events.Context():
                record.context_used, record.context_window = event.used, event.window
            case events.Compacted() if turn:
                turn.compacted = event
            case events.Error(tool=None) if turn:
                turn.reported = RpcError(event.code, event.message)

    def _charge(self, event: events.Usage) -> None:
        """A tree has one budget. The worker at its top checks that for its own requests."""
        session, child = self._session, self._session.child
        if not (turn := child.top_turn if child else session.current):
            return
        spent = pipe.Spent(event.input_tokens + event.output_tokens, event.cost or 0)
        turn.tokens, turn.cost = turn.tokens + spent.tokens, turn.cost + spent.cost
        if child and turn.worker and isinstance(turn.job, pipe.Converse):
            turn.worker.link.post(spent)
            if (overrun := turn.job.overrun(turn.tokens, turn.cost)) and not turn.stopped_as:
                turn.failure = overrun
                self._daemon.turns.stop(session.top, turn, "budget")

    def _take_steering(self, turn: Turn) -> list[pipe.UserInput]:
        session, prompts = self._session, []
        for each in [each for each in session.queue if each.steers]:
            assert isinstance(each.job, pipe.Converse)
            session.queue.remove(each)
            session.journal.emit(
                events.TurnDequeued(each.id, "started", len(session.queue), turn.id)
            )
            each.was_queued = False
            turn.joined.append(each)
            prompts.append(each.job.prompt)
        return prompts

    def _become_writer(self) -> None:
        """Undo must know when a change may be another session's."""
        self._session.ran_tools = True
        if self._compared:
            return
        self._compared = True
        root = self._session.root
        for other in self._daemon.writers:
            theirs = other._session.root
            near = is_within(root, theirs) or is_within(theirs, root)
            if other._keeper() is not self._keeper() and near and other._worker.is_usable:
                self._mark_shared()
                other._mark_shared()
        self._daemon.writers.add(self)

    def _keeper(self) -> Session:
        """The session whose turn records this one's changes."""
        session = self._session
        while session.child and session.child.is_watched:
            session = session.child.parent
        return session

    def _mark_shared(self) -> None:
        if (turn := self._keeper().current) and not turn.is_shared:
            turn.is_shared = True
            self._keeper().journal.emit(events.SharedDirectory())

    async def _order(self, turn: Turn) -> pipe.RunTurn:
        daemon, session, setup, job = self._daemon, self._session, turn.setup, turn.job
        assert setup and job
        if not self._is_loaded:
            await self._load()
        if isinstance(job, pipe.Rewind):
            await daemon.database.flush()
            job.turns = await daemon.database.read(
                timeline.turns_for, session.record.key, job.action
            )
        settings = setup.snapshot.settings
        top = session.top
        opens: pipe.Opening | None = None
        if not session.hooked_turn:
            opens = "startup" if session.is_new else "resume"
        parts = list(daemon.parts.values())
        notes = {topic: text for part in parts for topic, text in await part.notes_for(session)}
        return pipe.RunTurn(
            turn_id=turn.id,
            job=job,
            routes=setup.routes,
            is_steered=any(each.steers for each in session.queue),
            policy=session.policy(turn.visit),
            env=setup.env | {MARKER_VARIABLE: daemon.home.marker(session.marker_name)},
            umask=setup.umask,
            secrets=daemon.secrets(),
            settings=settings,
            trust=turn.visit.trust,
            beat_sec=settings.daemon.worker_silence_sec / BEATS_IN_A_SILENCE,
            site=daemon.backends.site_of(top) if top.record.backend else None,
            can_ask=turn.visit.can_ask,
            role=setup.role,
            child=session.child.parentage() if session.child else None,
            opens=opens,
            notes=notes,
        )

    async def _load(self) -> None:
        record, database, link = self._session.record, self._daemon.database, self._worker.link
        prefix, spans = None, []
        if self._session.has_history:
            await database.flush()
            prefix = await database.read(stored.prefix_of, record.key)
            spans = await database.read(timeline.spans_in_effect, record.key)
        link.post(pipe.Load(record.id, record.workdir, prefix))
        for after, before in spans:
            has_more = True
            while has_more and not link.is_closed:
                page, has_more = await database.read(conversation, record.key, after, before)
                link.post(pipe.Replay([(event.kind, event.payload) for event in page]))
                await link.drain()
                self._expect_beat()
                after = page[-1].seq if page else after
        self._is_loaded = True

    def _expect_beat(self) -> None:
        seconds = self._daemon.settings.daemon.worker_silence_sec
        fate = f"hung for {seconds:g} s and was ended"
        if self._worker.is_usable:
            self._worker.alarm.set(seconds, lambda: self._worker.kill(fate))

    def _rest(self, holds_processes: bool) -> None:
        worker, seconds = self._worker, self._daemon.settings.daemon.hibernate_sec
        worker.state = "background" if holds_processes else "idle"
        self._compared = False
        if not worker.is_usable:
            return
        if holds_processes:
            worker.alarm.clear()
            return
        self._daemon.writers.discard(self)
        if seconds:
            worker.alarm.set(seconds, worker.dismiss)
        else:
            worker.dismiss()
