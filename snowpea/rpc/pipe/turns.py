"""What passes between the supervisor and a session's worker, in and around a turn."""

from typing import Any, Literal

from msgspec import Struct

from snowpea.config.models.endpoint import Route
from snowpea.config.permissions.rules import Hook, Policy, Rule, Tag
from snowpea.config.settings.schema import Settings
from snowpea.rpc.asking import Answers, Question
from snowpea.rpc.pipe.base import Notice, Request
from snowpea.rpc.pipe.children import Parentage, Role
from snowpea.rpc.pipe.jobs import Job, UserInput
from snowpea.rpc.wire import TurnReason


class Load(Notice):
    """Binds a worker to its session. Sent again, it empties the conversation for a new replay."""

    session_id: str
    workdir: str
    prefix: bytes | None


class Replay(Notice):
    """Stored events, as kinds and JSON payloads."""

    events: list[tuple[str, bytes]]


class Freeze(Notice):
    """The system prompt and tool list that this session keeps for good."""

    prefix: bytes


class Emit(Notice):
    kind: str
    payload: bytes  # JSON, stored and forwarded as it is
    characters: int = 0  # of a delta


class Beat(Notice):
    """The worker's event loop is alive."""


class Unburdened(Notice):
    """The last background command of an idle worker has ended."""


class SetPolicy(Notice):
    policy: Policy


class Site(Struct, frozen=True):
    """A backend that is not local."""

    lease_id: str
    kind: str
    name: str
    mirrors_workdir: bool  # it sees the session's directory, at the same path


class SetSite(Notice):
    site: Site | None


class StopTurn(Notice):
    pass


class Steering(Notice):
    """A prompt waits to join the running turn."""


Opening = Literal["startup", "resume"]


class TurnEnded(Struct):
    reason: TurnReason
    holds_processes: bool


class RunTurn(Request[TurnEnded]):
    turn_id: str
    job: Job
    routes: list[Route]
    is_steered: bool
    policy: Policy
    env: dict[str, str]
    umask: int
    secrets: list[str]
    settings: Settings
    beat_sec: float
    site: Site | None = None
    trust: bool = False  # the run was started with --trust
    can_ask: bool = True
    role: Role = Role()
    child: Parentage | None = None
    opens: Opening | None = None  # set until a turn has run the hooks for that
    notes: dict[str, str] = {}  # by topic, for a conversation that has yet to hear of it


class Connect(Request[bool]):
    """If true, the answer comes with a socket to the backend's service."""

    lease_id: str


class TakeSteering(Request[list[UserInput]]):
    pass


class AdoptSkill(Request[list[Route]]):
    """Adds a skill's hooks to the session. Any routes in the answer are to its model."""

    hooks: tuple[Hook, ...]
    model: str
    effort: str


class Commit(Request[None]):
    """Answered once every event before it is in the database."""


class Refusal(Struct):
    code: str
    message: str
    ends_turn: bool = False


class AskApproval(Request[Refusal | None]):
    tool: str
    args: dict[str, Any]
    tag: Tag
    note: str
    preview: str
    rules: tuple[Rule, ...]
    suggested_pattern: str | None


class AskQuestions(Request[Answers]):
    questions: list[Question]
