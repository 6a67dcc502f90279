"""A SOCKS5 proxy on loopback, through which all of one session's pages connect.

Chromium hands it names, so the address that is judged is the one connected to: for pages,
redirects, subresources, workers and WebSockets alike.
"""

import asyncio
import shlex
import socket
from contextlib import closing, suppress
from fnmatch import fnmatchcase

import httpx

from snowpea.config.errors import ConfigError
from snowpea.config.network.addresses import PrivateAddress, Resolver, allowed_addresses
from snowpea.config.network.proxy import proxy_for
from snowpea.config.network.tls import context_for
from snowpea.config.network.transport import host_and_port, tunnel_request
from snowpea.config.network.url import Url, port_of
from snowpea.rpc.services.browser import Reach
from snowpea.services.browser.callers import is_another_account
from snowpea.services.browser.chromium import NOWHERE

MAX_TUNNELS = 256
KEPT_FAILURES = 5
CONNECT_SEC = 5  # to each of a name's addresses
OPENING_SEC = 20

_NO_LOGIN = b"\5\0"
_CONNECT_BY_NAME = b"\5\1\0\3"  # as Chromium asks, for a literal address too
_CONNECTED, _FAILED = (b"\5%c\0\1" % code + bytes(6) for code in (0, 1))

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Refused(Exception):
    pass


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


class Guard:
    def __init__(self, reach: Reach, resolve: Resolver) -> None:
        self._reach = reach
        self._resolve = resolve
        self._failures: dict[str, str] = {}
        self._tunnels: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server | None = None

    async def listen(self) -> int:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return int(self._server.sockets[0].getsockname()[1])

    def hold_to(self, reach: Reach) -> None:
        if reach != self._reach:
            self._reach = reach
            self._cut_tunnels()

    def take_failures(self) -> list[str]:
        """Chromium itself says only that its proxy failed."""
        failures, self._failures = self._failures, {}
        return [f"{place}: {cause}" for place, cause in failures.items()]

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._cut_tunnels()

    def _cut_tunnels(self) -> None:
        for tunnel in self._tunnels:
            tunnel.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._tunnels) >= MAX_TUNNELS:
            return writer.close()
        self._tunnels.add(tunnel := asyncio.create_task(self._serve(reader, writer)))
        tunnel.add_done_callback(self._tunnels.discard)
        tunnel.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, ValueError, httpx.InvalidURL):
            ports = (writer.get_extra_info(end)[1] for end in ("peername", "sockname"))
            if await asyncio.to_thread(is_another_account, *ports):
                return None
            url = await asyncio.wait_for(_destination(reader, writer), OPENING_SEC)
            if not (far := await self._try(url)):
                return writer.write(_FAILED)
            with closing(far[1]):
                writer.write(_CONNECTED)
                await asyncio.gather(_pour(reader, far[1]), _pour(far[0], writer))

    async def _try(self, url: httpx.URL) -> Streams | None:
        if url.host == NOWHERE:
            return None
        try:
            return await asyncio.wait_for(self._connect(url), OPENING_SEC)
        except PrivateAddress:
            cause = (
                "a private address, which needs the user's allowance. They can give it with"
                f" `snowpea setup --allow-private {shlex.quote(host_and_port(url))}`"
            )
        except socket.gaierror:
            cause = "no such host"
        except ConnectionRefusedError:
            cause = "nothing listens there"
        except (OSError, EOFError, Refused, ConfigError, asyncio.LimitOverrunError) as error:
            cause = str(error) or "no answer"
        if len(self._failures) < KEPT_FAILURES:
            self._failures[host_and_port(url)] = cause
        return None

    async def _connect(self, url: httpx.URL) -> Streams:
        reach, host = self._reach, url.host.rstrip(".")
        spellings = (host, url.raw_host.decode().rstrip("."))
        if any(fnmatchcase(name, pattern) for name in spellings for pattern in reach.denied):
            raise Refused("a deny rule covers this domain")
        if proxy := proxy_for(url, reach.env):
            # Behind a proxy, public names often do not resolve here.
            with suppress(OSError):
                await allowed_addresses(url, reach.allow_private, self._resolve)
            return await _through(proxy, url, reach.env)
        *earlier, last = await allowed_addresses(url, reach.allow_private, self._resolve)
        for address in earlier:
            with suppress(OSError):
                opening = asyncio.open_connection(address, port_of(url))
                return await asyncio.wait_for(opening, CONNECT_SEC)
        return await asyncio.open_connection(last, port_of(url))


async def _destination(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> httpx.URL:
    """SOCKS names no scheme, so the port stands for it where a proxy must be chosen."""
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(_NO_LOGIN)
    if await reader.readexactly(4) != _CONNECT_BY_NAME:
        raise ValueError
    host = await reader.readexactly(ord(await reader.readexactly(1)))
    if not (port := int.from_bytes(await reader.readexactly(2))):
        raise ValueError
    return httpx.URL(scheme="http" if port == 80 else "https", host=host.decode(), port=port)


async def _through(proxy: Url, url: httpx.URL, env: dict[str, str]) -> Streams:
    reader, writer = await asyncio.open_connection(
        proxy.host, port_of(proxy), ssl=context_for(proxy, env)
    )
    try:
        writer.write(tunnel_request(proxy, url))
        status = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3]
        if not status.startswith(b"2"):
            raise Refused(f"the proxy answers {status.decode(errors='replace')}")
    except BaseException:
        writer.close()
        raise
    return reader, writer


async def _pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while chunk := await source.read(1 << 16):
            sink.write(chunk)
            await sink.drain()
