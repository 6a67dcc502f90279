"""The payload of each kind of `session.event`."""

from typing import Any, ClassVar, Literal

from msgspec import Raw

from snowpea.config.models.endpoint import Effort
from snowpea.config.permissions.rules import Mode
from snowpea.rpc.wire import TurnReason, Wire

# Kinds with this prefix are a worker's own records: stored in order, and never sent to clients.
PRIVATE = "_"


class Event(Wire):
    kind: ClassVar[str]


class TurnStarted(Event):
    """A turn began; `queued` says that it had to wait."""

    kind = "turn.started"
    turn_id: str
    prompt: str | None
    queued: bool


class TurnQueued(Event):
    """A prompt waits for the turn before it, or for a free worker."""

    kind = "turn.queued"
    turn_id: str
    position: int
    queued: int
    prompt: str
    waiting_for: Literal["turn", "worker"]


class TurnDequeued(Event):
    """A waiting prompt left the queue. One that steers went `into` that turn, and ends with it."""

    kind = "turn.dequeued"
    turn_id: str
    reason: Literal["started", "dropped"]
    queued: int
    into: str | None = None


class TurnDone(Event):
    """Ends every turn, exactly once. `synthetic` marks one cut off by a stop or a crash."""

    kind = "turn.done"
    turn_id: str
    reason: TurnReason
    synthetic: bool = False


class TurnUndone(Event):
    """The turn `target` was taken back: the model sees nothing from `fromSeq` to here."""

    kind = "turn.undone"
    target: str
    from_seq: int


class TurnRedone(Event):
    """The last `turn.undone` of `target` no longer holds."""

    kind = "turn.redone"
    target: str


class Attached(Wire):
    kind: Literal["image", "text"]
    name: str
    mime_type: str
    file: str  # in the session's folder under `attachments/`


class MessageUser(Event):
    """A prompt as the model gets it, with the attached texts at its end."""

    kind = "message.user"
    text: str
    attachments: tuple[Attached, ...] = ()
    steers: bool = False


class MessageReasoning(Event):
    """More of the model's reasoning, with its length so far. `seq` advances as for a delta."""

    kind = "message.reasoning"
    text: str
    chars: int


class MessageDelta(Event):
    """More of the model's text. `seq` advances by the number of its characters."""

    kind = "message.delta"
    text: str


class MessageReset(Event):
    """A request failed: discard what it streamed. It is tried again unless `retryInSec` is null."""

    kind = "message.reset"
    reason: str
    attempt: int
    retry_in_sec: float | None


class MessageDone(Event):
    """The whole of a final answer, or a command's output."""

    kind = "message.done"
    turn_id: str
    text: str
    role: Literal["assistant", "user", "system"] = "assistant"
    truncated: bool = False
    continuations: int = 0


class ToolCalled(Event):
    """A call passed the permission gate and starts."""

    kind = "tool.call"
    call_id: str
    name: str
    args: dict[str, Any]


class ToolProgress(Event):
    """Output of a command that is still running."""

    kind = "tool.progress"
    call_id: str
    name: str
    stream: Literal["stdout", "stderr"]
    chunk: str
    seq: int
    truncated: bool


class ToolResult(Event):
    """A call ended. One that was refused has no `tool.call`."""

    kind = "tool.result"
    call_id: str
    name: str
    ok: bool
    output: str
    error: str | None


class Diff(Event):
    """A file changed; `patch` is a unified diff."""

    kind = "diff"
    path: str
    patch: str


class Usage(Event):
    """One request; add them up. `inputTokens` includes the cached ones. `cost` is in US dollars,
    and null where the price is unknown."""

    kind = "usage"
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    cost: float | None
    provider: str
    model: str
    estimated: bool = False  # the reply broke off before the vendor counted it
    agent_id: str | None = None  # of the subagent that it comes from
    tool: str | None = None  # the media tool that made it; then it says nothing of the context


class Context(Event):
    """How many tokens the conversation now takes."""

    kind = "context"
    used: int
    window: int | None
    percent: float | None
    estimated: bool
    model: str | None
    provider: str | None


class Error(Event):
    """Something failed, or a call was refused; then `tool` and `args` name the call."""

    kind = "error"
    turn_id: str
    code: str
    message: str
    tool: str | None = None
    args: dict[str, Any] | None = None
    agent_id: str | None = None  # of the subagent that it comes from


