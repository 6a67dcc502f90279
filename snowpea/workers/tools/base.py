"""A tool is a Struct of its arguments, with a permission tag and a function."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct, field

from snowpea.config.permissions.rules import Tag
from snowpea.rpc.asking import Answer, Question
from snowpea.rpc.backend import Kind
from snowpea.rpc.backend import Stream as Stream
from snowpea.rpc.events import Task
from snowpea.workers.permissions.access import Access

if TYPE_CHECKING:
    from snowpea.workers.state import SessionState
    from snowpea.workers.tools.workspace import Workspace


class ToolError(Exception):
    """The call failed in a way that the model can understand and mend."""


class Outcome(Struct):
    output: str
    error: str | None = None  # set when the call failed
    diff: tuple[str, str] | None = None  # path and unified patch
    seen: tuple[str, str] | None = None  # resolved path, and the digest that the model now knows
    tasks: tuple[Task, ...] | None = None


class ToolContext(Struct, frozen=True):
    """What one call may use."""

    call_id: str
    workspace: "Workspace"
    progress: Callable[[Stream, str, bool], Awaitable[None]]  # stream, chunk, truncated
    ask: Callable[[list[Question]], Awaitable[list[Answer]]]  # no answers: nobody answered
    state: "SessionState"
    # What `access` last found for a path, which saves `run` a round trip.
    found: dict[str, tuple[str, Kind | None]] = field(default_factory=dict)


class Tool(Struct, rename="camel"):
    """The docstring of a subclass is the description that the model reads."""

    name: ClassVar[str]
    category: ClassVar[str]
    tag: ClassVar[Tag]

    async def access(self, context: ToolContext) -> Access:
        """What the call would touch. Changes nothing."""
        return Access()

    async def preview(self, context: ToolContext) -> str:
        """The command or diff to show a person who is asked to approve. Changes nothing."""
        return ""

    async def run(self, context: ToolContext) -> Outcome:
        raise NotImplementedError
