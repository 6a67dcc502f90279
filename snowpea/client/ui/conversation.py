"""The session on show: its transcript, kept current, and what is sent to it. No widgets."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence

from snowpea.client.connection import DaemonError
from snowpea.client.session import Session
from snowpea.client.transcript import Transcript
from snowpea.client.ui.outbox import Outbox
from snowpea.client.ui.words import GO_AHEAD
from snowpea.desktop.host import Host
from snowpea.rpc import events
from snowpea.rpc.methods import models, sessions

EVENTS_IN_ONE_GO = 200


class Conversation:
    def __init__(
        self,
        host: Host,
        session: Session,
        transcript: Transcript,
        changed: Callable[[], None],
        give_back: Callable[[str], None],
    ) -> None:
        self.session = session
        self.transcript = transcript
        self.status = transcript.status
        self.remarks = list(session.notices)  # shown until the next prompt
        self.outbox = Outbox(give_back)
        self.turn_began: float | None = None
        self.is_unused = False  # it was made here, and sent nothing
        self.is_deleted = False
        self._host = host
        self._changed = changed
        self._is_loading = False

    @property
    def is_empty(self) -> bool:
        return self.is_unused and not self.transcript.entries

    async def follow(self) -> None:
        """Until the session is left. Raises DaemonError if it is lost."""
        self._host.spawn(self._learn_tasks())
        count = 0
        async for event in self.session.events():
            self.transcript.append(event)
            self.outbox.notice(event.payload)
            if isinstance(event.payload, events.TurnStarted):
                self.turn_began = time.monotonic()
            self._changed()
            if (count := count + 1) % EVENTS_IN_ONE_GO == 0:
                await asyncio.sleep(0)  # the user's input goes before a backlog

    async def learn_model(self) -> None:
        """Until its first turn, a session's events do not name its model."""
        current = await self._host.call(models.GetModel(self.session.id))
        self.status.provider, self.status.model = current.provider, current.model
        self._changed()

    async def send(
        self, text: str, attachments: Sequence[sessions.Attachment] = (), *, steer: bool = False
    ) -> None:
        was_unused, self.is_unused, self.remarks = self.is_unused, False, []
        try:
            if text.startswith("!") and text[1:].strip():
                await self._host.call(sessions.RunShell(self.session.id, text[1:].strip()))
            else:
                prompt = sessions.Prompt(self.session.id, text, list(attachments), steer=steer)
                self.outbox.add((await self._host.call(prompt)).turn_id, prompt)
        except DaemonError:
            self.is_unused = was_unused
            raise
        self._changed()

    async def accept_plan(self) -> None:
        await self._host.call(sessions.SetMode(self.session.id, "accept"))
        await self.send(GO_AHEAD)

    async def load_older(self) -> None:
        if self._is_loading or self._host.client.state != "connected":
            return
        self._is_loading = True
        try:
            await self.session.load_older(self.transcript)
        finally:
            self._is_loading = False
        self._changed()

    async def leave(self) -> None:
        """A turn goes on. A session that holds nothing is not worth keeping."""
        if self._host.client.state == "connected":
            with contextlib.suppress(DaemonError, OSError):
                await (self.session.discard() if self.is_empty else self.session.leave())
        self.session.end()

    async def _learn_tasks(self) -> None:
        with contextlib.suppress(DaemonError, OSError):  # `follow` reports a lost session
            await self.session.find_tasks(self.transcript)
            self._changed()
