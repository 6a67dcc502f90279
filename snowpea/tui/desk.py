"""The UI's side of the daemon: the session on show, and the requests that wait their turn."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from snowpea.client.connection import DaemonError
from snowpea.client.sdk import Client
from snowpea.client.session import Session
from snowpea.client.transcript import Status, Transcript
from snowpea.client.ui.conversation import Conversation
from snowpea.client.ui.opening import find_session, offer_trust
from snowpea.client.ui.roster import Roster
from snowpea.config.home import Home
from snowpea.config.models.endpoint import Effort
from snowpea.config.permissions.rules import Mode
from snowpea.rpc import events
from snowpea.rpc.asking import Answers, ApprovalAnswer, ApprovalRequest, QuestionRequest
from snowpea.rpc.methods import catalog, models, permissions, sessions
from snowpea.tui import asking
from snowpea.tui.dialogs import Dialogs
from snowpea.tui.lines import FAILURE, MUTED, WARNING
from snowpea.tui.page import Page, load_markdown
from snowpea.tui.updates import Updates
from snowpea.tui.voice import Voice

if TYPE_CHECKING:
    from snowpea.tui.guide import Guide

Job = Callable[[], Awaitable[object]]


@dataclass
class Start:
    """What the command line asked for."""

    home: Home
    workdir: str
    terms: dict[str, Any]  # `sessions.Terms`, as on the wire
    set_up: "Callable[[Guide], list[str]]"
    mode: Mode | None = None
    provider: str | None = None
    model: str | None = None
    effort: Effort | None = None
    latest: bool = False
    attach: list[str] = field(default_factory=list)
    on_load: Callable[[], None] = lambda: None  # just before the UI takes the terminal


class Window(Protocol):
    def changed(self) -> None: ...

    def bell(self) -> None: ...

    def spawn(self, work: Coroutine[None, None, object]) -> None: ...

    def copy(self, text: str) -> None: ...

    def give_back(self, text: str) -> None: ...

    def close(self, farewell: str = "") -> None: ...


class Desk:
    def __init__(self, start: Start, window: Window, dialogs: Dialogs) -> None:
        self.start = start
        self.window = window
        self.dialogs = dialogs
        self.client = Client(start.home.path)
        self.roster = Roster(self.client, window.changed, window.bell)
        self.updates = Updates(self)
        self.voice = Voice(self)
        self.conversation: Conversation | None = None  # until the first is open
        self.page = Page(Transcript(), start.workdir)
        self.commands: list[catalog.CommandRow] = []
        self.attachments = list(start.attach)  # paths, for the next prompt
        self.notices: list[tuple[str, str]] = []  # each with its style
        self.failure: DaemonError | OSError | None = None  # why the UI could not start
        self._jobs: asyncio.Queue[Job] = asyncio.Queue()

    @property
    def status(self) -> Status:
        return self.page.transcript.status

    @property
    def session_id(self) -> str:
        return self.conversation.session.id if self.conversation else ""

    @property
    def gone(self) -> DaemonError | None:
        """Why the session takes no more prompts."""
        if not (self.conversation and (cause := self.conversation.lost)):
            return None
        return DaemonError("not_found", f"This session is gone: {cause}. /new starts another.")

    def say(self, text: str, style: str = MUTED) -> None:
        """Shows a remark until the next prompt. It is no part of the session."""
        if (text, style) not in self.notices:
            self.notices.append((text, style))
        self.window.changed()

    def later(self, job: Job) -> None:
        """Jobs run in order, so `/new` and then a prompt go where they should."""
        self._jobs.put_nowait(job)

    async def attempt(self, job: Job) -> None:
        try:
            await job()
        except (DaemonError, OSError) as error:
            self.say(str(error), FAILURE)

    async def run(self) -> None:
        try:
            await self._begin()
        except (DaemonError, OSError) as error:
            self.failure = error
            return self.window.close()
        self.window.spawn(self.roster.keep_current())
        self.window.spawn(self.updates.look())
        if self.status.provider is None:
            await self.attempt(lambda: self.set_up(unasked=True))
        while True:
            await self.attempt(await self._jobs.get())

    async def create(self) -> None:
        workdir, backend = self.page.workdir, self.status.backend
        await self._offer_trust(workdir)
        request = self._terms(workdir) | {"workdir": workdir, "originSurface": "tui"}
        create = msgspec.convert(request | await self._choices(), sessions.Create)
        session = await self.client.create(create, self._approve, self._answer)
        await self._show(session, workdir, is_new=True)
        if backend not in (None, self.status.backend):
            self.say(f"This session's backend is {self.status.backend}, not {backend}.", WARNING)
            if self.status.mode == "auto":  # which was chosen for another machine
                await self.client.call(sessions.SetMode(self.session_id, "accept"))

    async def resume(self, session_id: str) -> None:
        if session_id == self.session_id:
            return
        workdir = (await find_session(self.client, session_id)).workdir
        await self._offer_trust(workdir)
        request = self._terms(workdir) | {"sessionId": session_id}
        if self.conversation:  # these were meant for another session
            request["backend"] = None
            self.attachments.clear()
        resume = msgspec.convert(request, sessions.Resume)
        session = await self.client.resume(resume, self._approve, self._answer)
        await self._show(session, workdir, is_new=False)

    async def leave(self) -> None:
        if self.conversation:
            await self.conversation.leave()

    async def set_up(self, *, unasked: bool = False) -> None:
        from snowpea.tui.guide import Guide

        async with self.dialogs.conversation(unasked=unasked):
            report = await Guide(self).lead(self.start.set_up)
        for line in report:
            self.say(line, "")
        await self._learn_model()

    async def gets_a_model(self) -> bool:
        if self.status.provider is None:
            await self._learn_model()  # it may have been set up elsewhere
        if self.status.provider is None:
            await self.set_up()
        return self.status.provider is not None

    async def _begin(self) -> None:
        start, call = self.start, self.client.call
        await self.client.connect()
        session_id = None
        if start.latest:
            latest = await call(sessions.List(True, start.workdir, latest=True))
            session_id = next((row.session_id for row in latest.sessions), None)
            if session_id is None:
                self.say("There is no session here to continue, so this is a new one.")
        if session_id is None:
            return await self.create()
        await self.resume(session_id)
        if start.mode:
            await call(sessions.SetMode(session_id, start.mode))
        if model := ":".join(filter(None, (start.provider, start.model))):
            await call(models.SetModel(session_id, model))
        if start.effort:
            await call(models.SetEffort(session_id, start.effort))

    async def _choices(self) -> dict[str, str | None]:
        """A new session goes on as the one on show, and the first as the command line says."""
        source = self.status if self.conversation else self.start
        chosen = {name: getattr(source, name) for name in ("mode", "provider", "model", "effort")}
        if self.conversation:
            with contextlib.suppress(DaemonError):  # it may be gone
                current = await self.client.call(models.GetModel(self.session_id))
                effort = (await self.client.call(models.GetEffort(self.session_id))).pinned
                chosen |= {"provider": current.provider, "model": current.model, "effort": effort}
                if current.profile or not current.pinned:
                    profile = current.profile if current.pinned else None
                    chosen |= {"provider": None, "model": profile}
        return chosen

    def _terms(self, workdir: str) -> dict[str, Any]:
        """`--trust` was meant for the first folder, not for all that `/resume` leads to."""
        return self.start.terms | ({} if workdir == self.start.workdir else {"trust": False})

    async def _offer_trust(self, workdir: str) -> None:
        def agrees(files: list[permissions.TrustRequest]) -> Awaitable[bool]:
            return self.dialogs.interject(lambda: asking.trusts(self.dialogs, files))

        was_offered = self.conversation and workdir == self.page.workdir
        if not (was_offered or self._terms(workdir)["trust"]):
            await offer_trust(self.client, workdir, agrees)

    async def _show(self, session: Session, workdir: str, *, is_new: bool) -> None:
        window, transcript = self.window, await session.transcript()
        if self.conversation:
            self.notices.clear()
            await self.conversation.leave()
        self.conversation = shown = Conversation(
            self.client, session, transcript, window.changed, self._give_back, is_new=is_new
        )
        self.page = Page(transcript, workdir)
        self.roster.visit(session.id)
        window.spawn(self._follow(shown))
        for notice in shown.notices:
            self.say(notice, WARNING)
        await shown.learn_model()
        window.spawn(self.attempt(self._learn_commands))
        window.spawn(shown.learn_tasks())

    def _give_back(self, prompt: sessions.Prompt) -> None:
        self.window.give_back(prompt.text)

    async def _learn_model(self) -> None:
        if self.conversation:
            await self.conversation.learn_model()

    async def _learn_commands(self) -> None:
        self.commands = (await self.client.call(catalog.ListCommands(self.session_id))).commands
        self.window.changed()

    async def _follow(self, conversation: Conversation) -> None:
        status = conversation.status
        was_running = status.running
        async for event in conversation.events():
            self.voice.notice(event)
            match event:
                case events.TurnStarted():
                    self.window.spawn(asyncio.to_thread(load_markdown))
                case events.TurnDone(reason=reason) if reason != "interrupted":
                    if was_running and not (status.running or status.queue):
                        self.window.bell()
            was_running = status.running
            self.window.changed()
        if self.gone:
            self.say(str(self.gone), FAILURE)

    async def _approve(self, request: ApprovalRequest) -> ApprovalAnswer:
        self.window.bell()
        return await self.dialogs.interject(lambda: asking.approve(self.dialogs, request))

    async def _answer(self, request: QuestionRequest) -> Answers:
        self.window.bell()
        return await self.dialogs.interject(lambda: asking.answer(self.dialogs, request.questions))
