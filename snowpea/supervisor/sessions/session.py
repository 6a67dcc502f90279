"""The state of a live session, of each client's visit to it, and of its turns."""

import os
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

import trio
from msgspec import Struct, field, structs

from snowpea.config.models.endpoint import Route
from snowpea.config.permissions.rules import Mode, Policy, Rule
from snowpea.config.projects.file_rules import FileRules
from snowpea.config.projects.project import Project
from snowpea.config.settings.snapshot import Snapshot
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Compacted
from snowpea.rpc.pipe import Job, Role, SetPolicy
from snowpea.rpc.wire import TurnReason
from snowpea.supervisor.processes.worker import Worker
from snowpea.supervisor.sessions.journal import Journal
from snowpea.supervisor.store import sessions

if TYPE_CHECKING:
    from snowpea.config.extensions.agents import AgentDefinition
    from snowpea.supervisor.agents import Catalogue
    from snowpea.supervisor.children.child import Child
    from snowpea.supervisor.clients.peer import Peer

_STRICTEST_FIRST: tuple[Mode, ...] = ("plan", "accept", "auto")


def stricter(mode: Mode, other: Mode | None) -> Mode:
    return min(mode, other or mode, key=_STRICTEST_FIRST.index)


class Visit(Struct, frozen=True):
    """The terms on which one connection uses a session."""

    env: dict[str, str] | None = None
    umask: int | None = None
    headless: bool = False
    can_ask: bool = True
    trust: bool = False
    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    added_dirs: tuple[str, ...] = ()
    trusted: FileRules = FileRules()  # what --trust took from the project's files


class Setup(Struct, frozen=True):
    """What a turn runs with, as of when its prompt came."""

    snapshot: Snapshot
    project: Project
    env: dict[str, str]
    umask: int
    routes: list[Route] = []
    agent: "AgentDefinition | None" = None
    role: Role = Role()


class Turn(Struct, eq=False):
    id: str
    text: str  # as typed
    peer: "Peer | None"
    visit: Visit
    job: Job | None = None  # None until a command has said what it is
    setup: Setup | None = None
    steers: bool = False
    joined: "list[Turn]" = []  # those that steered it
    waits: int = 0  # for people and for subagents
    was_queued: bool = False
    is_shared: bool = False  # another session's tools ran in the project meanwhile
    stopped_as: TurnReason | None = None
    reason: TurnReason | None = None  # once it is done
    is_unattended: bool = False  # an approval found nobody, which ends its ancestors too
    failure: RpcError | None = None
    reported: RpcError | None = None  # a failure that its worker has already announced
    compacted: Compacted | None = None
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    done: trio.Event = field(default_factory=trio.Event)
    worker: Worker | None = None  # once that has been told to run it
    # These count for its whole tree of subagents.
    tokens: int = 0
    cost: float = 0
    descendants: int = 0
    catalogue: "Catalogue | None" = None
    reading: trio.Lock = field(default_factory=trio.Lock)  # the catalogue


def _new_opening() -> str:
    return os.urandom(4).hex()


def _set_event() -> trio.Event:
    event = trio.Event()
    event.set()
    return event


class Session(Struct, eq=False):
    record: sessions.SessionRecord
    journal: Journal
    root: str
    rules: FileRules
    first_visit: Visit  # its environment serves the clients that bring none
    has_history: bool
    origin: "Peer | None" = None  # who is asked for approvals
    owner: "Peer | None" = None  # the headless connection that it closes with
    visits: dict["Peer", Visit] = field(default_factory=dict)
    admission: trio.Semaphore = field(default_factory=lambda: trio.Semaphore(1))
    queue: deque[Turn] = field(default_factory=deque)
    current: Turn | None = None
    settled: trio.Event = field(default_factory=_set_event)  # no turn runs or waits
    worker: Worker | None = None
    opening: str = field(default_factory=_new_opening)
    is_new: bool = False  # not reopened
    ran_tools: bool = False
    open_questions: int = 0  # at the top of a tree, its subagents' too
    is_closing: bool = False
    closed: trio.Event = field(default_factory=trio.Event)
    hooked_turn: Turn | None = None  # the last conversation with hooks; the end runs on its terms
    child: "Child | None" = None  # what it is to its parent, while it works for one
    children: "dict[str, Child]" = field(default_factory=dict)  # unfinished, the oldest first

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def top(self) -> "Session":
        """The root of its tree, which has the backend and the person to ask."""
        return self.child.parent.top if self.child else self

    def tree(self) -> Iterator["Session"]:
        """Itself and its live descendants, parents first."""
        yield self
        for child in self.children.values():
            yield from child.session.tree() if child.session else ()

    @property
    def marker_name(self) -> str:
        """Differs after each reopening, which must not shelter what the last one left."""
        return f"{self.id}.{self.opening}"

    @property
    def unfinished(self) -> list[Turn]:
        return [*self.queue, *filter(None, [self.current])]

    def disown_processes(self) -> None:
        """The next sweep ends all that its commands have started so far."""
        self.opening = _new_opening()

    def save(self) -> None:
        self.journal.database.write(sessions.save, structs.replace(self.record))

    def env_for(self, peer: "Peer | None") -> dict[str, str] | None:
        """None if no client has brought one."""
        visit = self.visits.get(peer) if peer else None
        return self.first_visit.env if visit is None or visit.env is None else visit.env

    def policy(self, visit: Visit) -> Policy:
        record = self.record
        if self.child:
            theirs = self.child.parent.policy(visit)
            return structs.replace(theirs, mode=record.mode, roots=(self.root, *theirs.roots[1:]))
        own = Policy(
            record.mode,
            (self.root, *record.added_dirs, *visit.added_dirs),
            (*record.allowlist, *visit.allow),
            (*record.denylist, *visit.deny),
        )
        return self.rules.added_to(visit.trusted.added_to(own))

    def share_policy(self) -> None:
        """A change counts from the next call of the running turn, and of each subagent."""
        for session in self.tree():
            if child := session.child:
                session.record.mode = stricter(child.parent.record.mode, child.mode)
            if (turn := session.current) and turn.worker:
                turn.worker.link.post(SetPolicy(session.policy(turn.visit)))
