"""JSON-RPC with the daemon, one call at a time."""

from __future__ import annotations

import json
from collections import deque

from snowpea import PROTOCOL_VERSION, __version__
from snowpea.client.websocket import WebSocket

TYPE_CHECKING = False  # importing `typing` would take a tenth of a turn
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Json = dict[str, Any]


class DaemonError(Exception):
    """The daemon refused a call, or could not start. `code` is one of the protocol's."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    @classmethod
    def from_json(cls, error: Json) -> DaemonError:
        return cls(error.get("data", {}).get("code", "internal"), error["message"])


class Connection:
    def __init__(self, websocket: WebSocket) -> None:
        self.websocket = websocket
        self.welcome: Json = {}
        self.decode: Callable[[bytes], Any] = json.loads  # of what arrives during a call
        self._last_id = 0
        self._unread: deque[Json] = deque()

    @classmethod
    def open(cls, port: int, token: str, deadline: float) -> Connection:
        self = cls(WebSocket.connect(port, deadline))
        versions = {"clientVersion": __version__, "protocolVersion": PROTOCOL_VERSION}
        try:
            self.welcome = self.call("system.hello", token=token, **versions)
        except BaseException:
            self.close()
            raise
        return self

    @property
    def deadline(self) -> float | None:
        return self.websocket.deadline

    @deadline.setter
    def deadline(self, deadline: float | None) -> None:
        self.websocket.deadline = deadline

    def call(self, method: str, /, **params: Any) -> Any:
        """Whatever else arrives before the result is kept for `receive`."""
        self._last_id += 1
        self._send({"id": self._last_id, "method": method, "params": params})
        while True:
            message = self.decode(self.websocket.receive())
            if "method" in message:
                self._unread.append(message)
            elif message["id"] in (self._last_id, None):
                break
        if error := message.get("error"):
            raise DaemonError.from_json(error)
        return message["result"]

    def receive(self) -> Json:
        """The next notification or request from the daemon."""
        while (message := self.buffered()) is None:
            self.websocket.fill()
        return message

    def buffered(self) -> Json | None:
        """As `receive`, but never waits."""
        while not self._unread and (text := self.websocket.buffered()) is not None:
            if "method" in (message := json.loads(text)):
                self._unread.append(message)
        return self._unread.popleft() if self._unread else None

    def reply(self, request_id: str, result: Json) -> None:
        self._send({"id": request_id, "result": result})

    def close(self) -> None:
        self.websocket.close()

    def _send(self, message: Json) -> None:
        text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False)
        self.websocket.send(text.encode(errors="replace"))
