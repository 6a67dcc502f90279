"""The base of a service that answers `ServiceCall`s."""

import socket
from typing import Any

import msgspec
import trio

from snowpea.config.crashes import log_crash
from snowpea.config.errors import ConfigError
from snowpea.config.home import Home
from snowpea.rpc import pipe
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link
from snowpea.rpc.methods.base import handlers_in
from snowpea.rpc.notifications import Notification


class Host:
    """A subclass has an `async def on_…(self, session_id, params)` for each call.

    Such a method is cancelled when its caller is. `session_id` is None outside a turn.
    """

    def __init__(self, home: Home, nursery: trio.Nursery, supervisor: Link) -> None:
        self.home = home
        self.nursery = nursery
        self._supervisor = supervisor
        self._handlers = {
            params.__name__: (params, handler)
            for params, handler in handlers_in(vars(type(self))).items()
        }

    @classmethod
    async def serve(cls, home: Home, connection: socket.socket) -> None:
        supervisor = Link(connection)
        async with trio.open_nursery() as nursery:
            host = cls(home, nursery, supervisor)
            await supervisor.serve(host._hear, host._answer)
            await host.close()
            nursery.cancel_scope.cancel()

    def may_rest(self) -> bool:
        """Asked after `daemon.serviceIdleSec` without a call. Yes ends the process."""
        return True

    def forget(self, session_id: str) -> None:
        """That session has closed."""

    async def close(self) -> None:
        """The supervisor has dismissed this process, or is gone."""

    def broadcast(self, notification: Notification) -> None:
        params = msgspec.json.encode(notification)
        self._supervisor.post(pipe.Broadcast(notification.method, params))

    def report(self, part: str, cause: str | None) -> None:
        """`daemon status` names the part until its cause is None."""
        self._supervisor.post(pipe.Trouble(part, cause))

    def _hear(self, notice: pipe.Notice) -> None:
        assert isinstance(notice, pipe.SessionClosed)
        self.forget(notice.session_id)

    async def _answer(self, request: pipe.Request[Any]) -> object:
        if not isinstance(request, pipe.UseService):
            return self.may_rest() if isinstance(request, pipe.MayRest) else None
        takes, handler = self._handlers[request.name]
        try:
            params: object = msgspec.json.decode(request.params, type=takes)
            return msgspec.json.encode(await handler(self, request.session_id, params))
        except RpcError:
            raise
        except (ConfigError, msgspec.ValidationError) as error:
            raise RpcError("invalid_params", str(error)) from None
        except Exception as error:  # it fails alone
            log_crash(error)
            raise RpcError("internal", f"{type(error).__name__}; see the daemon's log") from None
