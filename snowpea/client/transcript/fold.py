"""What each kind of event does to a transcript. A new kind needs one `case` in `Fold.apply`."""

from typing import TypeVar

from snowpea.client.decoding import SessionEvent
from snowpea.client.transcript.entries import (
    Answer,
    Compaction,
    Entry,
    Notice,
    Output,
    Prompt,
    Reasoning,
    Streamed,
    Subagent,
    Text,
    ToolCall,
)
from snowpea.client.transcript.status import Ledger
from snowpea.client.transcript.subagents import Forest
from snowpea.rpc import events

E = TypeVar("E", bound=Entry)

QUOTED_CHARS = 200

_ENDINGS = {
    "interrupted": "Interrupted.",
    "denied": "The turn ended because a call was refused.",
    "timeout": "The turn ran out of time.",
    "budget": "The turn reached its limit.",
}


class Turn:
    """All that an event needs of earlier ones. It starts afresh with each `turn.started`."""

    def __init__(self, turn_id: str | None = None, *, is_open: bool = False) -> None:
        self.id = turn_id
        self.is_open = is_open
        self.unheard: Prompt | None = None  # shown, but not yet given to the model
        self.streams: dict[type[Streamed], Streamed] = {}  # of the request under way
        self.answers: list[Answer] = []
        self.calls: dict[str, ToolCall] = {}  # those that run
        self.replaced: set[int] = set()  # the calls whose entries gave way to a subagent's
        self.refused: ToolCall | None = None
        self.finished: ToolCall | None = None
        self.compaction: Compaction | None = None
        self.steered = 0
        self.has_switched = False  # the model, so its `context` names one that is no longer chosen
        self.others: set[str] = set()  # turns that end meanwhile with nothing more to say


