"""Approvals and questions that wait for a person. They outlast connections; one answer wins."""

import contextlib
from typing import TYPE_CHECKING, Any

import msgspec
import trio
from msgspec import Struct, field

from snowpea.config.errors import ConfigError
from snowpea.config.permissions.rules import Rule, Tag
from snowpea.rpc import notifications
from snowpea.rpc.asking import (
    Answers,
    ApprovalAnswer,
    ApprovalRequest,
    Question,
    QuestionRequest,
    Risk,
)
from snowpea.rpc.errors import RpcError
from snowpea.rpc.pipe import AskApproval, Refusal
from snowpea.rpc.wire import iso_time, new_id, now_ms
from snowpea.supervisor.log import append_rotating
from snowpea.supervisor.sessions.session import Session, Turn

if TYPE_CHECKING:
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon

LOGGED_ARGUMENT_CHARS = 4000
TITLE_CHARS = 60

_RISKS: dict[Tag, Risk] = {"read": "low", "write": "medium", "network": "medium"}


class Pending(Struct, eq=False):
    asker: Session  # the request names the top of its tree, where people attend
    request: ApprovalRequest | QuestionRequest
    answer: ApprovalAnswer | Answers | None = None
    by: str = "nobody"
    asked: "Peer | None" = None
    call_id: str = ""  # of the JSON-RPC request that `asked` was sent
    resolved: trio.Event = field(default_factory=trio.Event)

    def announcement(self) -> notifications.Notification:
        if isinstance(self.request, ApprovalRequest):
            return notifications.ApprovalPending(self.request)
        return notifications.QuestionPending(self.request)

    def resolution(self) -> notifications.Notification:
        if isinstance(self.request, QuestionRequest):
            return notifications.QuestionResolved(self.request.request_id, self.by)
        decision = self.answer.decision if isinstance(self.answer, ApprovalAnswer) else "deny"
        return notifications.ApprovalResolved(self.request.request_id, decision, self.by)


