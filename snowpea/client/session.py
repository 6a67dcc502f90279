"""One session, as the SDK offers it: its events, its history, and who answers what it asks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import asdict

from snowpea.client.connection import DaemonError
from snowpea.client.core import Ask, Core, Follow
from snowpea.client.decoding import SessionEvent, session_event
from snowpea.client.transcript import Transcript
from snowpea.rpc.asking import Answers, ApprovalAnswer, ApprovalRequest, QuestionRequest
from snowpea.rpc.events import Event, TasksChanged, TurnDone, TurnStarted
from snowpea.rpc.methods import sessions

if TYPE_CHECKING:
    from snowpea.client.sdk import Client

PAGE_EVENTS = 300
PAGES_TO_FIND_A_TURN = 20
SNAPSHOT_ATTEMPTS = 5

ApprovalHandler = Callable[[ApprovalRequest], Awaitable[ApprovalAnswer]]
QuestionHandler = Callable[[QuestionRequest], Awaitable[Answers]]


class Page(NamedTuple):
    events: list[SessionEvent]  # oldest first
    has_more: bool


class Session:
    """Made by `Client.create` and `Client.resume`. One task at a time may read its events.

    A handler runs in a task of its own, which is cancelled once the request waits no more. With
    no handler, requests wait for another client.
    """

    def __init__(
        self,
        client: "Client",
        core: Core,
        follow: Follow,
        notices: list[str],
        on_approval: ApprovalHandler | None,
        on_question: QuestionHandler | None,
    ) -> None:
        self.id = follow.session_id
        self.notices = notices  # for the user, such as the settings that were skipped
        self._client = client
        self._core = core
        self._follow = follow
        self._on_approval = on_approval
        self._on_question = on_question
        self._handling: dict[str, asyncio.Task[None]] = {}
        self._woken = asyncio.Event()
        self._has_ended = False

    async def prompt(
        self, text: str, attachments: list[sessions.Attachment] | None = None, steer: bool = False
    ) -> str:
        """Start or queue a turn, and return its id. `sessions.Prompt` has more options."""
        request = sessions.Prompt(self.id, text, attachments, steer=steer)
        return (await self._client.call(request)).turn_id

    async def turn(self, text: str) -> AsyncIterator[Event]:
        """Prompt, and give the session's unread events up to this turn's `TurnDone`.

        Raises ConnectionError if the session is left, or the client closed, before that.
        """
        if self._has_ended:
            raise ConnectionError("this session is no longer followed")
        turn_id = await self.prompt(text)
        async for event in self.events():
            yield event.payload
            if isinstance(event.payload, TurnDone) and event.payload.turn_id == turn_id:
                return
        raise ConnectionError("the session was left before its turn ended")

    async def interrupt(self, turn_id: str | None = None) -> None:
        await self._client.call(sessions.Interrupt(self.id, turn_id))

    async def events(self) -> AsyncIterator[SessionEvent]:
        """Each event once, in order, until `leave`, `close` or the client's end.

        Raises DaemonError if the session cannot be resumed, as when it has been deleted.
        """
        while not self._has_ended:
            if self._follow.unread:
                event = self._core.take(self._follow)
                self._client.flush()
                yield event
            elif self._follow.lost:
                raise self._follow.lost
            else:
                self._woken.clear()
                await self._woken.wait()

    async def history(self, before_seq: int | None = None, limit: int = PAGE_EVENTS) -> Page:
        """The last events before `before_seq`, or the latest."""
        page = await self._client.call(sessions.History(self.id, before_seq, limit))
        events = [session_event(each.kind, each.seq, each.payload, each.ts) for each in page.events]
        return Page(events, page.has_more)

    async def transcript(self) -> Transcript:
        """The latest page and the status. Give it all of `events`: it skips what it has."""
        from snowpea.rpc.methods.models import ReportUsage

        call = self._client.call
        spent = (await call(ReportUsage(self.id))).total
        for _ in range(SNAPSHOT_ATTEMPTS):  # the total must be that at the page's end
            page, earlier = await self.history(), spent
            if (spent := (await call(ReportUsage(self.id))).total) == earlier:
                break
        listed = await call(sessions.List(include_closed=True, session_id=self.id))
        transcript = Transcript()
        transcript.prepend(*page)
        transcript.seed(listed.sessions[0], spent)
        for _ in range(PAGES_TO_FIND_A_TURN if transcript.status.running else 0):
            if not page.has_more or any(isinstance(e.payload, TurnStarted) for e in page.events):
                break
            transcript.prepend(*(page := await self.history(transcript.first_seq)))
        return transcript

    async def load_older(self, transcript: Transcript, limit: int = PAGE_EVENTS) -> None:
        """Put one more page at the front of a transcript that `has_older`."""
        transcript.prepend(*await self.history(transcript.first_seq, limit))

    async def find_tasks(self, transcript: Transcript) -> None:
        """Look for the task list in the pages before a transcript's, without loading them."""
        before, has_more = transcript.first_seq, True
        while has_more and transcript.lacks_tasks and not self._has_ended:
            events, has_more = await self.history(before)
            for event in events:
                if isinstance(event.payload, TasksChanged):
                    transcript.seed_tasks(event.seq, event.payload.tasks)
            before = events[0].seq if events else before

    async def leave(self) -> None:
        """Stop following. The session stays open, and its turn goes on."""
        self.end()
        if self._core.follows.get(self.id) is self._follow:  # not lost, left, or resumed anew
            await self._client.call(sessions.Unsubscribe(self.id))

    async def close(self) -> None:
        """Stop its turns and commands. It stays saved."""
        if not self._follow.is_closed:
            await self._client.call(sessions.Close(self.id))
        await self.leave()

    async def discard(self) -> None:
        """Close it, and delete what is saved of it."""
        await self.close()
        await self._client.call(sessions.DeleteSaved(self.id))

    def wake(self) -> None:
        self._woken.set()

    def end(self) -> None:
        self._has_ended = True
        self._client.forget(self._follow)
        self.wake()
        self.attend()

    def attend(self) -> None:
        """Keep one handler running for each request that waits."""
        asks = {} if self._has_ended or self._follow.lost else self._core.asks
        for request_id in self._handling.keys() - asks.keys():
            self._handling.pop(request_id).cancel()
        for request_id, ask in asks.items():
            if ask.session_id == self.id and request_id not in self._handling:
                self._handling[request_id] = asyncio.create_task(self._handle(ask))

    async def _handle(self, ask: Ask) -> None:
        """A handler that fails, or whose answer is refused, denies: the turn must not hang."""
        try:
            if isinstance(ask, ApprovalRequest) and self._on_approval:
                await self._respond(ask, await self._on_approval(ask))
            elif isinstance(ask, QuestionRequest) and self._on_question:
                await self._respond(ask, await self._on_question(ask))
        except Exception as error:
            context = {"message": f"the handler of {ask.request_id} failed", "exception": error}
            asyncio.get_running_loop().call_exception_handler(context)
            is_approval = isinstance(ask, ApprovalRequest)
            await self._respond(
                ask, ApprovalAnswer(decision="deny") if is_approval else Answers([])
            )

    async def _respond(self, ask: Ask, answer: ApprovalAnswer | Answers) -> None:
        from snowpea.rpc.methods.permissions import RespondToApproval, RespondToQuestion

        method = RespondToApproval if isinstance(ask, ApprovalRequest) else RespondToQuestion
        try:
            # A slow daemon still gets the answer, and after a break it asks again.
            with contextlib.suppress(ConnectionError, TimeoutError):
                await self._client.call(method(request_id=ask.request_id, **asdict(answer)))
        except DaemonError as error:
            if error.code != "not_found":  # another client was first
                raise