class Fold:
    """Adds to `entries`, and notes in `changed` the id of each that it adds, alters or removes."""

    def __init__(self, entries: list[Entry], ledger: Ledger, changed: set[int]) -> None:
        self.entries = entries
        self._ledger = ledger
        self._changed = changed
        self._turn = Turn(is_open=True)  # a page may begin inside a turn
        self._forest = Forest(self._add, self._touch)
        self._seq = 0

    @property
    def is_in_turn(self) -> bool:
        return self._turn.is_open

    def apply(self, stamped: SessionEvent) -> None:
        ledger, turn, event = self._ledger, self._turn, stamped.payload
        seq = self._seq = stamped.seq
        match event:
            case events.MessageDelta(text):
                self._stream(Answer, text)
            case events.MessageReasoning(text):
                self._stream(Reasoning, text)
            case events.MessageReset():
                self._reset(event)
            case events.MessageDone():
                self._conclude(event)
            case events.MessageUser():
                self._hear(event)
            case events.ToolCalled(call_id, name, args):
                turn.calls[call_id] = self._add(ToolCall(name, args))
            case events.ToolProgress(call_id, name, chunk=chunk):
                if call_id not in turn.calls:
                    turn.calls[call_id] = self._add(ToolCall(name, {}))
                self._touch(turn.calls[call_id]).body.add(chunk)
            case events.ToolResult():
                self._finish_call(event)
            case events.Diff() if turn.finished:
                self._touch(turn.finished).diffs += (event,)
            case events.SubagentSpawned():
                self._replace_call(self._forest.take(event), event.task)
            case events.SubagentUpdated() | events.SubagentDone():
                self._forest.take(event)
            case events.TeamTaskUpdated(status="conflict" | "merged" | "failed"):
                text = f"Task {event.task_id} ({event.title}): {event.status}"
                self._add(Notice("info" if event.status == "merged" else "warning", text))
            case events.JobDone(job_id, text=text):
                self._add(Notice("info", f"Job {job_id}: {text}"))
            case events.JobFailed(job_id, status=status, text=text):
                self._add(Notice("warning", f"Job {job_id} {status}: {text}"))
            case events.Error(agent_id=str()):
                self._add(Notice("warning", f"A subagent was refused: {event.message}", event.code))
            case events.Usage(agent_id=str()) | events.Usage(tool=str()):
                ledger.spend(seq, event)
            case events.Error(tool=str(name), args=args, message=message):
                turn.refused = self._add(ToolCall(name, args or {}, "refused", error=message))
            case events.Error(code=code, message=message):
                self._add(Notice("error", message, code))
            case events.Warned(code, message):
                self._add(Notice("warning", message, code))
            case events.BackendProgress(text):
                self._add(Notice("info", text))
            case events.TurnStarted(turn_id, prompt, queued):
                self._turn = Turn(turn_id, is_open=True)
                self._turn.unheard = self._add(Prompt(prompt or "", queued=queued))
                ledger.set(seq, running=True)
            case events.TurnQueued(turn_id):
                ledger.queued[turn_id] = event.prompt
                ledger.set_waiting(seq, turn_id, event)
            case events.TurnDequeued():
                self._dequeue(event)
            case events.TurnDone():
                self._end_turn(event)
            case events.TurnUndone(target) | events.TurnRedone(target):
                ledger.set_undone(seq, target, isinstance(event, events.TurnUndone))
                for entry in self.entries:
                    if entry.turn_id == target:
                        self._touch(entry).undone = ledger.undone[target]
            case events.CompactionStarted(reason, before):
                turn.compaction = self._add(Compaction(before, reason == "auto"))
            case events.Compacted(before, after, auto=auto):
                entry = self._touch(turn.compaction or self._add(Compaction(before, auto)))
                entry.after, entry.running, turn.compaction = after, False, None
            case events.Usage():
                self._end_streams()
                ledger.spend(seq, event)
                if event.input_tokens:  # `context` comes only at the turn's end
                    ledger.set(seq, context_used=event.input_tokens + event.output_tokens)
            case events.Context(used, window, model=model, provider=provider):
                ledger.set(seq, context_used=used, context_window=window)
                if provider and not turn.has_switched:  # an undo back to the start names none
                    ledger.set(seq, provider=provider, model=model)
            case events.ModelChanged(provider, model, fallback_reason=str(reason)):
                ledger.set(seq, provider=provider, model=model)
                self._add(Notice("warning", f"Falling back to {provider}:{model}. {reason}"))
            case events.ModelChanged(provider, model, effort):
                turn.has_switched = turn.id is not None
                ledger.set(seq, provider=provider, model=model, effort=effort)
            case events.ModeChanged(mode):
                ledger.set(seq, mode=mode)
            case events.BackendChanged(backend):
                ledger.set(seq, backend=backend)
            case events.TasksChanged(tasks):
                ledger.set(seq, tasks=tasks)

    def _add(self, entry: E, entry_id: int | None = None) -> E:
        entry.id, entry.turn_id = entry_id or self._seq, self._turn.id
        entry.undone = self._ledger.undone.get(entry.turn_id or "", False)
        self.entries.append(entry)
        return self._touch(entry)

    def _touch(self, entry: E) -> E:
        self._changed.add(entry.id)
        return entry

    def _remove(self, entry: Entry) -> None:
        places = reversed(range(len(self.entries)))
        del self.entries[next(place for place in places if self.entries[place] is entry)]
        self._touch(entry)

    def _replace_call(self, child: Subagent, task: str) -> None:
        """A subagent's entry says all that the call which made it would."""
        for call in () if child.depth else self._turn.calls.values():
            if call.args.get("task") == task and call.id not in self._turn.replaced:
                self._turn.replaced.add(call.id)
                return self._remove(call)

    def _stream(self, kind: type[Streamed], text: str) -> None:
        streams = self._turn.streams
        if kind not in streams:
            # The `seq` of its first character, which merging deltas does not change.
            streams[kind] = self._add(kind(), self._seq - len(text) + 1)
        for entry in streams.values():  # reasoning pauses while the answer is written
            if entry.streaming != (is_this := type(entry) is kind):
                self._touch(entry).streaming = is_this
        self._touch(streams[kind]).body.add(text)

    def _end_streams(self) -> None:
        for entry in self._turn.streams.values():
            self._touch(entry).streaming = False
            if isinstance(entry, Answer):
                self._turn.answers.append(entry)
        self._turn.streams = {}

    def _reset(self, event: events.MessageReset) -> None:
        for entry in self._turn.streams.values():
            self._remove(entry)
        self._turn.streams = {}
        if event.retry_in_sec is not None:
            text = f"Trying again in {event.retry_in_sec:.1f} s: {event.reason}"
            self._add(Notice("warning", text, "retry"))

    def _conclude(self, event: events.MessageDone) -> None:
        turn = self._turn
        if turn.id == event.turn_id:  # a report that no model wrote has no `usage` to end it
            self._end_streams()
        parts = turn.answers[-1 - event.continuations :]
        is_answer = turn.id == event.turn_id or turn.id is None
        if is_answer and parts and event.text.endswith(parts[-1].text):
            for continuation in parts[1:]:
                self._remove(continuation)
            answer = self._touch(parts[0])
            answer.body, answer.truncated, turn.answers = Text(event.text), event.truncated, []
            return
        if turn.id != event.turn_id:
            turn.others.add(event.turn_id)
        if event.text:
            self._add(Output(event.text))

    def _hear(self, event: events.MessageUser) -> None:
        turn = self._turn
        if turn.unheard:
            self._touch(turn.unheard).attachments, turn.unheard = event.attachments, None
            return
        text = event.text
        for first in event.attachments[:1]:
            text = text.partition(f"[Attached {first.kind}: {first.name}]")[0].removesuffix("\n\n")
        self._add(Prompt(text, event.attachments, steered=turn.steered > 0))

    def _finish_call(self, event: events.ToolResult) -> None:
        turn = self._turn
        call = turn.calls.pop(event.call_id, None)
        if call is None and turn.refused:
            turn.refused = None
            return
        call = turn.finished = self._touch(call or self._add(ToolCall(event.name, {})))
        call.state, call.error = "ok" if event.ok else "failed", event.error
        if event.output or event.ok:  # else what it printed before it was stopped says more
            call.body = Text(event.output)

    def _dequeue(self, event: events.TurnDequeued) -> None:
        self._ledger.set_waiting(self._seq, event.turn_id, None)
        self._ledger.dequeued.add(event.turn_id)
        if event.into:
            self._turn.steered += 1
            self._turn.others.add(event.turn_id)
        elif event.reason == "dropped":
            self._drop(event.turn_id)

    def _drop(self, turn_id: str) -> None:
        self._turn.others.add(turn_id)
        text = self._ledger.queued.get(turn_id, "")
        quoted = f": {text[:QUOTED_CHARS]}{'…' * (len(text) > QUOTED_CHARS)}" if text else "."
        self._add(Notice("info", f"A queued prompt was dropped{quoted}", "dropped"))

    def _end_turn(self, event: events.TurnDone) -> None:
        turn, ledger = self._turn, self._ledger
        ledger.set_waiting(self._seq, event.turn_id, None)
        was_waiting = event.turn_id in ledger.queued and event.turn_id not in ledger.dequeued
        if was_waiting and event.synthetic and event.turn_id != turn.id:  # a crash dequeues nothing
            self._drop(event.turn_id)
        if not turn.is_open or event.turn_id in turn.others or turn.id not in (None, event.turn_id):
            return
        self._end_streams()
        for call in turn.calls.values():
            self._touch(call).state = "unknown"
        if turn.compaction:
            self._touch(turn.compaction).running = False
        if event.synthetic:
            self._forest.cut_off()
            self._add(Notice("warning", "The daemon stopped during this turn.", event.reason))
        elif event.reason not in ("complete", "error"):  # an error has had its own entry
            text = _ENDINGS.get(event.reason, f"The turn ended: {event.reason}.")
            self._add(Notice("info", text, event.reason))
        self._turn = Turn()
        self._ledger.set(self._seq, running=False)
