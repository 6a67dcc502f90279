"""A session's prompts: queued, run in order, and each ended by exactly one `turn.done`."""

from typing import TYPE_CHECKING

import trio

from snowpea.config.errors import ConfigError
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Error, MessageDone, TurnDequeued, TurnDone, TurnQueued, Warned
from snowpea.rpc.methods.sessions import Prompt
from snowpea.rpc.pipe import Converse, Job, Steering, StopTurn
from snowpea.rpc.wire import TurnReason
from snowpea.supervisor.sessions.session import Session, Turn
from snowpea.supervisor.store import sessions as stored
from snowpea.supervisor.turns.intake import accept, command_of, prepare
from snowpea.supervisor.turns.running import run_in_worker

if TYPE_CHECKING:
    from snowpea.supervisor.children.child import Child
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon

STOP_GRACE_SEC = 7  # for a worker to end its commands and record what they changed


class Turns:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon

    async def submit(
        self, session: Session, peer: "Peer", prompt: Prompt, job: Job | None = None
    ) -> Turn | str:
        """Returns once a crash can no longer lose the turn, and before its first event.

        For a prompt that was sent before, that is the id of the turn which it started then.
        """
        await session.admission.acquire()
        try:
            turn = await accept(self._daemon, session, peer, prompt, job)
        except BaseException:
            session.admission.release()
            raise
        if isinstance(turn, str):
            session.admission.release()
            return turn
        self._daemon.start(self._admit, session, turn, prompt)
        if prompt.timeout_sec is not None:
            self._daemon.start(self._time_out, session, turn, prompt.timeout_sec)
        return turn

    async def interrupt(
        self, session: Session, turn_id: str | None = None, reason: TurnReason = "interrupted"
    ) -> None:
        async with session.admission:  # a prompt that came first is stopped too
            for turn in session.unfinished:
                if turn_id in (None, turn.id):
                    self.stop(session, turn, reason)
                for steering in [each for each in turn.joined if each.id == turn_id]:
                    turn.joined.remove(steering)  # the turn that it joined is not its to stop
                    self._finish(session, steering, reason)
            for child in session.children.values() if turn_id is None else ():
                self.stop_child(child)

    async def interrupt_those_of(self, session: Session, peer: "Peer") -> None:
        async with session.admission:
            for turn in session.unfinished:
                if turn.peer is peer:
                    self.stop(session, turn, "interrupted")

    def fail_all(self, failure: RpcError) -> None:
        for session in self._daemon.sessions.live.values():
            for turn in session.unfinished:
                turn.failure = turn.failure or failure
                self.stop(session, turn, "error")

    def stop(self, session: Session, turn: Turn, reason: TurnReason) -> None:
        if turn.stopped_as or turn.done.is_set():
            return
        turn.stopped_as = reason
        for child in session.children.values():
            if child.parent_turn is turn:
                self.stop_child(child)
        if turn is not session.current:
            session.queue.remove(turn)
            self._finish(session, turn, reason)
        elif turn.worker:
            turn.worker.link.post(StopTurn())
            turn.scope.relative_deadline = STOP_GRACE_SEC
            self._daemon.asking.withdraw(session)
        else:
            turn.scope.cancel()

    def stop_child(self, child: "Child") -> None:
        child.is_unwanted = True
        child.woken.set()
        if child.session and child.session.current is child.turn:
            self.stop(child.session, child.turn, "interrupted")

    async def end_children(self, session: Session, turn: Turn | None = None) -> None:
        """Those of one turn, or all."""
        ending = [each for each in session.children.values() if turn in (None, each.parent_turn)]
        for child in ending:
            self.stop_child(child)
        for child in ending:
            await child.ended.wait()

    def failure_of(self, error: Exception) -> RpcError:
        if isinstance(error, ConfigError):
            return RpcError("invalid_params", str(error))
        return self._daemon.as_rpc_error(error)

    async def _time_out(self, session: Session, turn: Turn, seconds: float) -> None:
        with trio.move_on_after(seconds):
            return await turn.done.wait()
        await self.interrupt(session, turn.id, "timeout")

    async def _admit(self, session: Session, turn: Turn, prompt: Prompt) -> None:
        try:
            if request := command_of(session, turn, prompt):
                outcome = await self._daemon.utility.request(request)
                if prompt.attachments and not isinstance(outcome.job, Converse):
                    session.journal.emit(Warned("unused", f"/{request.name} uses no attachments."))
                if outcome.job is None:
                    session.journal.emit(MessageDone(turn.id, outcome.text))
                    return self._finish(session, turn, "complete")
                await prepare(self._daemon, session, turn, outcome.job, prompt)
            self.enqueue(session, turn)
        except Exception as error:
            self._fail(session, turn, error)
        finally:
            session.admission.release()

    def enqueue(self, session: Session, turn: Turn) -> None:
        if session.current is None:
            session.current, session.settled = turn, trio.Event()
            self._daemon.start(self._work_through, session)
            return
        session.queue.append(turn)
        turn.was_queued = True
        count = len(session.queue)
        session.journal.emit(TurnQueued(turn.id, count, count, turn.text, "turn"))
        if turn.steers and session.current.worker:
            session.current.worker.link.post(Steering())

    async def _work_through(self, session: Session) -> None:
        self._daemon.sessions.changed(session)
        while turn := session.current:
            try:
                self._finish(session, turn, await run_in_worker(self._daemon, session, turn))
            except Exception as error:
                self._fail(session, turn, error)
            session.current = session.queue.popleft() if session.queue else None
        session.settled.set()
        self._daemon.sessions.changed(session)

    def _fail(self, session: Session, turn: Turn, error: Exception) -> None:
        turn.failure = self.failure_of(error)
        self._finish(session, turn, "error")

    def _finish(self, session: Session, turn: Turn, reason: TurnReason) -> None:
        journal = session.journal
        if turn.was_queued:  # and so it never started
            journal.emit(TurnDequeued(turn.id, "dropped", len(session.queue)))
        is_spent = reason == "budget" and not turn.reported
        if turn.failure and (reason == "error" or is_spent):
            journal.emit(Error(turn.id, turn.failure.code, turn.failure.message))
        cut_off = reason == "interrupted" and self._daemon.is_cutting_off
        for each in (*turn.joined, turn):
            journal.emit(TurnDone(each.id, reason, synthetic=cut_off))
            journal.database.write(stored.close_turn, each.id)
            each.reason = reason
            each.done.set()
        self._daemon.log.info("turn done", session=session.id, turn=turn.id, reason=reason)
