"""A server over streamable HTTP or SSE, reached as the session's environment says."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

import anyio
import httpx
import httpx2
import trio
from anyio.streams.memory import MemoryObjectSendStream
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from snowpea import __version__
from snowpea.config.mcp.launch import Launch
from snowpea.config.network.proxy import proxy_for
from snowpea.config.network.tls import context_for
from snowpea.services.mcp.trouble import MAX_MESSAGE_BYTES, TOO_LARGE, Trouble, refusal

# The SDK keeps an HTTP status to itself, but it sends each request in its caller's context.
STATUSES: ContextVar[list[int]] = ContextVar("statuses")


class Remote:
    last_words = ""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[Any, Any]]:
        """Raises Trouble into the block if the server hangs up first."""
        deliver, incoming = anyio.create_memory_object_stream[Any]()
        with deliver, incoming:
            async with trio.open_nursery() as self._nursery:
                async with self._transport() as (received, outgoing):
                    self._nursery.start_soon(_relay, received, deliver)
                    yield incoming, outgoing
                self._nursery.cancel_scope.cancel()

    def _transport(self) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        if self._launch.transport == "http":
            return self._streamable()
        return sse_client(
            self._launch.url,
            httpx_client_factory=lambda headers=None, timeout=None, auth=None: self._client(),
            max_sse_event_size=MAX_MESSAGE_BYTES,
        )

    @asynccontextmanager
    async def _streamable(self) -> AsyncIterator[tuple[Any, Any]]:
        async with (
            self._client() as client,
            streamable_http_client(
                self._launch.url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES
            ) as streams,
        ):
            yield streams

    def _client(self) -> httpx2.AsyncClient:
        launch, env = self._launch, self._launch.around.env
        proxy = proxy_for(url := httpx.URL(launch.url), env)
        headers = httpx2.Headers({"user-agent": f"snowpea/{__version__}"})
        headers.update(launch.headers)
        return httpx2.AsyncClient(
            headers=headers,
            timeout=None,  # the start and each call have their own deadline
            proxy=httpx2.Proxy(str(proxy), ssl_context=context_for(proxy, env)) if proxy else None,
            verify=context_for(url, env) or True,
            trust_env=False,
            event_hooks={"response": [self._inspect]},
        )

    async def _inspect(self, response: httpx2.Response) -> None:
        is_sse, length = self._launch.transport == "sse", response.headers.get("content-length", "")
        if length.isdecimal() and int(length) > MAX_MESSAGE_BYTES:
            self._nursery.start_soon(_fail, TOO_LARGE)
        elif is_sse and response.is_error:  # the SDK would wait for an answer all the same
            self._nursery.start_soon(_fail, refusal(response.status_code))
        if response.request.method == "POST":
            STATUSES.get([]).append(response.status_code)


async def _relay(received: Any, deliver: MemoryObjectSendStream[Any]) -> None:
    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
        async for message in received:
            await deliver.send(message)
    if deliver.statistics().open_receive_streams:
        raise Trouble("it closed the connection")


async def _fail(cause: str) -> None:
    raise Trouble(cause)
