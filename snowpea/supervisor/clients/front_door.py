"""One loopback port for the WebSocket and the plain GETs."""

import contextlib
import functools
import socket
from typing import TYPE_CHECKING

import h11
import msgspec
import trio
from wsproto.utilities import ProtocolError

from snowpea import PROTOCOL_VERSION, __version__
from snowpea.rpc.link import read_size
from snowpea.supervisor.clients.connection import Connection
from snowpea.supervisor.clients.outbox import Overflow
from snowpea.supervisor.clients.websocket import Closed, WebSocket

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

MAX_CONNECTIONS = 4096
SECONDS_BEFORE_HELLO = 10


class FrontDoor:
    def __init__(self, daemon: "Daemon") -> None:
        listener = socket.create_server(("127.0.0.1", 0), backlog=MAX_CONNECTIONS)
        self.port: int = listener.getsockname()[1]
        self._listener = trio.socket.from_stdlib_socket(listener)
        self._daemon = daemon
        self._connections = 0
        self._hosts = {f"{name}:{self.port}".encode() for name in ("127.0.0.1", "localhost")}

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                try:
                    connection, _ = await self._listener.accept()
                except trio.ClosedResourceError:
                    return
                except OSError as error:  # out of descriptors, most likely
                    self._daemon.log.error("cannot accept", cause=str(error))
                    await trio.sleep(0.1)
                else:
                    nursery.start_soon(self._serve, connection)

    def close(self) -> None:
        """Take no more connections. Those that are open go on."""
        self._listener.close()

    async def _serve(self, connection: trio.socket.SocketType) -> None:
        self._connections += 1
        try:
            with connection, trio.move_on_after(SECONDS_BEFORE_HELLO) as stranger:
                await self._route(trio.SocketStream(connection), stranger)
        except* (
            trio.BrokenResourceError,
            trio.ClosedResourceError,
            Closed,
            ProtocolError,
            OSError,
        ):
            pass
        except* Overflow:
            self._daemon.log.info("dropped a client that reads nothing")
        except* Exception as error:
            self._daemon.log.error("connection failed", exc_info=error)
        finally:
            self._connections -= 1

    async def _route(self, stream: trio.SocketStream, stranger: trio.CancelScope) -> None:
        request, head = await _read_head(stream)
        if request is None:
            return await _respond(stream, 400, {"error": "not an HTTP request"})
        path = request.target.partition(b"?")[0]
        if self._connections > MAX_CONNECTIONS:
            await _respond(stream, 503, {"error": f"more than {MAX_CONNECTIONS} connections"})
        elif not self._is_local(request):
            await _respond(stream, 403, {"error": "Host and Origin must be this loopback address"})
        elif request.method != b"GET":
            await _respond(stream, 405, {"error": "only GET is served"})
        elif path == b"/health":
            await _respond(stream, 200, {"status": "ok"})
        elif path == b"/version":
            versions = {"version": __version__, "protocolVersion": PROTOCOL_VERSION}
            await _respond(stream, 200, versions)
        elif path == b"/protocol.json":
            await _respond(stream, 200, await trio.to_thread.run_sync(_schema))
        elif path != b"/ws":
            await _respond(stream, 404, {"error": "no such path"})
        elif dict(request.headers).get(b"upgrade", b"").lower() != b"websocket":
            await _respond(stream, 426, {"error": "/ws is a WebSocket"})
        else:
            await self._serve_websocket(stream, head, stranger)

    def _is_local(self, request: h11.Request) -> bool:
        """Keeps out web pages, which can reach loopback but cannot choose these headers."""
        hosts = [value.lower() for name, value in request.headers if name == b"host"]
        origins = {value.lower() for name, value in request.headers if name == b"origin"}
        own_origins = {b"http://" + host for host in self._hosts}
        return len(hosts) == 1 and hosts[0] in self._hosts and origins <= own_origins

    async def _serve_websocket(
        self, stream: trio.SocketStream, head: bytes, stranger: trio.CancelScope
    ) -> None:
        def admit() -> None:
            websocket.lift_limit()
            stranger.relative_deadline = float("inf")

        websocket = WebSocket(stream)
        await websocket.accept(head)
        await Connection(self._daemon, websocket).serve(admit)


async def _read_head(stream: trio.SocketStream) -> tuple[h11.Request | None, bytes]:
    """h11 bounds its size."""
    parser = h11.Connection(h11.SERVER)
    head = b""
    with contextlib.suppress(h11.RemoteProtocolError):
        while (event := parser.next_event()) is h11.NEED_DATA:
            data = await stream.receive_some(read_size(stream.socket.fileno()))
            parser.receive_data(data)
            head += data
        if isinstance(event, h11.Request):
            return event, head
    return None, head


async def _respond(stream: trio.SocketStream, status: int, document: object) -> None:
    body = msgspec.json.encode(document)
    head = f"HTTP/1.1 {status} \r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    await stream.send_all(f"{head}\r\nConnection: close\r\n\r\n".encode() + body)


@functools.cache
def _schema() -> object:
    from snowpea.rpc.schema import protocol_schema

    return msgspec.Raw(msgspec.json.encode(protocol_schema()))
