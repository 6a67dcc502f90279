"""What a bot receives: who may speak, and that no message is taken twice or lost."""

from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import trio
from msgspec.structs import replace

from snowpea.rpc.wire import now_ms
from snowpea.supervisor.gateways import store
from snowpea.supervisor.gateways.bindings import Binding
from snowpea.supervisor.gateways.bot import Bot
from snowpea.supervisor.gateways.chat import OWN_COMMAND, Chat, is_old
from snowpea.supervisor.gateways.messenger import Click, Message, MessengerError
from snowpea.supervisor.gateways.store import Entry
from snowpea.supervisor.turns.intake import COMMAND

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon
    from snowpea.supervisor.gateways.hub import Gateways

CHATS_CAUGHT_UP = 20
CATCH_UP_MS = 86_400_000  # as far back as Telegram keeps messages


class Reception:
    def __init__(self, daemon: "Daemon", hub: "Gateways", bot: Bot) -> None:
        self._daemon = daemon
        self._hub = hub
        self._bot = bot
        # Every thread is a chat, so one is kept only while its tasks hold it.
        self._chats: WeakValueDictionary[tuple[str, str], Chat] = WeakValueDictionary()
        self._one_at_a_time = trio.StrictFIFOLock()
        self._has_recovered = False

    def heard(self) -> None:
        self._bot.heard()
        if not self._has_recovered:
            self._daemon.start(self._recover)

    def press(self, click: Click) -> str | None:
        return self._hub.offers.press(self._bot, click)

    async def catch_up(self) -> None:
        latest = await self._daemon.database.read(store.latest, self._bot.key, CHATS_CAUGHT_UP)
        self._daemon.start(self._fetch_missed, latest)

    async def take(self, message: Message) -> None:
        await self._recover()
        async with self._one_at_a_time:
            with trio.CancelScope(shield=True):  # once it is stored, it has to be handed on
                await self._take(message)

    async def _take(self, message: Message) -> None:
        hub, bot, database = self._hub, self._bot, self._daemon.database
        entry = Entry(bot.key, replace(message, text=bot.masked(message.text)))
        if hub.pairing.redeem(bot, message):
            database.write(store.settle, entry)
            await hub.pairing.admit(bot, message)
            return await database.flush()
        binding = self._binding_for(message)
        is_command = COMMAND.match(message.text) or OWN_COMMAND.fullmatch(message.text)
        may_answer = message.text and not (is_command or is_old(self._daemon, message))
        offer = (
            may_answer and (binding or message.is_for_bot) and hub.offers.waiting_for(bot, message)
        )
        if not (binding or offer) or await database.read(store.was_taken, entry):
            return None
        if offer:
            hub.offers.answer(offer, entry.message)
            database.write(store.settle, entry)
            await database.flush()
        elif binding:
            database.write(store.keep, entry)
            await database.flush()
            self._chat(binding, message.channel).add(entry)

    def _binding_for(self, message: Message) -> Binding | None:
        binding = self._hub.binding_for(self._bot, message.channel)
        is_overheard = binding and binding.names(message.channel) and message.text
        if not binding or not (message.is_for_bot or is_overheard):
            return None
        if message.user in self._hub.users_of(binding.platform, binding):
            return binding
        channel = f"{binding.platform}:{message.channel}"
        self._hub.announce(binding, "refused", userId=message.user, channel=channel)
        return None

    def _chat(self, binding: Binding, channel: str) -> Chat:
        fresh = Chat(self._daemon, self._hub, self._bot, binding.id, channel)
        return self._chats.setdefault((binding.id, channel), fresh)

    async def _recover(self) -> None:
        """Take up what the last daemon left unanswered, before anything new."""
        async with self._one_at_a_time:
            if self._has_recovered:
                return
            entries = await self._daemon.database.read(store.unanswered, self._bot.key)
            self._has_recovered = True
            for entry in entries:
                if binding := self._binding_for(entry.message):
                    self._chat(binding, entry.message.channel).add(entry)
                else:
                    self._daemon.database.write(store.settle, entry)

    async def _fetch_missed(self, latest: list[tuple[str, int]]) -> None:
        messenger = await self._bot.messenger()
        for channel, since in latest:
            try:
                for message in await messenger.missed(channel, max(since, now_ms() - CATCH_UP_MS)):
                    await self.take(message)
            except MessengerError as error:
                cause = self._bot.explain(error)
                self._daemon.log.error("cannot read missed messages", channel=channel, cause=cause)
