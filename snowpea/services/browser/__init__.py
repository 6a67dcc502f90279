"""Drives Chromium. Playwright needs asyncio, so all but this module runs on a loop in a thread."""

import trio

from snowpea.config.home import Home
from snowpea.rpc.link import Link
from snowpea.rpc.services.browser import Browse, View
from snowpea.services import asyncio_thread
from snowpea.services.browser.visitors import Visitors
from snowpea.services.hosting import Host


class Browser(Host):
    def __init__(self, home: Home, nursery: trio.Nursery, supervisor: Link) -> None:
        super().__init__(home, nursery, supervisor)
        self._visitors = Visitors()

    async def on_browse(self, session_id: str | None, params: Browse) -> View:
        return await asyncio_thread.run(self._visitors.browse(session_id or "", params))

    def may_rest(self) -> bool:
        return self._visitors.are_gone

    def forget(self, session_id: str) -> None:
        asyncio_thread.loop().call_soon_threadsafe(self._visitors.dismiss, session_id)

    async def close(self) -> None:
        await asyncio_thread.run(self._visitors.close())


HOST = Browser
