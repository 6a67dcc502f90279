"""How a worker has subagents run, and what theirs know of it."""

from typing import Any

from msgspec import Struct

from snowpea.config.permissions.rules import Rule
from snowpea.config.permissions.tool_names import names_tool
from snowpea.rpc.events import Attached
from snowpea.rpc.pipe.base import Notice, Request
from snowpea.rpc.wire import TurnReason


class Role(Struct, frozen=True):
    """What an agent's definition makes of a session."""

    prompt: str = ""
    only: tuple[str, ...] | None = None  # patterns of tools
    without: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()  # to load at the start

    def allows(self, tool: str) -> bool:
        def is_in(patterns: tuple[str, ...]) -> bool:
            return any(names_tool(pattern, tool) for pattern in patterns)

        return (self.only is None or is_in(self.only)) and not is_in(self.without)


class Parentage(Struct, frozen=True):
    """What a subagent's worker knows of its place in the tree."""

    agent_id: str
    agent: str  # empty for a general one
    top_session_id: str
    top_places: tuple[str, str]  # that session's root and working directory, whose agents count
    is_watched: bool  # an ancestor records its changes, for undo
    place: tuple[str, str] | None  # a working directory and root of its own, on the backend


class ChildResult(Struct):
    agent_id: str
    session_id: str | None  # None if it never started
    reason: TurnReason
    text: str  # its report, or else the last that it said
    error: str | None
    code: str = "worker_failed"  # of that error
    worktree_note: str = ""  # where an isolated one has left its work

    @property
    def ok(self) -> bool:
        return self.reason == "complete"

    @property
    def report(self) -> str:
        return f"{self.text}\n\n[{self.worktree_note}]" if self.worktree_note else self.text


NEEDS_WORKTREE = "needs_worktree"  # the error that asks for a RunChild again, with a `workdir`


class RunChild(Request[ChildResult]):
    can_be_abandoned = True
    agent_id: str
    task: str
    agent: str | None = None
    title: str = ""
    tools: tuple[str, ...] | None = None
    model: str | None = None
    workdir: str | None = None
    timeout: float | None = None
    output_schema: dict[str, Any] | None = None
    attachments: tuple[Attached, ...] = ()
    team_only: bool = False
    in_place: bool = False  # whatever `isolation` its agent asks for
    skill: str | None = None  # that the task is made of, and whose front matter holds for it
    deny: tuple[Rule, ...] = ()  # that only the parent's worker knows, such as a skill's


class AwaitChild(Request[None]):
    """Answered once a child that was abandoned has stopped."""

    agent_id: str


class Watch(Request[None]):
    """From a subagent to an ancestor, before a call that may change files, and after an edit."""

    can_be_abandoned = True
    access: bytes  # pickled, since names of files need not be UTF-8
    has_run: bool = False


class Spent(Notice):
    """By a subagent, which counts against the budget of the turn at the top."""

    tokens: int
    cost: float