class Warned(Event):
    """The turn goes on, but not as well as it might."""

    kind = "warning"
    code: str
    message: str


class Task(Wire):
    text: str
    status: Literal["pending", "in_progress", "done"] = "pending"


class TasksChanged(Event):
    """The model's whole task list."""

    kind = "tasks.changed"
    tasks: tuple[Task, ...]


class CompactionStarted(Event):
    """The conversation, of `before` tokens, is being shortened. The log keeps all of it."""

    kind = "compaction.started"
    reason: Literal["manual", "auto"]
    before: int


class Compacted(Event):
    """It now takes `after` tokens, with `kept` messages that the summary did not replace."""

    kind = "compaction"
    before: int
    after: int
    summary_chars: int
    auto: bool
    kept: int


class ModeChanged(Event):
    """The session's permission mode changed."""

    kind = "mode.changed"
    mode: Mode


class BackendChanged(Event):
    """The session's tools act on this kind of backend, from the next call on."""

    kind = "backend.changed"
    backend: str


class BackendProgress(Event):
    """A backend is slow to open, as while an image is pulled."""

    kind = "backend.progress"
    text: str


class ModelChanged(Event):
    """The model or effort changed. With `fallbackReason`, it did so for the rest of this turn."""

    kind = "model.changed"
    provider: str | None
    model: str | None
    effort: Effort | None
    effort_source: Literal["session", "model", "vendor", "default"] | None
    fallback_reason: str | None = None


SubagentStatus = Literal["queued", "running", "done", "error"]
TaskState = Literal[
    "pending", "queued", "claimed", "running", "done", "conflict", "merged", "failed"
]


class SubagentSpawned(Event):
    """A child, or a child of one, was given a task. Its `sessionId` comes with the first update."""

    kind = "subagent.spawn"
    agent_id: str
    name: str
    task: str
    title: str
    status: SubagentStatus = "queued"
    session_id: str | None = None
    parent_id: str | None = None  # the `agentId` of the child that made it


class SubagentUpdated(Event):
    """What a child is doing now."""

    kind = "subagent.update"
    agent_id: str
    name: str
    title: str
    status: SubagentStatus
    text: str
    last_text: str
    session_id: str | None = None


class TokenCount(Wire):
    input_tokens: int
    output_tokens: int


class SubagentDone(Event):
    """A child ended. `usage` covers its own children too."""

    kind = "subagent.done"
    agent_id: str
    name: str
    title: str
    ok: bool
    status: SubagentStatus
    result: str
    summary: str
    usage: TokenCount
    session_id: str | None = None
    reason: TurnReason = "complete"
    error: str | None = None


class TeamTaskUpdated(Event):
    """A task on a team's board changed."""

    kind = "team.task.update"
    team_id: str
    task_id: str
    status: TaskState
    assignee: str | None = None
    agent_n: int | None = None
    retries: int = 0
    title: str = ""


class JobDone(Event):
    """A run of a job that this session made has ended well. `sessionId` is the run's."""

    kind = "job.done"
    job_id: str
    session_id: str | None
    status: str
    text: str


class JobFailed(Event):
    """A run of a job that this session made failed, was denied or was missed."""

    kind = "job.failed"
    job_id: str
    session_id: str | None
    status: str
    text: str


class AudioSpoken(Event):
    """`text_to_speech` made this file."""

    kind = "audio.spoken"
    path: str
    mime: str
    provider: str
    voice: str | None
    played: bool


class Envelope(Wire):
    """One event of a session. `seq` rises, with gaps."""

    kind: str
    session_id: str
    seq: int
    payload: dict[str, Any]
    ts: str


class FilesChanged(Event):
    """A part of what a turn did to files, or `whole`, all of it."""

    kind = f"{PRIVATE}files"
    changes: Raw
    whole: bool
    site: str = ""  # the backend, unless that is local


class SharedDirectory(Event):
    """Another session's tools ran in this project during the turn."""

    kind = f"{PRIVATE}shared"


CHECKPOINT = f"{PRIVATE}checkpoint"  # holds the whole conversation, so a replay may start there

EVENTS = {each.kind: each for each in Event.__subclasses__() if not each.kind.startswith(PRIVATE)}
STREAMED = (MessageDelta, MessageReasoning)

# With the private records, these are all that a worker needs to rebuild its conversation.
CONVERSATION = (MessageUser, MessageDelta, MessageReset, ToolCalled, ToolResult, TasksChanged)
