"""One subagent, from the call that asks for it to its result, and what its ancestors see of it."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
import trio
from msgspec import Struct, field
from msgspec.structs import replace

from snowpea.config.models.choice import Pin
from snowpea.config.permissions.rules import Mode
from snowpea.config.text import one_line
from snowpea.rpc import events, pipe
from snowpea.rpc.link import LinkClosed
from snowpea.rpc.wire import TurnReason
from snowpea.supervisor.sessions.session import Session, Setup, Turn

DELEGATE = "delegate_task"
LINE_CHARS = 200
MAX_REMARK_CHARS = 20_000

_CAUSES: dict[TurnReason, str] = {
    "interrupted": "it was interrupted",
    "timeout": "it ran out of time",
    "budget": "it used all its tool rounds",
    "denied": "its calls were refused",
    "error": "it failed",
}


class _Subject(Struct):
    """The arguments that say what a call is about. The others, often large, stay undecoded."""

    command: object = ""
    pattern: object = ""
    path: object = ""
    query: object = ""
    url: object = ""


class _Call(Struct):
    name: str
    args: _Subject


class Child(Struct, eq=False):
    order: pipe.RunChild
    parent: Session
    parent_turn: Turn
    turn: Turn  # its own
    setup: Setup
    pin: Pin
    depth: int  # 1 for a child of the top session
    is_admitted: bool = False  # past its parent's limit on those that run at once
    is_unwanted: bool = False
    woken: trio.Event = field(default_factory=trio.Event)  # by either of those
    session: Session | None = None
    place: tuple[str, str] | None = None  # if not the top session's
    ended: trio.Event = field(default_factory=trio.Event)
    result: pipe.ChildResult | None = None
    tokens: events.TokenCount = field(default_factory=lambda: events.TokenCount(0, 0))
    remark: str = ""  # the last that its model said
    is_speaking: bool = False
    refusal: str | None = None

    @property
    def id(self) -> str:
        return self.order.agent_id

    @property
    def session_id(self) -> str | None:
        return self.session.id if self.session else None

    @property
    def name(self) -> str:
        return self.setup.agent.name if self.setup.agent else ""

    @property
    def title(self) -> str:
        return one_line(self.order.title or self.order.task, LINE_CHARS)

    @property
    def mode(self) -> Mode | None:
        return self.setup.agent.mode if self.setup.agent else None

    @property
    def is_watched(self) -> bool:
        """Whether its changes to files are part of its parent's turn."""
        return self.order.workdir is None and self.parent_turn.worker is not None

    @property
    def top_turn(self) -> Turn:
        return [*self.lineage()][-1].parent_turn

    def lineage(self) -> Iterator["Child"]:
        """Itself, and then each ancestor that is a subagent too."""
        child: Child | None = self
        while child:
            yield child
            child = child.parent.child

    def parentage(self) -> pipe.Parentage:
        top = self.parent.top
        places = top.root, top.record.workdir
        return pipe.Parentage(self.id, self.name, top.id, places, self.is_watched, self.place)

    async def pass_up(self, watch: pipe.Watch) -> None:
        assert self.parent_turn.worker
        with suppress(LinkClosed):  # then this one is about to be stopped
            await self.parent_turn.worker.link.request(watch)

    def announce(self) -> None:
        parent_id = self.parent.child.id if self.parent.child else None
        self._tell_ancestors(
            events.SubagentSpawned(
                self.id, self.name, self.order.task, self.title, parent_id=parent_id
            )
        )

    def observe(self, kind: str, payload: bytes) -> None:
        """Take an event of its session."""
        decode = msgspec.json.decode
        match kind:
            case events.MessageDelta.kind:
                said = self.remark if self.is_speaking else ""
                self.remark = said + decode(payload, type=events.MessageDelta).text
                self.remark, self.is_speaking = self.remark[-MAX_REMARK_CHARS:], True
            case events.MessageDone.kind:
                self.remark = decode(payload, type=events.MessageDone).text
            case events.ToolCalled.kind if (call := decode(payload, type=_Call)).name != DELEGATE:
                subject = next(filter(None, msgspec.structs.astuple(call.args)), "")
                self.show_activity(f"{call.name} {subject}")
            case events.Usage.kind:
                self._pass_on_usage(decode(payload, type=events.Usage))
            case events.Error.kind if (error := decode(payload, type=events.Error)).tool:
                self.refusal = error.message
                for each in self.lineage():
                    refusal = replace(error, turn_id=each.parent_turn.id, agent_id=self.id)
                    each.parent.journal.emit(refusal)

    def show_activity(self, text: str) -> None:
        self._tell_ancestors(
            events.SubagentUpdated(
                agent_id=self.id,
                name=self.name,
                title=self.title,
                status="running",
                text=one_line(text, LINE_CHARS),
                last_text=one_line(self.remark, LINE_CHARS),
                session_id=self.session_id,
            )
        )

    def end(self, reason: TurnReason) -> None:
        failure = self.turn.failure or self.turn.reported
        cause = failure.message if failure else self.refusal if reason == "denied" else None
        error = None if reason == "complete" else cause or _CAUSES[reason]
        self.result = pipe.ChildResult(self.id, self.session_id, reason, self.remark, error)
        if failure or reason == "budget":
            self.result.code = failure.code if failure else reason
        self._tell_ancestors(
            events.SubagentDone(
                agent_id=self.id,
                name=self.name,
                title=self.title,
                ok=self.result.ok,
                status="done" if self.result.ok else "error",
                result=self.remark,
                summary=one_line(error or self.remark, LINE_CHARS),
                usage=self.tokens,
                session_id=self.session_id,
                reason=reason,
                error=error,
            )
        )
        self.ended.set()

    def _pass_on_usage(self, usage: events.Usage) -> None:
        self.is_speaking = False
        self._tell_ancestors(replace(usage, agent_id=self.id))
        for each in self.lineage():
            each.tokens.input_tokens += usage.input_tokens
            each.tokens.output_tokens += usage.output_tokens

    def _tell_ancestors(self, event: events.Event) -> None:
        payload = msgspec.json.encode(event)
        for each in self.lineage():
            each.parent.journal.append(event.kind, payload)
