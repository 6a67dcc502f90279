"""Serves one worker's calls. What it started is killed when its socket closes."""

import pickle
import socket
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

import trio

from snowpea.config.crashes import log_crash
from snowpea.rpc import pipe
from snowpea.rpc.backend import Process, SignalName, Stream
from snowpea.rpc.link import Link
from snowpea.rpc.services import remote
from snowpea.services.backends.remote import Remote
from snowpea.services.backends.tenancy import Tenancy

SIGNAL_SEC = 2


class Guest:
    def __init__(self, connection: socket.socket, tenancy: Tenancy) -> None:
        self._link = Link(connection, remote.decode_frame)
        self._tenancy = tenancy
        self._calls: dict[int, trio.CancelScope] = {}
        self._processes: dict[int, Process] = {}

    async def serve(self) -> None:
        async with trio.open_nursery() as self._nursery:
            try:
                await self._link.serve(self._on_notice, self._on_request)
            finally:
                for process in self._processes.values():
                    self._nursery.start_soon(_signal, process, "KILL")
                self._nursery.cancel_scope.cancel()

    def _on_notice(self, notice: pipe.Notice) -> None:
        assert isinstance(notice, remote.Signal | remote.Abandon)
        if process := self._processes.get(notice.number):
            name = notice.name if isinstance(notice, remote.Signal) else "KILL"
            self._nursery.start_soon(_signal, process, name)
        elif scope := self._calls.get(notice.number):
            scope.cancel()

    def _on_request(self, request: pipe.Request[Any]) -> Awaitable[bytes]:
        assert isinstance(request, remote.Operate)
        self._calls[request.number] = trio.CancelScope()
        return self._answer(request)

    async def _answer(self, request: remote.Operate) -> bytes:
        result: object = None
        try:
            with self._calls[request.number]:
                result = await self._operate(request)
        except OSError as error:
            result = error
        except Exception as error:
            log_crash(error)
            result = OSError(f"the backend failed unexpectedly: {error!r}")
        finally:
            del self._calls[request.number]
        return pickle.dumps(result)

    async def _operate(self, request: remote.Operate) -> object:
        backend, place = await self._tenancy.open(self._link)
        arguments, options = pickle.loads(request.arguments)
        if request.method == "open":
            return place
        if request.method == "start":
            return await self._start(backend, request.number, *arguments, **options)
        return await getattr(backend, request.method)(*arguments, **options)

    async def _start(
        self, backend: Remote, number: int, argv: list[str], cwd: str, **options: Any
    ) -> int:
        async def forward(stream: Stream, data: bytes) -> None:
            self._link.post(remote.Output(number, stream, data))
            await self._link.drain()

        process = self._processes[number] = await backend.start(argv, cwd, forward, **options)
        self._nursery.start_soon(self._follow, number, process)
        if self._calls[number].cancel_called:
            await _signal(process, "KILL")
        return process.pid

    async def _follow(self, number: int, process: Process) -> None:
        await process.exited.wait()
        if not process.gone.is_set():
            self._link.post(remote.Exited(number, process.code, is_gone=False))
            await process.gone.wait()
        self._link.post(remote.Exited(number, process.code, is_gone=True))
        del self._processes[number]


async def _signal(process: Process, name: SignalName) -> None:
    with trio.move_on_after(SIGNAL_SEC, shield=True), suppress(OSError):
        await process.signal(name)
