"""Messages with buttons. Each is tied to its bot, its chat and the users who may press."""

from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING

import trio
from msgspec import Struct, field

from snowpea.config.integrations.channels import without_thread
from snowpea.supervisor.gateways.bot import Bot, Sent
from snowpea.supervisor.gateways.messenger import Button, Click, Message, MessengerError

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

PATIENCE_SEC = 3600  # with a platform that is down


class Place(Struct, frozen=True):
    bot: Bot
    channel: str
    users: Callable[[], Collection[str]]  # as listed at the time of asking

    def __str__(self) -> str:
        return f"{self.bot.platform}:{self.channel}"

    def is_at(self, bot: Bot, channel: str) -> bool:
        return bot is self.bot and without_thread(channel) == without_thread(self.channel)


class Offer(Struct, eq=False):
    place: Place
    key: str
    text: str
    labels: dict[str, str]  # by choice
    takes_text: bool = False
    choice: str | None = None
    typed: str | None = None
    by: str = ""
    sent: Sent | None = None
    answered: trio.Event = field(default_factory=trio.Event)

    async def close(self, verdict: str) -> None:
        if self.sent:
            await self.place.bot.rewrite(self.sent, f"{self.sent.post.text}\n\n**{verdict}**")


class Offers:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._open: dict[str, Offer] = {}

    async def make(self, offer: Offer, until: Callable[[], Awaitable[object]]) -> None:
        """Returns when it is answered, when `until` does, or if it cannot be sent."""
        self._open[offer.key] = offer
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._show, offer, nursery.cancel_scope)
                await until()
                nursery.cancel_scope.cancel()
        finally:
            self._open.pop(offer.key, None)

    def press(self, bot: Bot, click: Click) -> str | None:
        key, _, choice = click.data.rpartition(":")
        offer = self._open.get(key)
        if not (offer and offer.place.is_at(bot, click.channel) and choice in offer.labels):
            return "This no longer waits for an answer."
        if click.user not in offer.place.users():
            return "You are not one of the users who may answer this."
        offer.choice = choice
        self._end(offer, click.user)
        return None

    def waiting_for(self, bot: Bot, message: Message) -> Offer | None:
        """The offer that this message is a typed answer to."""
        for offer in self._open.values():
            place, sent = offer.place, offer.sent
            # Another thread is another chat, unless it hangs from the question itself.
            is_here = sent and message.channel in (place.channel, f"{place.channel}/{sent.id}")
            if offer.takes_text and is_here and bot is place.bot and message.user in place.users():
                return offer
        return None

    def answer(self, offer: Offer, message: Message) -> None:
        offer.typed = message.text
        self._end(offer, message.user)

    def _end(self, offer: Offer, user: str) -> None:
        self._open.pop(offer.key, None)
        offer.by = f"{offer.place.bot.platform}:{user}"
        offer.answered.set()

    async def _show(self, offer: Offer, scope: trio.CancelScope) -> None:
        buttons = [Button(label, f"{offer.key}:{name}") for name, label in offer.labels.items()]
        offer.sent = await say(self._daemon, offer.place, offer.text, buttons)
        if offer.sent:
            await offer.answered.wait()
        scope.cancel()


async def say(
    daemon: "Daemon", place: Place, text: str, buttons: list[Button] | None = None
) -> Sent | None:
    """Keeps trying through an outage. None if it never arrived, which the log then says."""
    try:
        return await place.bot.send(place.channel, text, buttons or (), patience_sec=PATIENCE_SEC)
    except MessengerError as error:
        daemon.log.error("not delivered", channel=str(place), cause=place.bot.explain(error))
        return None
