"""One session's browser context: its pages, and what has happened in them."""

import asyncio
import re
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from playwright.async_api import BrowserContext, Dialog, Error, Locator, Page, Request, Response

from snowpea.rpc.errors import RpcError
from snowpea.rpc.services import browser
from snowpea.services.browser.chromium import HEIGHT, WIDTH
from snowpea.services.browser.outline import PAGE_CHARS, excerpt, outline

MAX_PAGES = 8
MAX_ELEMENTS = 50_000  # a snapshot of more takes too long
KEPT_MESSAGES = 200
KEPT_REMARKS = 10
WATCHED = 1000  # requests
MESSAGE_CHARS = 1000
ELEMENT_MS = 5000  # for it to be visible, still and enabled
LOAD_SEC = 5
SETTLE_SEC = 2
QUIET_SEC = 0.15
VITAL = ("document", "script", "stylesheet")
NO_PAGE = "no page is open; call browser_navigate"

_START_IF_HUGE = """limit => {
    if (document.getElementsByTagName("*").length <= limit) return null;
    window.stop();
    return (document.body ?? document.documentElement).innerText?.slice(0, limit) ?? "";
}"""
_HIDE = "frame => frame.animate({visibility: ['hidden', 'hidden']}, 30000)"
_REF = re.compile(r"\[?(?:@|ref=)?((?:f\d+)?e\d+)\]?")


