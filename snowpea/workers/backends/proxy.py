"""A backend that lives in a service process, at the other end of a socket."""

import itertools
import pickle
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

import trio

from snowpea.rpc import pipe
from snowpea.rpc.backend import LOST_CODE, Files, OutputSink, Process, SignalName
from snowpea.rpc.events import BackendProgress, Event, Warned
from snowpea.rpc.link import Link, LinkClosed
from snowpea.rpc.services import remote
from snowpea.workers.records import Learned

_LOST = "the backend was closed, or its service died"
_REPLACED = (
    "The container was lost or closed, and has been replaced. The working directory is intact;"
    " installed packages, files outside it and background commands are gone."
)
_HAD_CONTAINER = "had a container"


class ServiceLost(OSError):
    pass


class ProxyProcess:
    def __init__(self, link: Link, number: int, sink: OutputSink) -> None:
        self.pid = 0
        self.code: int | None = None
        self.exited = trio.Event()
        self.gone = trio.Event()
        self.sink = sink
        self._link = link
        self._number = number

    async def signal(self, name: SignalName) -> None:
        self._link.post(remote.Signal(self._number, name))


class ProxyBackend:
    """Each method of `Files` is one round trip, by its name."""

    def __init__(
        self,
        connection: socket.socket,
        supervisor: Link,
        emit: Callable[[Event], None],
        facts: Mapping[str, object],
    ) -> None:
        self.notices: list[str] = []  # that the model has yet to get
        self.refusal: pipe.Refusal | None = None  # of the last question
        self._failure: OSError | None = None
        self._link = Link(connection, remote.decode_frame)
        self._supervisor = supervisor
        self._emit = emit
        self._had_container = _HAD_CONTAINER in facts
        self._numbers = itertools.count()
        self._processes: dict[int, ProxyProcess] = {}
        self._scope = trio.CancelScope()

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        if method not in vars(Files):
            raise AttributeError(method)
        return partial(self._call, method)

    @property
    def is_lost(self) -> bool:
        return self._link.is_closed or self._failure is not None

    async def serve(self) -> None:
        with self._scope:
            await self._link.serve(self._on_notice, self._confirm)
        for process in self._processes.values():
            if not process.exited.is_set():
                process.sink("stderr", f"{_LOST}; the outcome is unknown\n".encode())
                process.code = LOST_CODE
            process.exited.set()
            process.gone.set()

    def close(self) -> None:
        """The service then kills what was started through this socket."""
        self._scope.cancel()

    async def open(self) -> remote.Place:
        place: remote.Place = await self._call("open")
        return place

    async def start(
        self,
        argv: Sequence[str],
        cwd: str,
        sink: OutputSink,
        *,
        stdin: bytes = b"",
        extra_env: Mapping[str, str] | None = None,
    ) -> Process:
        number = next(self._numbers)
        process = self._processes[number] = ProxyProcess(self._link, number, sink)
        options = {"stdin": stdin, "extra_env": extra_env}
        try:
            process.pid = await self._operate(number, "start", (argv, cwd), options)
        except BaseException:
            self._processes.pop(number, None)
            raise
        return process

    async def _call(self, method: str, *arguments: object, **options: object) -> Any:
        return await self._operate(next(self._numbers), method, arguments, options)

    async def _operate(self, number: int, method: str, arguments: object, options: object) -> Any:
        await trio.lowlevel.checkpoint_if_cancelled()
        if self._failure:  # one attempt to reconnect is enough for a tool call
            raise self._failure
        request = remote.Operate(number, method, pickle.dumps((arguments, options)))
        try:
            result = pickle.loads(await self._link.request(request))
        except LinkClosed:
            raise ServiceLost(_LOST) from None
        except trio.Cancelled:
            self._link.post(remote.Abandon(number))
            raise
        if isinstance(result, remote.CannotOpen):
            self._failure = result
        if isinstance(result, OSError):
            raise result
        return result

    def _on_notice(self, notice: pipe.Notice) -> None:
        match notice:
            case remote.Output() if process := self._processes.get(notice.number):
                process.sink(notice.stream, notice.data)
            case remote.Exited() if process := self._processes.get(notice.number):
                process.code = notice.code
                process.exited.set()
                if notice.is_gone:
                    self._processes.pop(notice.number).gone.set()
            case remote.Progressed():
                self._emit(BackendProgress(notice.text))
            case remote.Told():
                self._tell(notice.text)
            case remote.MadeContainer() if self._had_container:
                self._tell(_REPLACED)
            case remote.MadeContainer():
                self._had_container = True
                self._emit(Learned(_HAD_CONTAINER, 1))

    def _tell(self, text: str) -> None:
        self.notices.append(text)
        self._emit(Warned("backend", text))

    async def _confirm(self, request: pipe.Request[Any]) -> bool:
        assert isinstance(request, remote.Confirm)
        args = {"subject": request.subject}
        ask = pipe.AskApproval(
            "backend", args, "config", request.question, request.subject, (), None
        )
        try:
            self.refusal = await self._supervisor.request(ask)
        except LinkClosed:
            return False
        return self.refusal is None
