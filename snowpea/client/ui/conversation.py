"""The session on show: its transcript, kept current, and what is sent to it."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Callable, Sequence

from snowpea.client.connection import DaemonError
from snowpea.client.sdk import Client
from snowpea.client.session import Session
from snowpea.client.transcript import Transcript
from snowpea.client.ui.outbox import Outbox
from snowpea.rpc.events import Event, TurnStarted
from snowpea.rpc.methods import models, sessions

EVENTS_IN_ONE_GO = 200
GO_AHEAD = "Go ahead with the plan."

_COMMAND = re.compile(r"\s*/[A-Za-z][\w:-]*(\s|\Z)")  # "/notes.txt is missing" is a prompt


def is_for_model(text: str) -> bool:
    """A `/command` or a `!command` is not: it needs no vendor, and takes no attachments."""
    return not (_COMMAND.match(text) or _shell_command(text))


class Conversation:
    def __init__(
        self,
        client: Client,
        session: Session,
        transcript: Transcript,
        changed: Callable[[], None],
        give_back: Callable[[sessions.Prompt], None],
        *,
        is_new: bool,
    ) -> None:
        self.session = session
        self.transcript = transcript
        self.status = transcript.status
        self.notices = list(session.notices)  # until the next prompt
        self.outbox = Outbox(give_back)
        self.turn_began: float | None = None
        self.lost: DaemonError | OSError | None = None  # why it can no longer be followed
        self._client = client
        self._changed = changed
        self._is_unused = is_new
        self._is_loading = False

    @property
    def is_empty(self) -> bool:
        return self._is_unused and not self.transcript.entries

    async def events(self) -> AsyncIterator[Event]:
        """Each event, once the transcript has it, until the session is left or `lost`."""
        count = 0
        try:
            async for event in self.session.events():
                self.transcript.append(event)
                self.outbox.notice(event.payload)
                if isinstance(event.payload, TurnStarted):
                    self.turn_began = time.monotonic()
                yield event.payload
                if (count := count + 1) % EVENTS_IN_ONE_GO == 0:
                    await asyncio.sleep(0)  # the user's input goes before a backlog
        except (DaemonError, OSError) as error:
            self.lost = error

    async def learn_model(self) -> None:
        """Until its first turn, a session's events do not name its model."""
        current = await self._client.call(models.GetModel(self.session.id))
        self.status.provider, self.status.model = current.provider, current.model
        self._changed()

    async def learn_tasks(self) -> None:
        with contextlib.suppress(DaemonError, OSError):  # `events` notices a lost session
            await self.session.find_tasks(self.transcript)
            self._changed()

    async def send(
        self, text: str, attachments: Sequence[sessions.Attachment] = (), *, steer: bool = False
    ) -> None:
        was_unused, self._is_unused, self.notices = self._is_unused, False, []
        try:
            if command := _shell_command(text):
                await self._client.call(sessions.RunShell(self.session.id, command))
            else:
                prompt = sessions.Prompt(self.session.id, text, list(attachments), steer=steer)
                self.outbox.add((await self._client.call(prompt)).turn_id, prompt)
        except DaemonError:
            self._is_unused = was_unused
            raise
        self._changed()

    async def accept_plan(self) -> None:
        await self._client.call(sessions.SetMode(self.session.id, "accept"))
        await self.send(GO_AHEAD)

    async def load_older(self) -> None:
        if self._is_loading or self._client.state != "connected":
            return
        self._is_loading = True
        try:
            await self.session.load_older(self.transcript)
        finally:
            self._is_loading = False
        self._changed()

    async def leave(self) -> None:
        """A turn goes on. A session that holds nothing is not worth keeping."""
        if self._client.state == "connected":
            with contextlib.suppress(DaemonError, OSError):
                await (self.session.discard() if self.is_empty else self.session.leave())
        self.session.end()


def _shell_command(text: str) -> str:
    return text[1:].strip() if text.startswith("!") else ""
