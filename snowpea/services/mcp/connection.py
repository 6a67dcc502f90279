"""One life of a server: from its start until it is idle, retired or lost. It fails alone."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import mcp_types
import trio
from mcp import Client, ConnectionClosedError, MCPError
from pydantic import FileUrl, ValidationError

from snowpea import __version__
from snowpea.config.masking import Masker
from snowpea.config.mcp.catalogue import Catalogue
from snowpea.config.mcp.launch import Launch
from snowpea.rpc.errors import RpcError
from snowpea.rpc.services.mcp import State
from snowpea.services.mcp.listing import mend_tools, read_catalogue
from snowpea.services.mcp.process import Process
from snowpea.services.mcp.remote import STATUSES, Remote
from snowpea.services.mcp.trouble import Trouble, causes, explain, refusal

T = TypeVar("T")

CLOSING_SEC = 3
RELISTING_GAP_SEC = 0.2
MAX_CAUSE_CHARS = 500
UNKNOWN_OUTCOME = "The call may have taken effect, so it was not repeated"

_LIST_CHANGED = (mcp_types.ToolListChangedNotification, mcp_types.PromptListChangedNotification)
_NO_HANDSHAKE = (mcp_types.UNSUPPORTED_PROTOCOL_VERSION, mcp_types.METHOD_NOT_FOUND)
_UNKNOWN_SESSION = (400, 404)  # the protocol says 404, and many servers say 400


class Forgotten(RpcError):
    """The server refused the call unread, as it does after a restart."""


class Connection:
    def __init__(self, launch: Launch, on_change: Callable[["Connection"], None]) -> None:
        self.launch = launch
        self.state: State = "starting"
        self.catalogue: Catalogue | None = None
        self.error: str | None = None
        self.is_usable = True
        self.users = 0
        self.started_at = self.last_used = trio.current_time()
        self.closed = trio.Event()
        self.mask = Masker(launch.secrets, launch.around.env).mask
        self._on_change = on_change
        self._peer = Process(launch) if launch.transport == "stdio" else Remote(launch)
        self._client: Client | None = None
        self._settled = trio.Event()
        self._life = trio.CancelScope(deadline=trio.current_time() + launch.start_sec)
        self._nudge = trio.Event()
        self._is_stale = False
        self._calls: set[trio.CancelScope] = set()

    async def run(self) -> None:
        STATUSES.set(statuses := list[int]())
        try:
            with self._life:
                await self._connect()
            if self.is_usable:
                raise Trouble(f"it did not answer within {self.launch.start_sec:g} s (timeoutSec)")
        except Exception as error:
            # Web servers hang up on idle clients as a matter of course.
            if self.users or not (self.catalogue and self.launch.url):
                self.error = self._in_words(error, [] if self.catalogue else statuses)
        finally:
            self.is_usable, self._client = False, None
            self.state = "error" if self.error else "stopped"
            for call in self._calls:
                call.cancel()
            self._settled.set()
            self.closed.set()
        self._on_change(self)

    def retire(self) -> None:
        """Take no more calls, and end after those under way."""
        self.is_usable = False
        self._nudge.set()
        if self.state == "starting":
            self._life.cancel()

    async def use(self, action: Callable[[Client], Awaitable[T]]) -> T:
        self.users += 1
        try:
            await self._settled.wait()
            if self._client is None:
                raise self.failure()
            with suppress(ConnectionClosedError):
                return await self._call(self._client, action)
        finally:
            self.users -= 1
            self.last_used = trio.current_time()
            self._nudge.set()
        self.retire()
        with trio.move_on_after(CLOSING_SEC):
            await self.closed.wait()
        raise self._failed(f"{self.error or 'the connection was lost'}. {UNKNOWN_OUTCOME}")

    async def relist(self, client: Client) -> Catalogue:
        catalogue = await read_catalogue(client, self.mask)
        if catalogue != self.catalogue:
            self.catalogue, self.state = catalogue, "ready"
            self._on_change(self)
        return catalogue

    def failure(self) -> RpcError:
        cause = self.error or "it was stopped"
        message = f"the MCP server {self.launch.origin.name} did not start: {cause}"
        return RpcError("mcp_start_failed", message)

    async def _call(self, client: Client, action: Callable[[Client], Awaitable[T]]) -> T:
        STATUSES.set(statuses := list[int]())
        with trio.move_on_after(self.launch.call_sec) as scope:
            self._calls.add(scope)
            try:
                return await action(client)
            except ConnectionClosedError:
                raise
            except (MCPError, ValidationError, RuntimeError, Trouble) as error:
                failure = self._failed(self._brief(_with_status(error, statuses)))
                if statuses and statuses[-1] in _UNKNOWN_SESSION:
                    self.retire()
                    raise Forgotten(failure.code, failure.message) from None
                raise failure from None
            finally:
                self._calls.discard(scope)
        if self.closed.is_set():
            raise ConnectionClosedError(mcp_types.CONNECTION_CLOSED, "closed")
        self.retire()  # it may be stuck for good
        limit = f"{self.launch.call_sec:g} s (toolTimeoutSec)"
        raise self._failed(f"it did not answer within {limit}. {UNKNOWN_OUTCOME}")

    async def _connect(self) -> None:
        """The handshake comes first, since some older servers exit at the SDK's probe."""
        try:
            await self._live("legacy")
        except Exception as error:
            codes = [each.code for each in causes(error) if isinstance(each, MCPError)]
            if self.catalogue or not set(codes).intersection(_NO_HANDSHAKE):
                raise
            await self._live("auto")

    async def _live(self, mode: str) -> None:
        client = Client(
            self._peer.streams(),
            mode=mode,
            cache=None,
            middleware=[mend_tools],
            validate_tool_results=False,
            message_handler=self._hear,
            list_roots_callback=self._roots if self.launch.may_have_roots else None,
            client_info=mcp_types.Implementation(name="snowpea", version=__version__),
        )
        async with client:
            await self.relist(client)
            self._life.deadline, self._client = math.inf, client
            self._settled.set()
            await self._stay(client)
            self.is_usable = False
            self._life.deadline = trio.current_time() + CLOSING_SEC

    async def _stay(self, client: Client) -> None:
        while self.users or (self.is_usable and trio.current_time() < self._idle_at):
            if self._is_stale:
                self._is_stale = False
                with trio.move_on_after(self.launch.start_sec), suppress(MCPError, ValidationError):
                    await self.relist(client)
                await trio.sleep(RELISTING_GAP_SEC)
                continue
            self._nudge = trio.Event()
            with trio.move_on_at(math.inf if self.users else self._idle_at):
                await self._nudge.wait()

    @property
    def _idle_at(self) -> float:
        return self.last_used + self.launch.around.idle_sec

    async def _roots(self, context: object) -> mcp_types.ListRootsResult:
        folder = Path(self.launch.around.root)
        root = mcp_types.Root(uri=FileUrl(folder.as_uri()), name=folder.name)
        return mcp_types.ListRootsResult(roots=[root])

    async def _hear(self, message: object) -> None:
        if isinstance(message, _LIST_CHANGED):
            self._is_stale = True
            self._nudge.set()

    def _in_words(self, error: Exception, statuses: list[int]) -> str:
        parts = [self._brief(_with_status(error, statuses)), *self.launch.warnings]
        if said := " ".join(self.mask(self._peer.last_words).split()):
            parts.append(f"its last output: {said[-MAX_CAUSE_CHARS:]}")
        return "; ".join(parts)

    def _brief(self, text: str) -> str:
        return " ".join(self.mask(text).split())[:MAX_CAUSE_CHARS]

    def _failed(self, cause: str) -> RpcError:
        return RpcError("service_failed", f"the MCP server {self.launch.origin.name}: {cause}")


def _with_status(error: Exception, statuses: list[int]) -> str:
    if statuses and statuses[-1] >= 400:
        return f"{refusal(statuses[-1])} ({explain(error)})"
    return explain(error)
