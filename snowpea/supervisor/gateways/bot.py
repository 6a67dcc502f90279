"""One token: its one connection, that connection's health, and the one way to send."""

import contextlib
import hashlib
import itertools
import pkgutil
import random
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import trio
from msgspec import Struct
from msgspec.structs import replace
from trio_websocket import ConnectionClosed, HandshakeError

from snowpea.config.errors import ConfigError
from snowpea.config.masking import Masker
from snowpea.rpc.wire import now_ms
from snowpea.supervisor.gateways import markup
from snowpea.supervisor.gateways.messenger import (
    Access,
    Button,
    Inbox,
    Messenger,
    MessengerError,
    Post,
)

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

FIRST_WAIT_SEC = 0.25
LONGEST_WAIT_SEC = 60
LASTING_WAIT_SEC = 900
RATE_LIMIT_PATIENCE_SEC = 60
MAX_WAITING_SENDS = 500
MAX_PIECES = 20
FOOTER_SIZE = 100
BAD_REQUEST = 400

_DROPPED = (ConnectionClosed, HandshakeError, trio.BrokenResourceError, trio.TooSlowError, OSError)


class Sent(Struct, frozen=True):
    """The last piece of a text."""

    id: str
    post: Post


def key_of(access: Access) -> str:
    return f"{access.platform}-{hashlib.sha256(access.token.encode()).hexdigest()[:12]}"


