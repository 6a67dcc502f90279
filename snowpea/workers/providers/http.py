"""Requests over a kept connection, on httpcore: what httpx puts around that adds only cost."""

from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, cast

import httpcore
import trio

from snowpea import __version__
from snowpea.config.errors import ConfigError
from snowpea.config.models.endpoint import Endpoint
from snowpea.config.network import KEEP_ALIVE_SEC
from snowpea.config.network.proxy import proxy_for
from snowpea.config.network.tls import context_for
from snowpea.config.network.url import Url
from snowpea.workers.providers.base import ProviderError

CONNECT_TIMEOUT_SEC = 20
MAX_BODY_BYTES = 128 << 20  # at a few hundred bytes an event, well past any output limit
USUAL_HEADERS = {
    "accept": "text/event-stream, application/json",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "user-agent": f"snowpea/{__version__}",
}
NETWORK_ERRORS = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    httpcore.TimeoutException,
)


class Response(NamedTuple):
    status: int
    headers: dict[str, str]  # by lower-case name

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


class Body:
    """A response's bytes.

    httpcore yields HTTP chunks one by one. Gathered by a task of its own, all those of one
    network read are received together.
    """

    def __init__(self) -> None:
        self.ended = False
        self._chunks: list[bytes] = []
        self._error: Exception | None = None
        self._changed = trio.Event()

    async def receive(self, deadline: float) -> bytes:
        """Empty at the end. What came before a failure is returned before that is raised."""
        if not (self._chunks or self.ended):
            self._changed = trio.Event()
            with trio.fail_at(deadline):
                await self._changed.wait()
        if self._error and not self._chunks:
            raise self._error
        received = b"".join(self._chunks)
        self._chunks.clear()
        return received

    async def read(self, deadline: float, limit: int, text: bytes = b"") -> bytes:
        """As much of the rest as comes in time, after `text`."""
        with suppress(*NETWORK_ERRORS, trio.TooSlowError):
            while len(text) < limit and (received := await self.receive(deadline)):
                text += received
        return text[:limit]

    async def gather(self, stream: AsyncIterable[bytes]) -> None:
        size = 0
        # Stopped by cancelling, since a `break` would leave httpcore's generators unclosed.
        with trio.CancelScope() as gathering:
            try:
                async for chunk in stream:
                    if not self._chunks:
                        self._changed.set()
                    self._chunks.append(chunk)
                    size += len(chunk)
                    if size > MAX_BODY_BYTES:
                        message = f"The model's reply is over {MAX_BODY_BYTES >> 20} MiB."
                        self._error = ProviderError(message)
                        gathering.cancel()
            except NETWORK_ERRORS as error:
                self._error = error
        self.ended = True
        self._changed.set()


class Connection:
    def __init__(self, endpoint: Endpoint, headers: dict[str, str], env: Mapping[str, str]) -> None:
        _check_key(endpoint)
        self.base = _base_url(endpoint)
        self._headers = {"host": self.base.netloc} | USUAL_HEADERS | headers
        try:
            self._pool = _pool_for(self.base, env)
        except ConfigError as error:
            raise ProviderError(str(error)) from None
        self._kept = False

    @asynccontextmanager
    async def request(
        self, url: Url, content: bytes | None, deadline: float
    ) -> AsyncIterator[tuple[Response, Body]]:
        """A POST, or with no content a GET. The connection is kept if the body ends in time."""
        with trio.fail_at(deadline):
            response = await self._send(url, content)
        headers = {key.decode().lower(): text.decode("latin-1") for key, text in response.headers}
        body = Body()
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(body.gather, cast(AsyncIterable[bytes], response.stream))
                try:
                    yield Response(response.status, headers), body
                finally:
                    self._kept = body.ended
                    nursery.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            error = group.exceptions[0]  # the block's own: `gather` raises none
            raise error from error.__cause__
        finally:
            await response.aclose()

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def _send(self, url: Url, content: bytes | None) -> httpcore.Response:
        length = {} if content is None else {"content-length": str(len(content))}
        request = httpcore.Request(
            "GET" if content is None else "POST",
            _in_httpcore(url),
            headers=[*self._headers.items(), *length.items()],
            content=content,
            extensions={"timeout": {"connect": CONNECT_TIMEOUT_SEC}},
        )
        if self._kept:
            self._kept = False
            # The server may have closed a kept connection just as we used it.
            with suppress(httpcore.ReadError, httpcore.RemoteProtocolError):
                return await self._pool.handle_async_request(request)
        return await self._pool.handle_async_request(request)


def _pool_for(url: Url, env: Mapping[str, str]) -> httpcore.AsyncConnectionPool:
    proxy = None
    if via := proxy_for(url, env):
        proxy = httpcore.Proxy(_in_httpcore(via), via.login, ssl_context=context_for(via, env))
    return httpcore.AsyncConnectionPool(
        context_for(url, env), proxy, keepalive_expiry=KEEP_ALIVE_SEC
    )


def _in_httpcore(url: Url) -> httpcore.URL:
    return httpcore.URL(scheme=url.scheme, host=url.host, port=url.port, target=url.target.encode())


def _check_key(endpoint: Endpoint) -> None:
    if not _is_plain(endpoint.key or ""):
        vendor = endpoint.vendor
        raise ProviderError(
            f"The API key for {vendor.id} holds a space, a line break or a character outside "
            f"ASCII. Set it again, in {vendor.key_variable} or with `snowpea setup`.",
            code="auth_expired",
        )


def _base_url(endpoint: Endpoint) -> Url:
    url = Url.parse(endpoint.base_url)
    if url and _is_plain(endpoint.base_url) and "@" not in url.netloc:
        return url
    # The URL is not shown, since a key may have been pasted into it.
    vendor = endpoint.vendor
    raise ProviderError(
        f"The base URL for {vendor.id} must look like {vendor.base_url}: in ASCII, with no space, "
        f"line break or password. Set it again, in {vendor.url_variable} or with `snowpea setup`."
    )


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text
