"""What a worker holds of its session. All of it can be rebuilt from the supervisor."""

import zlib
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from snowpea.config.permissions.rules import Policy
from snowpea.rpc.asking import Answer, Question
from snowpea.rpc.events import STREAMED, Event, MessageDelta, MessageDone
from snowpea.rpc.link import Link
from snowpea.rpc.pipe import AskQuestions, Emit, RunTurn
from snowpea.workers.backends.sites import Sites
from snowpea.workers.context.history import History
from snowpea.workers.conversation import Prefix
from snowpea.workers.permissions.gate import Gate
from snowpea.workers.records import Note, Replied
from snowpea.workers.tools.toolbox import Toolbox
from snowpea.workers.tools.workspace import Workspace

if TYPE_CHECKING:
    from snowpea.workers.calls import Calls
    from snowpea.workers.hooks.inputs import Transcribed
    from snowpea.workers.model import Model


class SessionState(Struct):
    link: Link
    prefix: Prefix
    history: History
    workspace: Workspace
    policy: Policy
    gate: Gate
    prefix_tokens: int
    sites: Sites
    order: RunTurn  # of the running turn, or of the last
    is_steered: bool = False  # a prompt waits to join the turn
    calls: "Calls | None" = None  # those of the running turn
    model: "Model | None" = None  # of the running turn, or of the last
    transcribed: "Transcribed | None" = None  # for hooks

    @property
    def tokens_used(self) -> int:
        other = self.history.other_tokens
        return self.history.tokens + (self.prefix_tokens if other is None else other)

    @property
    def user_home(self) -> str:
        """On the daemon's machine."""
        return self.order.env.get("HOME", "/")

    @property
    def toolbox(self) -> Toolbox:
        return Toolbox(self)

    def tell(self, topic: str, text: str) -> None:
        """Append a note for the model, unless that is what it last heard on this topic."""
        version = f"{zlib.crc32(text.encode(errors='replace')):x}"
        if self.history.told.get(topic) != version:
            self.emit(Note(self.safe(text), topic, version))

    def emit(self, event: Event) -> None:
        """The one way in which the conversation changes, so the log always agrees with it."""
        characters = len(event.text) if isinstance(event, STREAMED) else 0
        self.link.post(Emit(event.kind, msgspec.json.encode(event), characters))
        self.history.apply(event)

    def answer(self, text: str) -> None:
        """Give this as the turn's answer, which the model later reads as its own."""
        for event in (MessageDelta(text), Replied("", []), MessageDone(self.order.turn_id, text)):
            self.emit(event)

    async def ask(self, questions: list[Question]) -> list[Answer]:
        return (await self.link.request(AskQuestions(questions))).answers

    def safe(self, text: str) -> str:
        """Text from outside, fit to be stored and sent."""
        return self.workspace.masker.mask(text.encode(errors="replace").decode())
