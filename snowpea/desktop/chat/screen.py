"""The conversation screen: opens sessions, and joins their parts on the page."""

import asyncio
import importlib
from collections.abc import Callable, Coroutine
from typing import Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QSizePolicy, QStackedWidget, QWidget

from snowpea.client.connection import DaemonError
from snowpea.client.session import Session
from snowpea.client.transcript import Entry
from snowpea.client.ui.conversation import Conversation, is_for_model
from snowpea.client.ui.opening import find_session, offer_trust
from snowpea.desktop.chat.activity import Activity
from snowpea.desktop.chat.asking import ApprovalCard, Asks, QuestionCard, TrustCard
from snowpea.desktop.chat.composer import Composer, Draft
from snowpea.desktop.chat.header import Header, Welcome
from snowpea.desktop.chat.managing import fork
from snowpea.desktop.chat.timeline import COLUMN_WIDTH, SIDE, Timeline
from snowpea.desktop.host import Host
from snowpea.desktop.look import widgets as w
from snowpea.rpc.asking import Answers, ApprovalAnswer, ApprovalRequest, QuestionRequest
from snowpea.rpc.methods import sessions
from snowpea.rpc.notifications import Notification, SettingsChanged

FRAME_MS = 25  # events that come closer together are drawn together

_COPIED = ("output", "report", "text")  # an entry has at most one of these


