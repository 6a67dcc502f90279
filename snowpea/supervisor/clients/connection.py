"""One client's WebSocket: JSON-RPC in both directions."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec
import trio

from snowpea.rpc.errors import INVALID_REQUEST, PARSE_ERROR, RpcError
from snowpea.rpc.methods.system import Hello
from snowpea.rpc.wire import without_lone_surrogates
from snowpea.supervisor.clients.outbox import Outbox
from snowpea.supervisor.clients.peer import Incoming, Peer, frame
from snowpea.supervisor.clients.websocket import Closed, WebSocket
from snowpea.supervisor.handlers import dispatch

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

MAX_CALLS_AT_ONCE = 256
PING_SEC = 30

_decode = msgspec.json.Decoder(Incoming).decode


class Connection(Peer):
    def __init__(self, daemon: "Daemon", websocket: WebSocket) -> None:
        super().__init__(daemon, Outbox(websocket.send))
        self._websocket = websocket
        self._call_slots = trio.Semaphore(MAX_CALLS_AT_ONCE)

    async def serve(self, on_hello: Callable[[], None]) -> None:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.outbox.run)
                await self._greet()
                on_hello()
                self._daemon.peers.add(self)
                nursery.start_soon(self._ping)
                while True:
                    call = await self._next_call()
                    await self._call_slots.acquire()
                    # A call outlives its connection, so that it is never left half done.
                    self._daemon.start(self._answer_then_release, call)
        except* Closed:
            pass
        finally:
            self.disconnect()

    async def _greet(self) -> None:
        while True:
            call = await self._next_call()
            if call.method != Hello.method:
                self._fail(call, RpcError("unauthorized", f"call {Hello.method} first"))
            elif await self._answer(call):
                return

    async def _next_call(self) -> Incoming:
        while True:
            await self.outbox.wait_for_room()
            data = await self._websocket.receive()
            if b"\\ud" in data or b"\\uD" in data:
                data = without_lone_surrogates(data)
            try:
                incoming = _decode(data)
            except msgspec.ValidationError as error:
                self._refuse_frame(INVALID_REQUEST, f"not one JSON-RPC object: {error}")
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                self._refuse_frame(PARSE_ERROR, f"not valid JSON: {error}")
            else:
                if incoming.method is not None:
                    return incoming
                if not (incoming.result or incoming.error):
                    self._refuse_frame(INVALID_REQUEST, "neither a call nor a reply")
                elif on_reply := self._awaited.pop(incoming.id, None):
                    on_reply(bytes(incoming.result))

    async def _answer_then_release(self, call: Incoming) -> None:
        await self._answer(call)
        self._call_slots.release()
        if not self.connected:
            self._daemon.sessions.leave_all(self)

    async def _answer(self, call: Incoming) -> bool:
        try:
            result = await dispatch(self._daemon, self, call.method or "", bytes(call.params))
            if call.id is not msgspec.UNSET:
                self.outbox.put(frame(id=call.id, result=result))
        except Exception as error:
            self._fail(call, self._daemon.as_rpc_error(error))
            return False
        return True

    def _fail(self, call: Incoming, error: RpcError) -> None:
        if call.id is not msgspec.UNSET:
            self.outbox.put(frame(id=call.id, error=error.as_json()))

    def _refuse_frame(self, number: int, message: str) -> None:
        self.outbox.put(frame(id=None, error={"code": number, "message": message}))

    async def _ping(self) -> None:
        # On loopback the kernel reports a dead client, so a late pong is only a busy one.
        while True:
            await trio.sleep(PING_SEC)
            await self._websocket.ping()
