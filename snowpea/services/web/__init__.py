"""Runs ddgs and the readers of pages, each call in a process that can be killed."""

import logging
import multiprocessing
import resource
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.context import ForkProcess, SpawnProcess
from typing import Any, TypeVar

import trio

from snowpea.rpc.errors import RpcError
from snowpea.rpc.services.web import Hit, ReadDocument, Reading, SearchEngines
from snowpea.services.hosting import Host

MAX_MEMORY_BYTES = 2 * 2**30
AT_ONCE = trio.CapacityLimiter(4)

Result = TypeVar("Result")

# This process has no threads, so on Linux a fork is safe, and keeps what has been imported.
_Process = ForkProcess if sys.platform == "linux" else SpawnProcess


class Web(Host):
    async def on_search(self, session_id: str | None, params: SearchEngines) -> list[Hit]:
        from snowpea.services.web.engines import search

        return await _apart(search, params, "the search")

    async def on_read(self, session_id: str | None, params: ReadDocument) -> Reading:
        from snowpea.services.web.reading import read

        return await _apart(read, params, "reading it")


async def _apart(
    work: Callable[[Any], Result], params: SearchEngines | ReadDocument, what: str
) -> Result:
    """A parser that a hostile file keeps busy cannot be cancelled in a thread."""
    async with AT_ONCE:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        process = _Process(target=_work, args=(work, params, theirs))
        with theirs:
            process.start()
        try:
            with ours, trio.fail_after(params.patience_sec):
                await trio.lowlevel.wait_readable(ours)
                outcome: tuple[Result, str | None] = ours.recv()
        except trio.TooSlowError:
            raise RpcError(
                "service_failed", f"{what} took over {params.patience_sec:g} s"
            ) from None
        except EOFError:
            raise RpcError("service_failed", f"{what} crashed") from None
        finally:
            process.kill()
            process.join()
    if outcome[1] is not None:
        raise RpcError("service_failed", f"{what} failed: {outcome[1]}")
    return outcome[0]


def _work(
    work: Callable[[Any], object], params: SearchEngines | ReadDocument, answer: Connection
) -> None:
    logging.disable()  # the libraries remark on each flaw of a file
    signal.alarm(int(params.patience_sec) + 2)  # should its parent be killed
    try:
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
        answer.send((work(params), None))
    except Exception as error:
        answer.send((None, str(error)[:500] or type(error).__name__))


HOST = Web
