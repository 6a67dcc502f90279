from typing import Annotated, Any, Literal

from msgspec import Meta

from snowpea.config.limits import MAX_PROMPT_CHARS
from snowpea.config.models.endpoint import Effort
from snowpea.config.permissions.rules import Mode
from snowpea.rpc.events import Envelope
from snowpea.rpc.methods.base import Method, Ok
from snowpea.rpc.wire import Wire

Seq = Annotated[int, Meta(ge=0, le=2**53)]
Name = Annotated[str, Meta(max_length=200)]
PromptText = Annotated[str, Meta(max_length=MAX_PROMPT_CHARS)]
SessionKind = Literal["chat", "scheduled", "subagent", "agent"]


class Terms(Wire, kw_only=True):
    """What a client brings to a session. They hold for the turns that this connection starts."""

    env: dict[str, str] | None = None
    umask: Annotated[int, Meta(ge=0, le=0o777)] | None = None
    headless: bool = False
    can_ask: bool = True
    trust: bool = False
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    add_dirs: tuple[str, ...] = ()
    backend: str | None = None  # stays with the session


class Created(Wire):
    session_id: str
    mode: Mode
    notices: list[str]


class Create(Terms, Method[Created]):
    """Open a session and follow it.

    `env` and `umask` are those of its commands, and are held in memory only. A `headless` session
    closes with this connection. With `canAsk` false, every approval is denied at once. `trust`,
    `allow`, `deny`, `addDirs` and `backend` are the command line's options of those names.
    `agent` names a definition, whose prompt, tools and model the session takes. `maxConcurrent`
    limits its subagents. `kind` and `jobId` say what it is for, in `session.list`.
    """

    method = "session.create"
    workdir: str
    mode: Mode | None = None
    provider: Name | None = None
    model: Name | None = None
    origin_surface: Name | None = None
    agent: Name | None = None
    effort: Effort | None = None
    max_concurrent: Annotated[int, Meta(ge=1)] | None = None
    kind: Literal["chat", "scheduled", "agent"] = "chat"
    job_id: Name | None = None


class Resumed(Wire):
    session_id: str
    events: list[Envelope]
    seq: int
    reopened: bool
    notices: list[str]


class Resume(Terms, Method[Resumed]):
    """Follow a session, reopening it if it is closed. Takes the terms of `session.create`.

    The result holds the events after `afterSeq`. With `replay` false it holds none: those after
    `afterSeq`, if that is given, arrive as notifications instead.
    """

    method = "session.resume"
    session_id: str
    after_seq: Seq | None = None
    replay: bool = True


class Unsubscribe(Method[Ok]):
    """Stop following a session. A headless one closes, unless another client has a turn in it."""

    method = "session.unsubscribe"
    session_id: str


class HistoryPage(Wire):
    events: list[Envelope]
    has_more: bool


class History(Method[HistoryPage]):
    """The last events before `beforeSeq`, oldest first. Reopens and follows nothing."""

    method = "session.history"
    session_id: str
    before_seq: Seq | None = None
    limit: Annotated[int, Meta(ge=1, le=5000)] = 200


class Accepted(Wire):
    turn_id: str


class Attachment(Wire):
    """With one of `path`, `data` (base64 or a data URI) and `text`."""

    kind: Literal["file", "image", "text"] = "file"
    name: Name | None = None
    path: str | None = None
    data: str | None = None
    text: str | None = None
    mime_type: str | None = None
    size: int | None = None


class Prompt(Method[Accepted]):
    """Start a turn, or queue it behind the running one. `/name args` runs a command.

    Sending a `promptId` again returns the first turn's id and starts nothing. After
    `timeoutSec`, time in the queue included, the turn is stopped and ends as `timeout`. With
    `steer`, the text reaches the running turn's model at its next round, if it has one.
    `maxRounds`, `maxTokens` and `maxCost` end the turn as `budget`. With `outputSchema`, a JSON
    Schema, the answer is JSON that validates, or the turn fails.
    """

    method = "session.prompt"
    alias = "turn.start"
    session_id: str
    text: PromptText
    attachments: Annotated[list[Attachment], Meta(max_length=100)] | None = None
    prompt_id: Name | None = None
    timeout_sec: Annotated[float, Meta(ge=0)] | None = None
    steer: bool = False
    max_rounds: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    max_tokens: Annotated[int, Meta(ge=1, le=2**53)] | None = None
    max_cost: Annotated[float, Meta(gt=0)] | None = None
    output_schema: dict[str, Any] | None = None


class RunShell(Method[Accepted]):
    """Run a command that the user typed, as a turn with no model. The model sees it afterwards.

    It needs no approval, but plan mode and deny rules hold.
    """

    method = "session.shell"
    session_id: str
    command: Annotated[str, Meta(min_length=1, max_length=100_000)]


class Rename(Method[Ok]):
    """Give a session a title. An empty one removes it."""

    method = "session.rename"
    session_id: str
    title: Name


class Compaction(Wire):
    before: int
    after: int
    summary_chars: int


class Compact(Method[Compaction]):
    """Replace the older conversation with a summary. Refused during a turn."""

    method = "session.compact"
    session_id: str
    instructions: PromptText | None = None


class Forked(Wire):
    session_id: str


class Fork(Method[Forked]):
    """Save a new session with this one's conversation, to the end of a turn. Files are not copied.

    `turn` is a turn's id, or its number among the prompts from 1. Default: the last that ended.
    """

    method = "session.fork"
    session_id: str
    turn: str | Annotated[int, Meta(ge=1)] | None = None


class Interrupt(Method[Ok]):
    """Stop the running turn and drop the queued ones, or stop `turnId` alone."""

    method = "session.interrupt"
    alias = "turn.interrupt"
    session_id: str
    turn_id: str | None = None


class Close(Method[Ok]):
    """Stop a live session's turns and commands. It stays saved."""

    method = "session.close"
    session_id: str


class SessionRow(Wire):
    session_id: str
    workdir: str
    mode: Mode
    provider: str | None
    model: str | None
    origin_surface: str | None
    created_at: str
    seq: int
    context_used: int
    context_window: int | None
    last_prompt: str | None
    running: bool
    waiting: bool  # for a person
    live: bool
    title: str | None
    backend: str
    kind: SessionKind = "chat"
    effort: Effort | None = None
    parent_session_id: str | None = None
    job_id: str | None = None
    agent: str | None = None


class SessionList(Wire):
    sessions: list[SessionRow]


class List(Method[SessionList]):
    """Live sessions, and saved ones on request, newest first. `latest` keeps only the chat whose
    model was last prompted."""

    method = "session.list"
    include_closed: bool = False
    workdir: str | None = None
    kinds: list[SessionKind] | None = None
    latest: bool = False
    session_id: str | None = None


class Deleted(Wire):
    deleted: int


class DeleteSaved(Method[Deleted]):
    """Delete saved sessions with their files. A live session is never deleted."""

    method = "session.deleteSaved"
    session_id: str | None = None
    workdir: str | None = None
    all: bool = False


class CurrentMode(Wire):
    mode: Mode


class SetMode(Method[CurrentMode]):
    """Change the permission mode, from the next tool call on."""

    method = "session.setMode"
    session_id: str
    mode: Mode


class AddDir(Method[Ok]):
    """Treat another directory as part of the session's project."""

    method = "session.addDir"
    session_id: str
    path: str
