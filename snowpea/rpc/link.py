"""One end of the socket between the supervisor and a worker: length-prefixed msgpack frames."""

import contextlib
import fcntl
import itertools
import socket
import sys
import termios
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, cast

import msgspec
import trio

from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.base import Method, ServiceCall, result_type
from snowpea.rpc.pipe import (
    Abandoned,
    Answered,
    Asked,
    CallMethod,
    Frame,
    Notice,
    Request,
    Result,
    UseService,
)

MAX_FRAME_BYTES = 128 * 2**20
BACKLOG_BYTES = 2**20
MIN_READ_BYTES = 2**11
MAX_READ_BYTES = 2**16

Decode = Callable[[bytearray], Any]

_encode = msgspec.msgpack.Encoder().encode
decode_frame = msgspec.msgpack.Decoder(Frame).decode


class LinkClosed(Exception):
    """The other process is gone."""


def pack(frame: Notice) -> bytes:
    body = _encode(frame)
    return len(body).to_bytes(4, "big") + body


def unpack(buffer: bytearray, decode: Decode = decode_frame) -> Iterator[Notice]:
    """Take the whole frames off the front of `buffer`."""
    while len(buffer) >= 4:
        end = 4 + int.from_bytes(buffer[:4], "big")
        if end > MAX_FRAME_BYTES:
            raise msgspec.DecodeError(f"a frame is larger than {MAX_FRAME_BYTES} bytes")
        if len(buffer) < end:
            return
        frame = decode(buffer[4:end])
        del buffer[:end]
        yield frame


def read_size(descriptor: int) -> int:
    """How much to ask of a socket: about what waits in it.

    Python allocates all that is asked for, and shrinks that to what came. Each such scrap can
    pin a hole of the full size in the heap, which makes a long-lived process grow.
    """
    waiting = int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)
    return min(max(waiting, MIN_READ_BYTES), MAX_READ_BYTES)


async def use_service(
    send: Callable[[UseService], Awaitable[bytes]], params: ServiceCall[Result]
) -> Result:
    request = UseService(params.service, type(params).__name__, msgspec.json.encode(params))
    return cast(Result, msgspec.json.decode(await send(request), type=result_type(type(params))))


class Link:
    def __init__(self, connection: socket.socket, decode: Decode = decode_frame) -> None:
        connection.setblocking(False)
        self._socket = connection
        self._decode = decode
        self._unsent = bytearray()
        self._unsent_sockets: deque[socket.socket] = deque()
        self._sockets: deque[socket.socket] = deque()
        self._has_unsent = trio.Event()
        self._drained = trio.Event()
        self._ids = itertools.count()
        self._waiting: dict[int, trio.Event] = {}
        self._answers: dict[int, Answered] = {}
        self._answering: dict[int, trio.CancelScope] = {}
        self.is_closed = False

    def post(self, frame: Notice) -> None:
        """Queue a frame. Frames posted before the next checkpoint leave in one write."""
        if not self.is_closed:
            self._unsent += pack(frame)
            self._has_unsent.set()

    def hand_over(self, connection: socket.socket) -> None:
        """Give a socket away. It arrives no later than the next frame that is posted."""
        if self.is_closed:
            connection.close()
        else:
            self._unsent_sockets.append(connection)

    def take_socket(self) -> socket.socket:
        """The oldest that the other side has handed over."""
        return self._sockets.popleft()

    async def drain(self) -> None:
        """Wait while the other side is far behind."""
        while len(self._unsent) > BACKLOG_BYTES and not self.is_closed:
            self._drained = trio.Event() if self._drained.is_set() else self._drained
            await self._drained.wait()

    async def request(self, request: Request[Result]) -> Result:
        number = next(self._ids)
        self._waiting[number] = trio.Event()
        try:
            self.post(Asked(number, cast(Any, request)))
            if not self.is_closed:
                await self._waiting[number].wait()
        finally:
            del self._waiting[number]
            answer = self._answers.pop(number, None)
            if answer is None and request.can_be_abandoned:
                self.post(Abandoned(number))
        if answer is None:
            raise LinkClosed
        if answer.error:
            raise RpcError(*answer.error)
        return cast(Result, msgspec.msgpack.decode(answer.result, type=result_type(type(request))))

    async def call(self, params: Method[Result]) -> Result:
        result = await self.request(CallMethod(params.method, msgspec.json.encode(params)))
        return cast(Result, msgspec.json.decode(result, type=result_type(type(params))))

    async def use(self, params: ServiceCall[Result]) -> Result:
        return await use_service(self.request, params)

    def hang_up(self) -> None:
        """Let the other side read EOF, while this one can still see it go."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    async def serve(
        self,
        on_notice: Callable[[Notice], None],
        on_request: Callable[[Request[Any]], Awaitable[object]],
        pace: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Run until the other side goes.

        Both handlers are called in the order of the frames; what `on_request` returns is awaited
        in a task of its own. `pace` is awaited before each read, as back-pressure.
        """
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._write)
                buffer = bytearray()
                while data := await self._read():
                    buffer += data
                    for frame in unpack(buffer, self._decode):
                        if isinstance(frame, Asked):
                            self._answering[frame.id] = trio.CancelScope()
                            nursery.start_soon(self._answer, frame.id, on_request(frame.request))
                        elif isinstance(frame, Abandoned):
                            if scope := self._answering.get(frame.id):
                                scope.cancel()
                        elif not isinstance(frame, Answered):
                            on_notice(frame)
                        elif frame.id in self._waiting:
                            self._answers[frame.id] = frame
                            self._waiting[frame.id].set()
                    if pace:
                        await pace()
                nursery.cancel_scope.cancel()
        finally:
            self.is_closed = True
            for connection in (self._socket, *self._sockets, *self._unsent_sockets):
                connection.close()
            for waiter in (self._drained, *self._waiting.values()):
                waiter.set()

    async def _answer(self, number: int, work: Awaitable[object]) -> None:
        result, failure = None, None
        try:
            with self._answering[number]:
                result = await work
        except RpcError as error:
            failure = (error.code, error.message)
        del self._answering[number]
        self.post(Answered(number, msgspec.Raw(_encode(result)), failure))

    async def _read(self) -> bytes:
        await trio.lowlevel.wait_readable(self._socket)
        size = read_size(self._socket.fileno())
        try:
            data, descriptors, _, _ = socket.recv_fds(self._socket, size, 1)
        except ConnectionError:
            return b""
        for descriptor in descriptors:
            self._sockets.append(socket.socket(fileno=descriptor))
            self._sockets[-1].set_inheritable(False)
        return data

    def _send(self) -> int:
        if not self._unsent_sockets:
            return self._socket.send(self._unsent)
        # Each rides on one byte, so all are there before the frames that speak of them end.
        sent = socket.send_fds(self._socket, [self._unsent[:1]], [self._unsent_sockets[0].fileno()])
        self._unsent_sockets.popleft().close()
        return sent

    async def _write(self) -> None:
        while True:
            await self._has_unsent.wait()
            self._has_unsent = trio.Event()
            while self._unsent:
                try:
                    del self._unsent[: self._send()]
                except BlockingIOError:
                    await trio.lowlevel.wait_writable(self._socket)
                except OSError:
                    self._unsent.clear()  # the reader is about to see the EOF
            self._drained.set()
