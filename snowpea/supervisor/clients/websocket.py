"""The server's end of a WebSocket, on wsproto.

trio-websocket would add a tenth to the time that a daemon takes to start, and a write to the
socket for each message.
"""

from collections.abc import Iterator

import trio
from wsproto import ConnectionType, WSConnection, events
from wsproto.frame_protocol import CloseReason
from wsproto.utilities import RemoteProtocolError

from snowpea.config.limits import MAX_FRAME_BYTES
from snowpea.rpc.link import read_size

BYTES_BEFORE_HELLO = 2**16
CLOSE_SEC = 1


class Closed(Exception):
    pass


class WebSocket:
    """Reads only while a message is awaited, so a client cannot get ahead of its calls."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._allowance: int | None = BYTES_BEFORE_HELLO
        self._stream = stream
        self._protocol = WSConnection(ConnectionType.SERVER)
        self._events: Iterator[events.Event] = iter(())
        self._sending = trio.StrictFIFOLock()

    async def accept(self, request: bytes) -> None:
        self._allowance = BYTES_BEFORE_HELLO - len(request)
        try:
            self._protocol.receive_data(request)
        except (RemoteProtocolError, UnicodeError) as error:
            await self._send(getattr(error, "event_hint", None) or events.RejectConnection())
            raise Closed from None
        next(self._protocol.events())  # the request
        await self._send(events.AcceptConnection())

    def lift_limit(self) -> None:
        self._allowance = None

    async def receive(self) -> bytes:
        message = bytearray()
        while True:
            match event := next(self._events, None):
                case None:
                    await self._read()
                case events.Message(data=data):
                    message += data.encode() if isinstance(data, str) else data
                    if len(message) > MAX_FRAME_BYTES:
                        reason = f"a message may have at most {MAX_FRAME_BYTES} bytes"
                        await self._close(CloseReason.MESSAGE_TOO_BIG, reason)
                    if event.message_finished:
                        return bytes(message)
                case events.Ping():
                    await self._send(event.response())
                case events.CloseConnection():
                    await self._close(event.code, event.reason)

    async def send(self, messages: list[bytes]) -> None:
        """They are text that is already encoded, which wsproto would need decoded again."""
        parts = (part for each in messages for part in (_text_header(len(each)), each))
        await self._write(b"".join(parts))

    async def ping(self) -> None:
        await self._send(events.Ping())

    async def _read(self) -> None:
        size = read_size(self._stream.socket.fileno())
        if self._allowance is not None:
            size = min(size, self._allowance)
        if size <= 0 or not (received := await self._stream.receive_some(size)):
            raise Closed
        if self._allowance is not None:
            self._allowance -= len(received)
        self._protocol.receive_data(received)
        self._events = self._protocol.events()

    async def _close(self, code: int, reason: str | None) -> None:
        with trio.move_on_after(CLOSE_SEC):  # a client that is leaving may read no more
            await self._send(events.CloseConnection(code, reason))
        raise Closed

    async def _send(self, event: events.Event) -> None:
        await self._write(self._protocol.send(event))

    async def _write(self, data: bytes) -> None:
        async with self._sending:
            await self._stream.send_all(data)


def _text_header(size: int) -> bytes:
    if size < 126:
        return bytes((0x81, size))
    return b"\x81\x7e" + size.to_bytes(2) if size < 2**16 else b"\x81\x7f" + size.to_bytes(8)
