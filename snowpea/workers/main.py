"""A worker's life: it waits for a purpose, serves it, and exits when its socket closes."""

import os
import signal
import socket
from collections.abc import Awaitable
from typing import Any, NoReturn

import trio

from snowpea.config.build import build_id
from snowpea.config.crashes import log_crash, withhold_libraries_words
from snowpea.config.home import Home
from snowpea.rpc import pipe
from snowpea.rpc.link import Link
from snowpea.workers.session import SessionWorker

NICENESS = 13  # so that the supervisor outweighs dozens of busy workers


def main(home_path: str) -> NoReturn:
    """Where a spawned worker starts, with its socket as standard input."""
    live(Home(home_path), take_standard_input(), pipe.Ready(os.getpid(), build_id()))


def take_standard_input() -> socket.socket:
    connection = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return connection


def live(home: Home, connection: socket.socket, ready: pipe.Ready) -> NoReturn:
    try:
        os.nice(NICENESS)
        withhold_libraries_words()
        # When the template dies, the kernel may hang up on all that it leaves behind.
        signal.signal(signal.SIGHUP, lambda *_: None)
        trio.run(_serve_then_exit, home, Link(connection), ready)
    except BaseException as error:
        log_crash(error)
    os._exit(1)


async def _serve_then_exit(home: Home, link: Link, ready: pipe.Ready) -> None:
    link.post(ready)
    async with trio.open_nursery() as nursery:
        await serve(home, link, nursery)
        os._exit(0)


async def serve(home: Home, link: Link, nursery: trio.Nursery) -> None:
    session: SessionWorker | None = None

    def on_notice(notice: pipe.Notice) -> None:
        nonlocal session
        if isinstance(notice, pipe.Load) and session is None:
            session = SessionWorker(link, nursery, home, notice)
        elif session:
            session.on_notice(notice)

    def on_request(request: pipe.Request[Any]) -> Awaitable[object]:
        if session and isinstance(request, pipe.RunTurn):
            session.begin(request)
            return session.run(request)
        if session and isinstance(request, pipe.Watch):
            return session.watch(request)
        from snowpea.workers import utility

        return utility.answer(home, link, request)

    try:
        await link.serve(on_notice, on_request)
    finally:
        if session:
            session.backend.close()