class Asking:
    def __init__(self, daemon: "Daemon") -> None:
        self.pending: dict[str, Pending] = {}
        self._daemon = daemon
        self._log_writer = trio.CapacityLimiter(1)

    async def approval(self, session: Session, turn: Turn, ask: AskApproval) -> Refusal | None:
        agent = _label(session)
        request = ApprovalRequest(
            request_id=new_id("ap"),
            session_id=session.top.id,
            tool=ask.tool,
            args=ask.args,
            risk=_RISKS.get(ask.tag, "high"),
            timeout_sec=self._daemon.settings.approvals.timeout_sec,
            note=f"The subagent {agent} asks. {ask.note}" if agent else ask.note,
            agent=agent,
            preview=ask.preview,
            rules=tuple(map(str, ask.rules)),
            suggested_pattern=ask.suggested_pattern,
        )
        pending = await self._wait(session, turn, request)
        answer = pending.answer if isinstance(pending.answer, ApprovalAnswer) else None
        refusal = _refusal(request, answer, pending.by)
        await self._record(request, answer, pending.by, refusal)
        if answer and not refusal and ask.rules:
            await self._remember(session.top, answer, ask.rules)
        turn.is_unattended |= bool(refusal and refusal.ends_turn and not turn.stopped_as)
        return refusal

    async def questions(self, session: Session, turn: Turn, questions: list[Question]) -> Answers:
        timeout = self._daemon.settings.questions.timeout_sec
        request = QuestionRequest(new_id("q"), session.top.id, questions, timeout, _label(session))
        answer = (await self._wait(session, turn, request)).answer
        return Answers(answer.answers if isinstance(answer, Answers) else [])

    def respond(self, request_id: str, answer: ApprovalAnswer | Answers, by: str) -> None:
        pending = self.pending.get(request_id)
        is_approval = isinstance(answer, ApprovalAnswer)
        if pending is None or isinstance(pending.request, ApprovalRequest) != is_approval:
            raise RpcError("not_found", f"{request_id[:100]!r} is not waiting for such an answer")
        if isinstance(answer, ApprovalAnswer) and answer.pattern is not None:
            Rule.parse(answer.pattern)
        self._resolve(pending, answer, by)

    def withdraw(self, session: Session) -> None:
        for pending in [each for each in self.pending.values() if each.asker is session]:
            self._resolve(pending, None, "interrupted")

    def of(self, session_id: str | None) -> list[Pending]:
        return [
            each for each in self.pending.values() if session_id in (None, each.request.session_id)
        ]

    async def show_to(self, peer: "Peer", session: Session) -> None:
        """Send a client that has just attached what is waiting."""
        for pending in self.of(session.id):
            if session.origin is peer and not (pending.asked and pending.asked.connected):
                self._ask(peer, pending)
            elif pending.asked is not peer:
                peer.notify(pending.announcement())

    async def _wait(
        self, session: Session, turn: Turn, request: ApprovalRequest | QuestionRequest
    ) -> Pending:
        pending = Pending(session, request)
        if turn.stopped_as or not turn.visit.can_ask:
            return pending
        self.pending[request.request_id] = pending
        if peer := turn.peer if turn.visit.headless else session.top.origin:
            self._ask(peer, pending)
        self._daemon.broadcast(pending.announcement(), skip=pending.asked)
        self._count(session, +1)
        try:
            with trio.move_on_after(request.timeout_sec):
                await pending.resolved.wait()
        finally:
            self._count(session, -1)
        self._resolve(pending, None, "timeout")
        return pending

    def _count(self, session: Session, change: int) -> None:
        for each in {session, session.top}:
            each.open_questions += change
            self._daemon.sessions.changed(each)

    def _ask(self, peer: "Peer", pending: Pending) -> None:
        is_approval = isinstance(pending.request, ApprovalRequest)

        def on_reply(result: bytes) -> None:
            try:
                answer: Any = msgspec.json.decode(
                    result, type=ApprovalAnswer if is_approval else Answers
                )
                self.respond(pending.request.request_id, answer, "origin")
            except (msgspec.DecodeError, ConfigError, UnicodeDecodeError):
                declined = ApprovalAnswer(decision="deny") if is_approval else Answers([])
                self._resolve(pending, declined, "origin")

        method = "approval.request" if is_approval else "question.request"
        pending.asked, pending.call_id = peer, peer.ask(method, pending.request, on_reply)

    def _resolve(self, pending: Pending, answer: ApprovalAnswer | Answers | None, by: str) -> None:
        if self.pending.pop(pending.request.request_id, None):
            pending.answer, pending.by = answer, by
            pending.resolved.set()
            if pending.asked:
                pending.asked.forget(pending.call_id)
            self._daemon.broadcast(pending.resolution(), pending.asked if by == "origin" else None)

    async def _remember(
        self, session: Session, answer: ApprovalAnswer, rules: tuple[Rule, ...]
    ) -> None:
        if answer.scope == "once":
            return
        from snowpea.supervisor.sessions import rulebook

        for rule in rules if answer.pattern is None else [Rule.parse(answer.pattern)]:
            try:
                await rulebook.add(self._daemon, "allowlist", rule, answer.scope, session)
            except ConfigError as error:
                self._daemon.log.error("remembered for the session only", cause=str(error))
                await rulebook.add(self._daemon, "allowlist", rule, "session", session)

    async def _record(
        self,
        request: ApprovalRequest,
        answer: ApprovalAnswer | None,
        by: str,
        refusal: Refusal | None,
    ) -> None:
        row = {
            "ts": iso_time(now_ms()),
            "requestId": request.request_id,
            "sessionId": request.session_id,
            "tool": request.tool,
            "args": {
                name: value[:LOGGED_ARGUMENT_CHARS] if isinstance(value, str) else value
                for name, value in request.args.items()
            },
            "risk": request.risk,
            "decision": "deny" if refusal else "allow",
            "scope": answer.scope if answer and request.rules else "once",
            "by": by,
            "code": refusal and refusal.code,
            "unattended": by == "nobody",
        }
        path, line = self._daemon.home.approvals_log, msgspec.json.encode(row) + b"\n"
        with contextlib.suppress(OSError):  # a full disk ends the turn by itself
            await trio.to_thread.run_sync(append_rotating, path, line, limiter=self._log_writer)


def _label(session: Session) -> str | None:
    """Of a subagent."""
    child = session.child
    return f'{child.name} "{child.title[:TITLE_CHARS]}"'.lstrip() if child else None


def _refusal(request: ApprovalRequest, answer: ApprovalAnswer | None, by: str) -> Refusal | None:
    if answer and answer.decision == "allow":
        return None
    if answer:
        reason = f": {answer.reason}" if answer.reason else ""
        return Refusal(
            "approval_denied", f"the user did not allow this {request.tool} call{reason}"
        )
    if by == "timeout":
        message = f"nobody approved this {request.tool} call within {request.timeout_sec:g} s"
        return Refusal("approval_timeout", message, ends_turn=True)
    message = f"this {request.tool} call needs approval, with nobody to ask. {request.note}"
    return Refusal("approval_denied", message, ends_turn=True)