class Window:
    def __init__(self, context: BrowserContext) -> None:
        self.context = context
        self._console: deque[str] = deque(maxlen=KEPT_MESSAGES)
        self._remarks: deque[str] = deque(maxlen=KEPT_REMARKS)
        self._loading: set[Request] = set()
        self._stirred = 0.0
        context.set_default_timeout(0)  # the whole call has a deadline
        context.on("page", self._on_page)
        context.on("dialog", self._on_dialog)
        context.on("console", lambda message: self._log(message.type, message.text))
        context.on("weberror", lambda it: self._log("uncaught", it.error.stack or it.error.message))
        context.on("request", self._on_request)
        context.on("response", self._on_response)
        context.on("requestfinished", self._on_request_end)
        context.on("requestfailed", self._on_request_end)

    async def perform(self, action: browser.Action) -> browser.View:
        self._loading.clear()  # what is still open by now may stay so for ever
        match action:
            case browser.Navigate(url):
                await self._go(url)
            case browser.Click(selector):
                await (await self._element(selector)).click(timeout=ELEMENT_MS, no_wait_after=True)
            case browser.Type():
                await self._type(action)
            case browser.Scroll(pixels):
                await self._page.mouse.move(WIDTH / 2, HEIGHT / 2)
                await self._page.mouse.wheel(0, pixels)
            case browser.Snapshot(offset):
                return await self._snapshot(offset)
            case browser.Screenshot():
                return browser.View(await self._heading(), await self._page.screenshot())
            case browser.ReadConsole():
                return browser.View("\n".join(_emptied(self._console)) or "No new messages.")
        await self._settle()
        return await self._snapshot(None)

    @property
    def _page(self) -> Page:
        """The newest, so a pop-up is followed until it closes."""
        if not self.context.pages:
            raise RpcError("invalid_params", NO_PAGE)
        return self.context.pages[-1]

    async def _go(self, url: str) -> None:
        self._remarks.clear()
        page = self._page if self.context.pages else await self.context.new_page()
        try:
            await page.goto(url, wait_until="commit")
        except Error as error:
            if "net::" in error.message and "ERR_ABORTED" not in error.message:
                await _close(page)  # or its error page, still to come, interrupts the next call
            raise

    async def _element(self, selector: str) -> Locator:
        ref = _REF.fullmatch(selector.strip())
        element = self._page.locator(f"aria-ref={ref[1]}" if ref else selector)
        if (count := await element.count()) != 1:
            message = f"{selector} matches {count} elements; use a ref from a new snapshot"
            raise RpcError("invalid_params", message)
        return element

    async def _type(self, action: browser.Type) -> None:
        element = await self._element(action.selector)
        if await element.evaluate("element => element.localName") == "select":
            await element.select_option(action.text, timeout=ELEMENT_MS)
        else:
            await element.fill(action.text, timeout=ELEMENT_MS)
        if action.submit:
            await self._page.keyboard.press("Enter")

    async def _settle(self) -> None:
        """Wait for the requests that the action set off: longer for a document than the rest."""
        self._stirred = started = time.monotonic()
        while self._loading or time.monotonic() < self._stirred + QUIET_SEC:
            is_vital = any(each.resource_type in VITAL for each in self._loading)
            if time.monotonic() > started + (LOAD_SEC if is_vital else SETTLE_SEC):
                return self._remarks.append("It is still loading")
            await asyncio.sleep(QUIET_SEC / 5)

    async def _snapshot(self, offset: int | None) -> browser.View:
        if not self.context.pages:
            return browser.View(f"[{NO_PAGE}]")
        if (text := await self._page.evaluate(_START_IF_HUGE, MAX_ELEMENTS)) is not None:
            self._remarks.append(
                f"It has over {MAX_ELEMENTS} elements; here is how its text starts"
            )
            return browser.View(f"{await self._heading()}\n\n{str(text)[:PAGE_CHARS]}")
        async with _without_unloaded_frames(self._page):
            tree = await self._page.aria_snapshot_json(mode="ai", boxes=True)
        return browser.View(f"{await self._heading()}\n\n{excerpt(list(outline(tree)), offset)}")

    async def _heading(self) -> str:
        page = self._page
        lines = [page.url, await page.title(), *(f"[{x}]" for x in _emptied(self._remarks))]
        return "\n".join(line[:MESSAGE_CHARS] for line in lines if line)

    async def _on_page(self, page: Page) -> None:
        self._stirred = time.monotonic()
        page.on("crash", _close)
        page.on("download", lambda _: self._remarks.append("A download was refused"))
        page.on("filechooser", lambda _: self._remarks.append("Files cannot be uploaded"))
        if len(self.context.pages) > 1:
            self._remarks.append("A new tab opened")
        for old in self.context.pages[:-MAX_PAGES]:
            await _close(old)

    async def _on_dialog(self, dialog: Dialog) -> None:
        self._remarks.append(f"Accepted a dialog ({dialog.type}): {dialog.message[:MESSAGE_CHARS]}")
        with suppress(Error):
            await dialog.accept(dialog.default_value)

    def _on_request(self, request: Request) -> None:
        if request.resource_type not in ("eventsource", "media") and len(self._loading) < WATCHED:
            self._loading.add(request)

    def _on_request_end(self, request: Request) -> None:
        self._loading.discard(request)
        self._stirred = time.monotonic()
        if request.failure:
            self._log("failed", f"{request.failure} {request.method} {request.url}")

    def _on_response(self, response: Response) -> None:
        if response.status >= 400:
            self._log("failed", f"{response.status} {response.request.method} {response.url}")
            if response.request.is_navigation_request():
                self._remarks.append(f"The server answers {response.status} for {response.url}")

    def _log(self, kind: str, text: str) -> None:
        # Requests are logged above, with their URLs, and "verbose" is Chromium's own advice.
        if kind != "verbose" and not text.startswith("Failed to load resource"):
            self._console.append(f"{kind}: {text[:MESSAGE_CHARS]}")


@asynccontextmanager
async def _without_unloaded_frames(page: Page) -> AsyncIterator[None]:
    """A snapshot would wait for ever for a frame that is lazy, stalled or blocked.

    An animation hides them without a change to the document.
    """
    hidings = []
    for frame in page.frames:
        if not frame.url:
            with suppress(Error):
                hidings.append(await (await frame.frame_element()).evaluate_handle(_HIDE))
    yield
    for hiding in hidings:
        with suppress(Error):
            await hiding.evaluate("animation => animation.cancel()")


async def _close(page: Page) -> None:
    with suppress(Error):
        await page.close()


def _emptied(queue: deque[str]) -> list[str]:
    return [queue.popleft() for _ in range(len(queue))]
