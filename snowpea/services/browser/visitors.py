"""Gives each session a window and a guard, and replaces what crashes or hangs."""

import asyncio
import re
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NamedTuple

from playwright.async_api import Error

from snowpea.config.network.addresses import Resolver
from snowpea.rpc.errors import RpcError
from snowpea.rpc.services.browser import Browse, Launch, Navigate, View
from snowpea.services.browser.chromium import GRACE_SEC, Chromium
from snowpea.services.browser.guard import Guard, system_resolver
from snowpea.services.browser.window import Window

MAX_VISITORS = 16
LOST = "Its pages and cookies are gone; browser_navigate starts afresh"


class Visitor(NamedTuple):
    chromium: Chromium
    guard: Guard
    window: Window


class Visitors:
    def __init__(self, resolve: Resolver = system_resolver) -> None:
        self._resolve = resolve
        self._browsers: dict[Launch, Chromium] = {}
        self._launching = asyncio.Lock()
        self._visitors: dict[str, Visitor] = {}
        self._idle: dict[str, asyncio.TimerHandle] = {}  # the longest idle first
        self._chores: set[asyncio.Task[None]] = set()

    @property
    def are_gone(self) -> bool:
        return not self._visitors

    async def browse(self, session_id: str, call: Browse) -> View:
        self._wake(session_id)
        try:
            chromium = await self._chromium(call.launch)
            return await self._attempt(session_id, chromium, call)
        finally:
            if session_id in self._visitors:
                loop = asyncio.get_running_loop()
                self._wake(session_id)
                self._idle[session_id] = loop.call_later(call.idle_sec, self.dismiss, session_id)

    def dismiss(self, session_id: str) -> None:
        self._wake(session_id)
        if visitor := self._visitors.pop(session_id, None):
            visitor.guard.close()
            self._chores.add(task := asyncio.create_task(_briefly(visitor.window.context.close())))
            task.add_done_callback(self._chores.discard)

    async def close(self) -> None:
        for visitor in self._visitors.values():
            visitor.guard.close()
        await asyncio.gather(*(chromium.stop() for chromium in self._browsers.values()))

    async def _attempt(self, session_id: str, chromium: Chromium, call: Browse) -> View:
        visitor = self._visitors.get(session_id)
        if visitor and visitor.chromium is not chromium:
            self.dismiss(session_id)
            if not isinstance(call.action, Navigate):
                raise _failure(f"the browser crashed, or was replaced. {LOST}")
            visitor = None
        try:
            async with asyncio.timeout(call.patience_sec):
                visitor = visitor or await self._admit(session_id, chromium, call)
                visitor.guard.hold_to(call.reach)
                if isinstance(call.action, Navigate):
                    visitor.guard.take_failures()  # those of the page before
                view = await visitor.window.perform(call.action)
        except TimeoutError:
            if visitor:  # which ends a script that never yields
                await _briefly(*(page.close() for page in visitor.window.context.pages))
            if not await chromium.answers():
                self.dismiss(session_id)
            message = f"the page did not answer in {call.patience_sec:g} s, and was closed"
            raise _failure(message) from None
        except RpcError:
            raise
        except Exception as error:  # a dead driver raises no type of Playwright's
            if not await chromium.answers():
                self.dismiss(session_id)
                raise _failure(f"the browser crashed. {LOST}") from None
            if not isinstance(error, Error):
                raise
            failures = visitor.guard.take_failures() if visitor else []
            raise _failure(_explained(error, failures)) from None
        remarks = (f"\n[Not loaded from {each}]" for each in visitor.guard.take_failures())
        return View(_encodable(view.text + "".join(remarks)), view.image)

    async def _chromium(self, launch: Launch) -> Chromium:
        async with self._launching:
            if (known := self._browsers.get(launch)) and not known.is_alive:
                await self._browsers.pop(launch).stop()
            if launch not in self._browsers:
                await (chromium := Chromium()).start(launch)
                self._browsers[launch] = chromium
            return self._browsers[launch]

    async def _admit(self, session_id: str, chromium: Chromium, call: Browse) -> Visitor:
        if len(self._visitors) >= MAX_VISITORS:
            if not self._idle:
                raise _failure(f"{MAX_VISITORS} sessions are using the browser; try again soon")
            self.dismiss(next(iter(self._idle)))
        guard = Guard(call.reach, self._resolve)
        try:
            context = await chromium.new_context(await guard.listen())
        except BaseException:
            guard.close()
            raise
        self._visitors[session_id] = Visitor(chromium, guard, Window(context))
        return self._visitors[session_id]

    def _wake(self, session_id: str) -> None:
        if timer := self._idle.pop(session_id, None):
            timer.cancel()


async def _briefly(*closings: Coroutine[Any, Any, None]) -> None:
    """What is being closed may have crashed, or hang."""
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*closings, return_exceptions=True), GRACE_SEC)


def _explained(error: Error, failures: list[str]) -> str:
    first, _, log = error.message.partition("\nCall log:")
    if "ERR_SOCKS" in first and failures:
        return f"cannot reach {'; '.join(failures)}"
    if "Download is starting" in first:
        return "that is a download, which the browser refuses; web_extract reads PDFs"
    obstacles = re.findall(
        r"- (element is not .*|.* intercepts pointer events|did not find .*)", log
    )
    cause = re.sub(r"^\w+\.\w+: (Error: )?", "", first.strip())
    return " ".join((cause[:500], *(each[:500] for each in obstacles[-1:])))


def _failure(message: str) -> RpcError:
    return RpcError("service_failed", _encodable(message))


def _encodable(text: str) -> str:
    """A page's strings may hold half of a surrogate pair."""
    return text.encode(errors="replace").decode()