class Bot:
    def __init__(self, daemon: "Daemon", access: Access) -> None:
        self.key = key_of(access)
        self.platform = access.platform
        self.heard_at: int | None = None
        self.fault: str | None = None
        self.inbox: Inbox  # needed before it listens
        self.on_health: Callable[[], None] = lambda: None
        self._daemon = daemon
        self._access = access
        self._messenger: Messenger | None = None
        self._making = trio.Lock()
        self._needs: set[str] = set()
        self._listening: trio.CancelScope | None = None
        self._lanes: WeakValueDictionary[str, trio.StrictFIFOLock] = WeakValueDictionary()

    async def messenger(self) -> Messenger:
        """Made in a thread, as its imports and its TLS context take a while."""
        async with self._making:
            while self._messenger is None:
                made = await trio.to_thread.run_sync(_messenger_for, access := self._access)
                if access == self._access:  # else it is dropped, before it has any connection
                    self._messenger = made
            return self._messenger

    def adopt(self, access: Access) -> None:
        """The same token, perhaps with other settings."""
        if access != self._access:
            if self._messenger:
                self._daemon.start(self._messenger.aclose)
            self._access, self._messenger = access, None
            self._restart()

    def listen_for(self, need: str) -> None:
        self._needs.add(need)
        if not self._listening:
            self._restart()

    def release(self, need: str) -> None:
        self._needs.discard(need)
        if not self._needs:
            self._restart()

    def retry_now(self) -> None:
        if self.fault:
            self._restart()

    def heard(self) -> None:
        was_down = self.fault or not self.heard_at
        self.heard_at, self.fault = now_ms(), None
        if was_down:
            self.on_health()

    async def aclose(self) -> None:
        self._needs.clear()
        self._restart()
        if self._messenger:
            await self._messenger.aclose()

    def explain(self, error: Exception) -> str:
        return self.masked(f"{self.platform}: {error}")

    def masked(self, text: str) -> str:
        return Masker([*self._daemon.secrets(), self._access.token], {}).mask(text)

    async def send(
        self, channel: str, text: str, buttons: Sequence[Button] = (), *, patience_sec: float
    ) -> Sent:
        """Texts reach a channel whole and in order. A failed piece is retried for so long."""
        lane = self._lanes.setdefault(channel, trio.StrictFIFOLock())
        if lane.statistics().tasks_waiting >= MAX_WAITING_SENDS:
            raise MessengerError(f"{MAX_WAITING_SENDS} messages already wait for this chat")
        with trio.move_on_after(patience_sec + RATE_LIMIT_PATIENCE_SEC) as waiting:
            await lane.acquire()
        if waiting.cancelled_caught:
            raise MessengerError("earlier messages to this chat have still not gone out")
        try:
            limit = (await self.messenger()).max_length - FOOTER_SIZE
            *first, last = _pieces(self.masked(text), limit)
            for piece in first:
                await self._post(Post(channel, piece), patience_sec)
            return await self._post(Post(channel, last, buttons), patience_sec)
        except ConfigError as error:
            raise MessengerError(str(error), is_lasting=True) from None
        finally:
            lane.release()

    async def rewrite(self, sent: Sent, text: str) -> None:
        """Also takes the buttons away. The old text does no harm if this fails."""
        post = replace(sent.post, text=self.masked(text), buttons=())
        with contextlib.suppress(MessengerError, ConfigError):
            await (await self.messenger()).edit(sent.id, post)

    async def _post(self, post: Post, patience_sec: float) -> Sent:
        started, wait_sec = trio.current_time(), FIRST_WAIT_SEC
        while True:
            try:
                return Sent(await (await self.messenger()).post(post), post)
            except MessengerError as error:
                if error.status == BAD_REQUEST and not post.is_plain:
                    post = replace(post, is_plain=True)
                    continue
                allowed_sec = patience_sec + (RATE_LIMIT_PATIENCE_SEC if error.retry_sec else 0)
                pause_sec = error.retry_sec or wait_sec
                if error.is_lasting or trio.current_time() + pause_sec > started + allowed_sec:
                    raise
            await trio.sleep(pause_sec)
            wait_sec = min(2 * wait_sec, LONGEST_WAIT_SEC)

    def _restart(self) -> None:
        if self._listening:
            self._listening.cancel()
        self._listening = trio.CancelScope() if self._needs else None
        self.heard_at = None
        if self._listening:
            self._daemon.start(self._stay_connected, self._listening)
        else:
            self.fault = None

    async def _stay_connected(self, scope: trio.CancelScope) -> None:
        wait_sec = FIRST_WAIT_SEC
        with scope:
            while True:
                started, at_least_sec = trio.current_time(), 0.0
                try:
                    messenger = await self.messenger()
                    await messenger.identify()
                    await messenger.listen(self.inbox)
                except Exception as error:
                    failure = self._failure(error)
                    at_least_sec = LASTING_WAIT_SEC if failure.is_lasting else failure.retry_sec
                    self._fail(failure)
                if trio.current_time() - started > LONGEST_WAIT_SEC:
                    wait_sec = FIRST_WAIT_SEC
                await trio.sleep(max(at_least_sec, wait_sec * random.uniform(1, 1.25)))
                wait_sec = min(2 * wait_sec, LONGEST_WAIT_SEC)

    def _failure(self, error: BaseException) -> MessengerError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MessengerError):
            return error
        if isinstance(error, ConfigError):
            return MessengerError(str(error), is_lasting=True)
        if isinstance(error, _DROPPED):
            cause = error.__cause__ or error
            return MessengerError(f"the connection failed: {str(cause) or type(cause).__name__}")
        return MessengerError(self._daemon.internal_error(error).message)

    def _fail(self, error: MessengerError) -> None:
        if (fault := self.masked(str(error))) != self.fault:
            self.fault = fault
            self._daemon.log.error("a messenger failed", platform=self.platform, cause=fault)
            self.on_health()


def _messenger_for(access: Access) -> Messenger:
    name = f"{__package__}.platforms.{access.platform}:{access.platform.title()}"
    messenger: Messenger = pkgutil.resolve_name(name)(access)
    return messenger


def _pieces(text: str, limit: int) -> list[str]:
    most = text[: (MAX_PIECES + 1) * limit]
    pieces = list(itertools.islice(markup.split(most, limit), MAX_PIECES + 1))
    if len(pieces) > MAX_PIECES or len(most) < len(text):
        pieces[MAX_PIECES:] = ["The rest is too long for a chat. The session has all of it."]
    return pieces or ["(no text)"]
