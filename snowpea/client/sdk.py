"""The Python SDK: the asyncio driver of `Core`. docs/sdk.md is its manual."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self, TypeVar

from msgspec.structs import replace

from snowpea.client import launch, starting
from snowpea.client.connection import Connection, DaemonError
from snowpea.client.core import Ask, Core, Follow, Reply
from snowpea.client.session import ApprovalHandler, QuestionHandler, Session
from snowpea.client.stream import Stream
from snowpea.config.home import Home
from snowpea.rpc.methods import sessions
from snowpea.rpc.methods.base import Method, Result
from snowpea.rpc.notifications import Notification

CALL_SEC = 30.0
ATTEMPT_SEC = 3.0  # a thread cannot be cancelled, so this is also the longest wait to exit
MAX_STARTS = 3  # after one crash
FIRST_PAUSE_SEC = 0.02
LONGEST_PAUSE_SEC = 0.5

# `stopped`: the daemon was stopped or cannot start, and the client waits for another.
State = Literal["connected", "reconnecting", "stopped", "closed"]
Opening = TypeVar("Opening", bound=sessions.Terms)


class StateChanged(Notification):
    """The connection changed. This one comes from the client itself."""

    method = "client.state"
    state: State


class Client:
    """A connection to a home's daemon that outlasts the daemon's restarts.

    Sessions run with `env`, which by default is this process's environment.
    """

    def __init__(self, home: str | None = None, env: Mapping[str, str] | None = None) -> None:
        self.home = Home(home)
        self.state: State = "closed"
        self.capabilities: tuple[str, ...] = ()
        self.env = {
            name: value
            for name, value in (os.environ if env is None else env).items()
            if _is_text(name + value)
        }
        os.umask(umask := os.umask(0o077))
        self._umask = umask
        self._core = Core()
        self._stream: Stream | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._sessions: dict[Follow, Session] = {}
        self._listeners: list[Callable[[Notification], object]] = []

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def connect(self) -> None:
        """Find the daemon, or start it. Raises DaemonError or OSError if it cannot start."""
        await self._adopt(await asyncio.to_thread(launch.attach, self.home))
        self._keeper = asyncio.create_task(self._stay_connected())

    async def start_daemon(self) -> None:
        """For a person who wants a stopped daemon back. The client then reconnects by itself."""
        (await asyncio.to_thread(launch.attach, self.home)).close()

    async def close(self) -> None:
        """Disconnect. Sessions stay open, and their turns go on, unless they are `headless`."""
        self._set_state("closed")
        for session in list(self._sessions.values()):
            session.end()
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(ConnectionError("the client was closed"))
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])
        if self._stream:
            self._stream.close()
            await self._stream.ended.wait()

    async def call(self, request: Method[Result], timeout: float = CALL_SEC) -> Result:
        """Raises DaemonError if the daemon refuses, TimeoutError, or ConnectionError if the
        connection broke and the call may or may not have run. A prompt is sent again instead."""
        if self.state == "closed":
            raise ConnectionError("the client is not connected")
        call_id = self._core.call(request)
        reply = self._replies[call_id] = asyncio.get_running_loop().create_future()
        self.flush()
        try:
            async with asyncio.timeout(timeout):
                result: Result = await reply
        except TimeoutError:
            raise TimeoutError(f"no answer to {request.method} in {timeout:g} s") from None
        finally:
            del self._replies[call_id]
            self._core.abandon(call_id)
        return result

    async def create(
        self,
        request: sessions.Create,
        on_approval: ApprovalHandler | None = None,
        on_question: QuestionHandler | None = None,
    ) -> Session:
        """Open a new session, with this client's environment unless the request has one."""
        request = replace(request, workdir=os.path.abspath(request.workdir))  # noqa: ASYNC240
        return self._session(await self.call(self._with_env(request)), on_approval, on_question)

    async def resume(
        self,
        request: sessions.Resume,
        on_approval: ApprovalHandler | None = None,
        on_question: QuestionHandler | None = None,
    ) -> Session:
        """Follow a live or saved session, from `after_seq` or else from now."""
        request = replace(request, replay=False)
        return self._session(await self.call(self._with_env(request)), on_approval, on_question)

    def listen(self, listener: Callable[[Notification], object]) -> Callable[[], None]:
        """Call `listener` with each notification, and `StateChanged`. Returns what ends that."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    @property
    def asks(self) -> list[Ask]:
        """The approvals and questions that this client has heard of, and that still wait."""
        return list(self._core.asks.values())

    def flush(self) -> None:
        """Carry out what the core has decided."""
        core = self._core
        outgoing, news, core.outgoing, core.news = core.outgoing, core.news, [], []
        for frame in outgoing:
            assert self._stream
            self._stream.send(frame)
        for item in news:
            if isinstance(item, Reply):
                self._settle(item)
            elif isinstance(item, Notification):
                self._announce(item)
            elif session := self._sessions.get(item):
                session.wake()
                if item.lost:
                    self.forget(item)
                    session.attend()

    def forget(self, follow: Follow) -> None:
        self._sessions.pop(follow, None)

    def _settle(self, reply: Reply) -> None:
        if (future := self._replies.get(reply.call_id)) and not future.done():
            if isinstance(reply.outcome, Exception):
                future.set_exception(reply.outcome)
            else:
                future.set_result(reply.outcome)

    def _announce(self, notification: Notification) -> None:
        for session in self._sessions.values():
            session.attend()
        for listener in self._listeners:  # apart, so that one which raises harms nothing here
            asyncio.get_running_loop().call_soon(listener, notification)

    def _set_state(self, state: State) -> None:
        if state != self.state:
            self.state = state
            self._announce(StateChanged(state))

    def _with_env(self, request: Opening) -> Opening:
        env = self.env if request.env is None else request.env
        umask = self._umask if request.umask is None else request.umask
        return replace(request, env=env, umask=umask)

    def _session(
        self,
        opened: sessions.Created | sessions.Resumed,
        on_approval: ApprovalHandler | None,
        on_question: QuestionHandler | None,
    ) -> Session:
        follow = self._core.follows[opened.session_id]
        session = Session(self, self._core, follow, opened.notices, on_approval, on_question)
        self._sessions[follow] = session
        session.attend()
        return session

    def _receive(self, messages: list[bytes]) -> None:
        for message in messages:
            with contextlib.suppress(ValueError):  # a notification that has changed its shape
                self._core.receive(message)
        self.flush()

    async def _adopt(self, connection: Connection) -> None:
        self.capabilities = tuple(connection.welcome["capabilities"])
        stream = Stream(connection.websocket, self._receive)
        await stream.start()
        self._stream = stream
        self._core.connected()
        self._set_state("connected")
        self.flush()

    async def _stay_connected(self) -> None:
        while True:
            assert self._stream
            await self._stream.ended.wait()
            self._core.disconnected()
            self._set_state("reconnecting")
            self.flush()
            await self._adopt(await self._next_connection())

    async def _next_connection(self) -> Connection:
        pause, starts_left = FIRST_PAUSE_SEC, MAX_STARTS
        while True:
            # A daemon that is told to stop removes its hint. One that crashed has left it behind.
            if starting.is_running(self.home):
                connection = await self._try(launch.find)
            elif starts_left and (self._core.expects_restart or launch.published(self.home)):
                starts_left -= 1
                connection = await self._try(launch.attach)
            else:
                connection = None
                self._set_state("stopped")
            if connection:
                return connection
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SEC)

    async def _try(self, reach: Callable[[Home, float], Connection | None]) -> Connection | None:
        try:
            return await asyncio.to_thread(reach, self.home, time.monotonic() + ATTEMPT_SEC)
        except (DaemonError, OSError):
            return None


def _is_text(value: str) -> bool:
    return value.encode(errors="replace").decode() == value
