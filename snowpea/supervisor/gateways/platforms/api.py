"""A platform's HTTP side: its rate limits, and errors that never hold a URL, as that may hold
the token."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import httpx
import msgspec
import trio

from snowpea import __version__
from snowpea.config.network.transport import transport_for
from snowpea.config.settings.snapshot import checked_url
from snowpea.rpc.wire import without_lone_surrogates
from snowpea.supervisor.gateways.messenger import Access, MessengerError

T = TypeVar("T")

REQUEST_SEC = 20
MAX_BODY_BYTES = 8 * 2**20
MAX_HOLD_SEC = 30  # a longer wait for a rate limit is left to the caller
REQUESTS_A_SECOND = 25  # the lowest limit for a whole bot is Telegram's 30
BURST = 5
USER_AGENT = f"snowpea/{__version__}"


class Pace:
    """Lets a few through at once, and after those one in each gap."""

    def __init__(self) -> None:
        self._free_at: dict[str, float] = {}

    async def wait(self, key: str, gap_sec: float) -> None:
        now = trio.current_time()
        self._free_at = {name: time for name, time in self._free_at.items() if time > now}
        self._free_at[key] = self._free_at.get(key, now) + gap_sec
        await trio.sleep_until(self._free_at[key] - BURST * gap_sec)


class Answer(msgspec.Struct):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self, shape: type[T]) -> T:
        if self.status >= 500:
            raise self.failure("its server failed")
        with garbage_is_failure():
            return msgspec.json.decode(without_lone_surrogates(self.body), type=shape)

    def seconds(self, header: str) -> float:
        with contextlib.suppress(ValueError):
            if (seconds := float(self.headers.get(header, ""))) > 0:
                return seconds
        return 0

    def failure(self, cause: str, retry_sec: float = 0) -> MessengerError:
        return MessengerError(
            f"{cause[:300]} (HTTP {self.status})",
            status=self.status,
            is_lasting=400 <= self.status < 500 and self.status not in (408, 409, 429),
            retry_sec=retry_sec,
        )


class Api:
    def __init__(self, access: Access, usual_url: str) -> None:
        self.pace = Pace()
        self._base = checked_url(access.base_url or usual_url)
        # A transport, since httpx's client would log each URL.
        self._transport = transport_for(httpx.URL(self._base), dict(access.env))
        self._held_until: dict[str, float] = {}

    def hold(self, route: str, seconds: float) -> None:
        """The platform wants nothing on this route for a while. The empty route is all of them."""
        now = trio.current_time()
        self._held_until = {name: time for name, time in self._held_until.items() if time > now}
        self._held_until[route] = max(now + seconds, self._held_until.get(route, 0))

    async def request(
        self, verb: str, path: str, route: str, wait_sec: float = 0, **options: Any
    ) -> Answer:
        """`options` are those of an httpx request. `wait_sec` is the length of a long poll."""
        free_at = max(self._held_until.get(name, 0) for name in (route, ""))
        if (held_sec := free_at - trio.current_time()) > MAX_HOLD_SEC:
            raise MessengerError(f"rate limited for {held_sec:.0f} s", retry_sec=held_sec)
        await trio.sleep_until(free_at)
        await self.pace.wait("", 1 / REQUESTS_A_SECOND)
        request = httpx.Request(verb, self._base + path, **options)
        request.headers.setdefault("user-agent", USER_AGENT)
        try:
            with trio.fail_after(REQUEST_SEC + wait_sec):
                return await self._exchange(request)
        except trio.TooSlowError:
            raise MessengerError(f"{request.url.host} did not answer in time") from None
        except (httpx.HTTPError, OSError) as error:
            cause = str(error) or type(error).__name__
            raise MessengerError(f"cannot reach {request.url.host}: {cause}") from None

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _exchange(self, request: httpx.Request) -> Answer:
        response, body = await self._transport.handle_async_request(request), bytearray()
        async with contextlib.aclosing(response):
            # Stopped by cancelling, since leaving the loop would leave httpx's generators open.
            with trio.CancelScope() as reading:
                async for chunk in response.aiter_raw():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        reading.cancel()
        return Answer(response.status_code, response.headers, bytes(body))


@contextlib.contextmanager
def garbage_is_failure() -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MessengerError(f"its answer makes no sense: {str(error)[:200]}") from None


def parsed(data: Any, shape: type[T]) -> T | None:
    """None for an event of another shape, which must not hold up those behind it."""
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError:
        return None