class ChatScreen(QWidget):
    switched = Signal()

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.conversation: Conversation | None = None
        self.header = Header(host, lambda command: self._submit(Draft(command), False))
        self.timeline = Timeline(self._actions_for)
        self.activity = Activity(host)
        self.asks = Asks()
        self.composer = Composer(host)
        self._host = host
        self._welcome = Welcome()
        self._page = QStackedWidget()
        self._drafts: dict[str, Draft] = {}  # of the sessions that are not on show
        self._in_order = asyncio.Lock()  # so that a prompt typed after Ctrl+N goes to the new one
        self._trusting: asyncio.Task[object] | None = None
        self._frame = QTimer(self, singleShot=True, interval=FRAME_MS)
        self._lay_out()
        self._wire()

    async def start(self, workdir: str | None = None) -> None:
        async with self._opening():
            workdir = workdir or self._host.workdir
            if await self._settle_trust(workdir):
                request = sessions.Create(workdir, origin_surface="desktop")
                session = await self._host.client.create(request, self._approve, self._answer)
                await self._show(session, workdir, None)

    async def resume(self, session_id: str) -> None:
        async with self._opening():
            if session_id == self._host.session_id:
                return
            await self._host.has_connected.wait()
            row = await find_session(self._host.client, session_id)
            if await self._settle_trust(row.workdir):
                request = sessions.Resume(session_id)
                session = await self._host.client.resume(request, self._approve, self._answer)
                await self._show(session, row.workdir, row)

    async def leave(self) -> None:
        left, self.conversation = self.conversation, None
        if left:
            if not (left.is_empty or left.lost):  # else the draft goes along
                self._drafts[left.session.id] = self.composer.take()
            await left.leave()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._stop()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(self.composer.prompt.canInsertFromMimeData(event.mimeData()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.composer.prompt.insertFromMimeData(event.mimeData())
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def _lay_out(self) -> None:
        self._page.addWidget(self._welcome)
        self._page.addWidget(self.timeline)
        self._page.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        below = w.frame(w.column(self.activity, self.asks, self.composer))
        layout = w.column(self.header, self._page, gap=0)
        layout.addLayout(w.centred(below, COLUMN_WIDTH, (SIDE, 4, SIDE, 18)))
        layout.setStretchFactor(self._page, 1)
        self.setLayout(layout)
        self.setAcceptDrops(True)
        self.setFocusProxy(self.composer.prompt)
        self._welcome.set(self._host.workdir)
        self.composer.refresh(self.timeline.transcript)

    def _wire(self) -> None:
        self._frame.timeout.connect(self._draw)
        self._host.client.listen(self._hear)
        self.asks.changed.connect(self._redraw)
        self.asks.answered.connect(self.setFocus)
        self.composer.submitted.connect(self._submit)
        self.composer.stopped.connect(self._stop)
        self.composer.prompt.paged.connect(self.timeline.turn_page)
        self.timeline.opened.connect(self._host.session_wanted)
        self.timeline.wants_older.connect(lambda: self._with_session(Conversation.load_older))

    def _opening(self) -> asyncio.Lock:
        if self._trusting:
            self._trusting.cancel()
        return self._in_order

    async def _settle_trust(self, workdir: str) -> bool:
        """False if the user has opened another session instead of answering."""
        self._trusting = asking = self._host.spawn(self._offer_trust(workdir))
        await asyncio.wait([asking])
        return not (asking.cancelled() or asking.exception())

    async def _offer_trust(self, workdir: str) -> None:
        if self.conversation and workdir == self._host.workdir:
            return
        await self._host.has_connected.wait()
        await offer_trust(
            self._host.client, workdir, lambda files: self.asks.ask(lambda: TrustCard(files))
        )

    async def _show(self, session: Session, workdir: str, row: sessions.SessionRow | None) -> None:
        """A new session has no `row`."""
        host, transcript = self._host, await session.transcript()
        shown = Conversation(
            host.client, session, transcript, self._redraw, self._give_back, is_new=row is None
        )
        await shown.learn_model()
        await self.leave()
        self.conversation, host.session_id, host.workdir = shown, session.id, workdir
        self.composer.give_back(self._drafts.pop(session.id, Draft()))
        self._welcome.set(workdir)
        self.header.describe(row)
        self.timeline.show_transcript(transcript, host.client.home.attachments(session.id))
        self._draw()
        self.switched.emit()
        host.spawn(self._follow(shown))
        host.spawn(shown.learn_tasks())
        # While the user types, so that the first answer holds nothing up.
        host.spawn(asyncio.to_thread(importlib.import_module, "snowpea.client.ui.syntax"))

    async def _follow(self, conversation: Conversation) -> None:
        async for _ in conversation.events():
            self._redraw()
        match conversation.lost:
            case DaemonError(code="not_found"):  # it was deleted
                await self.start()
            case Exception() as error:
                raise error

    def _hear(self, notice: Notification) -> None:
        if isinstance(notice, SettingsChanged):
            self._with_session(Conversation.learn_model)

    def _redraw(self) -> None:
        if not self._frame.isActive():
            self._frame.start()

    def _draw(self) -> None:
        if conversation := self.conversation:
            transcript = conversation.transcript
            self._page.setCurrentWidget(self.timeline if transcript.entries else self._welcome)
            self.header.refresh(transcript)
            self.activity.refresh(conversation, is_asking=self.asks.isVisibleTo(self))
            self.composer.refresh(transcript)
            self.timeline.refresh()

    def _with_session(self, act: Callable[[Conversation], Coroutine[Any, Any, None]]) -> None:
        if self.conversation:
            self._host.spawn(act(self.conversation))

    def _stop(self) -> None:
        if self.conversation and self.conversation.status.running:
            self._host.spawn(self.conversation.session.interrupt())

    def _submit(self, draft: Draft, steer: bool) -> None:
        if draft.text.strip().lower() in ("/new", "/clear"):
            self._host.spawn(self.start())
        else:
            self._host.spawn(self._send(draft, steer))
            self.timeline.follow_end()

    async def _send(self, draft: Draft, steer: bool) -> None:
        if not is_for_model(draft.text):
            self.composer.give_back(Draft("", draft.attachments))  # they wait for a prompt
            draft = Draft(draft.text)
        try:
            async with self._in_order:
                if self.conversation is None:
                    raise DaemonError("not_found", "No session is open. Ctrl+N starts one.")
                await self.conversation.send(*draft, steer=steer)
        except (DaemonError, OSError) as error:
            from snowpea.config.models.choice import NO_VENDOR

            self.composer.give_back(draft)
            if NO_VENDOR not in str(error):  # whose advice is for a terminal
                raise
            self._host.screen_wanted.emit("settings")

    def _give_back(self, prompt: sessions.Prompt) -> None:
        self.composer.give_back(Draft(prompt.text, tuple(prompt.attachments or ())))

    def _actions_for(self, entry: Entry) -> dict[str, w.Action]:
        host = self._host
        text = next((getattr(entry, name) for name in _COPIED if hasattr(entry, name)), "")
        actions: dict[str, w.Action] = {"Copy": lambda: QApplication.clipboard().setText(text)}
        if entry.turn_id and (session_id := host.session_id):
            actions["Fork after this turn"] = lambda: host.spawn(
                fork(host, session_id, entry.turn_id)
            )
        return actions

    async def _approve(self, request: ApprovalRequest) -> ApprovalAnswer:
        return await self.asks.ask(lambda: ApprovalCard(request))

    async def _answer(self, request: QuestionRequest) -> Answers:
        return await self.asks.ask(lambda: QuestionCard(request.questions))
