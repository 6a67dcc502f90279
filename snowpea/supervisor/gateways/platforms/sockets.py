"""A WebSocket to a platform, through the proxy if there is one."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any, TypeVar

import httpx
import msgspec
import trio
from trio_websocket import WebSocketConnection, wrap_client_stream

from snowpea.config.network.proxy import proxy_for
from snowpea.config.network.tls import context_for
from snowpea.config.network.transport import host_and_port, tunnel_request
from snowpea.config.network.url import Origin, Url, port_of
from snowpea.rpc.wire import without_lone_surrogates
from snowpea.supervisor.gateways.messenger import Access, MessengerError
from snowpea.supervisor.gateways.platforms.api import (
    MAX_BODY_BYTES,
    REQUEST_SEC,
    garbage_is_failure,
)

T = TypeVar("T")


class Socket:
    def __init__(self, connection: WebSocketConnection, nursery: trio.Nursery) -> None:
        self.connection = connection
        self.nursery = nursery  # for tasks that end with the connection

    async def send(self, value: object) -> None:
        with trio.fail_after(REQUEST_SEC):
            await self.connection.send_message(msgspec.json.encode(value).decode())

    async def receive(self, shape: type[T]) -> T:
        message = await self.connection.get_message()
        data = without_lone_surrogates(message.encode() if isinstance(message, str) else message)
        with garbage_is_failure():
            return msgspec.json.decode(data, type=shape)


@contextlib.asynccontextmanager
async def open_socket(address: str, access: Access) -> AsyncIterator[Socket]:
    """It ends by dropping the line, since a polite close would end a Discord session."""
    url = httpx.URL(address)
    url = url.copy_with(scheme="http" if url.scheme == "ws" else "https")
    with trio.fail_after(REQUEST_SEC):
        stream = await _connect(url, dict(access.env))
    try:
        async with trio.open_nursery() as nursery:
            with trio.fail_after(REQUEST_SEC):
                connection = await wrap_client_stream(
                    nursery,
                    stream,
                    url.netloc.decode(),
                    url.raw_path.decode(),
                    max_message_size=MAX_BODY_BYTES,
                )
            yield Socket(connection, nursery)
            nursery.cancel_scope.cancel()
    finally:
        await trio.aclose_forcefully(stream)


async def _connect(url: httpx.URL, env: Mapping[str, str]) -> Any:
    proxy = proxy_for(url, env)
    first = proxy or url
    stream: Any = await trio.open_tcp_stream(first.host, port_of(first))
    try:
        if proxy:
            stream = await _secured(stream, proxy, env)
            await _tunnel(stream, proxy, url)
        return await _secured(stream, url, env)
    except BaseException:
        await trio.aclose_forcefully(stream)
        raise


async def _secured(stream: trio.abc.Stream, url: Origin, env: Mapping[str, str]) -> Any:
    if (context := await trio.to_thread.run_sync(context_for, url, env)) is None:
        return stream
    secured = trio.SSLStream(stream, context, server_hostname=url.host, https_compatible=True)
    await secured.do_handshake()
    return secured


async def _tunnel(stream: trio.abc.Stream, proxy: Url, url: httpx.URL) -> None:
    await stream.send_all(tunnel_request(proxy, url))
    answer = b""
    while b"\r\n\r\n" not in answer and (more := await stream.receive_some(2**14)):
        answer = answer[: 2**14] + more
    if answer.split()[1:2] != [b"200"]:
        raise MessengerError(f"the proxy refused a connection to {host_and_port(url)}")
