"""A session with Discord's gateway: heartbeats, identifying and resuming."""

import random
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
import trio
from msgspec import Struct
from trio_websocket import CloseReason, ConnectionClosed

from snowpea.supervisor.gateways.messenger import Access, MessengerError
from snowpea.supervisor.gateways.platforms.api import REQUEST_SEC, garbage_is_failure
from snowpea.supervisor.gateways.platforms.sockets import Socket, open_socket

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, RECONNECT, INVALID_SESSION, ACK = 0, 1, 2, 6, 7, 9, 11
GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 9, 1 << 12, 1 << 15
SESSION_LOST = (4003, 4007, 4009)
FATAL = (4004, 4010, 4011, 4012, 4013, 4014)
NO_CLOSE_FRAME = 1006
IDENTIFY_GAP_SEC = 5
SPARE_STARTS = 10  # Discord resets the token of a bot that uses up its starts for the day
RESUME_TRIES = 3

OnEvent = Callable[[str, Any], Awaitable[None]]


class Frame(Struct):
    op: int
    d: Any = None
    s: int | None = None
    t: str | None = None


class Hello(Struct):
    heartbeat_interval: float


class Ready(Struct):
    session_id: str
    resume_gateway_url: str


class Starts(Struct):
    remaining: int
    reset_after: float


class Entrance(Struct):
    url: str
    session_start_limit: Starts


class Gateway:
    def __init__(self, access: Access, get_entrance: Callable[[], Awaitable[Entrance]]) -> None:
        self.may_read_content = False  # direct messages and mentions need no such privilege
        self._access = access
        self._get_entrance = get_entrance
        self._session: Ready | None = None
        self._seq: int | None = None
        self._resumes_left = 0
        self._may_identify_at = 0.0
        self._is_acknowledged = True

    async def serve(self, on_event: OnEvent, on_heard: Callable[[], None]) -> None:
        self._resumes_left -= 1
        if self._resumes_left < 0:
            self._session = self._seq = None
        url = self._session.resume_gateway_url if self._session else await self._fresh_url()
        async with open_socket(f"{url.rstrip('/')}/?v=10&encoding=json", self._access) as socket:
            try:
                await self._open(socket)
                await self._read(socket, on_event, on_heard)
            except ConnectionClosed as closed:
                raise self._failure(closed.reason or CloseReason(NO_CLOSE_FRAME, None)) from None

    async def _fresh_url(self) -> str:
        await trio.sleep_until(self._may_identify_at)
        entrance = await self._get_entrance()
        if (starts := entrance.session_start_limit).remaining <= SPARE_STARTS:
            cause = "the bot has nearly used up its connections for today"
            raise MessengerError(cause, retry_sec=starts.reset_after / 1000)
        return entrance.url

    async def _open(self, socket: Socket) -> None:
        with trio.fail_after(REQUEST_SEC), garbage_is_failure():
            hello = msgspec.convert((await socket.receive(Frame)).d, Hello)
        socket.nursery.start_soon(self._beat, socket, hello.heartbeat_interval / 1000)
        token = {"token": self._access.token}
        if self._session:
            place = {"session_id": self._session.session_id, "seq": self._seq}
            return await socket.send({"op": RESUME, "d": token | place})
        self._may_identify_at = trio.current_time() + IDENTIFY_GAP_SEC
        properties = {"os": sys.platform, "browser": "snowpea", "device": "snowpea"}
        intents = GUILD_MESSAGES | DIRECT_MESSAGES | MESSAGE_CONTENT * self.may_read_content
        wishes = {"intents": intents, "properties": properties}
        await socket.send({"op": IDENTIFY, "d": token | wishes})

    async def _read(self, socket: Socket, on_event: OnEvent, on_heard: Callable[[], None]) -> None:
        is_in_session = False
        while (frame := await socket.receive(Frame)).op not in (RECONNECT, INVALID_SESSION):
            if frame.op == HEARTBEAT:
                await socket.send({"op": HEARTBEAT, "d": self._seq})
            elif frame.op == ACK:
                self._is_acknowledged = True
            elif frame.op == DISPATCH:
                if frame.t == "READY":
                    with garbage_is_failure():
                        self._session = msgspec.convert(frame.d, Ready)
                await on_event(frame.t or "", frame.d)
                self._seq, self._resumes_left = frame.s, RESUME_TRIES
                is_in_session = True
            if is_in_session:
                on_heard()
        if frame.op == INVALID_SESSION and not frame.d:
            self._resumes_left = 0

    async def _beat(self, socket: Socket, interval_sec: float) -> None:
        self._is_acknowledged = True
        await trio.sleep(interval_sec * random.random())
        while self._is_acknowledged:
            self._is_acknowledged = False
            await socket.send({"op": HEARTBEAT, "d": self._seq})
            await trio.sleep(interval_sec)
        raise MessengerError("the gateway no longer answers heartbeats")

    def _failure(self, close: CloseReason) -> MessengerError:
        code = close.code
        if code in (*SESSION_LOST, *FATAL):
            self._resumes_left = 0
        cause = f"the gateway closed the connection: {code} {(close.reason or '')[:200]}"
        return MessengerError(cause.strip(), is_lasting=code in FATAL)
