"""The daemon's part for messengers: it keeps a bot listening for each binding."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import trio

from snowpea.config.errors import ConfigError
from snowpea.config.integrations.channels import MESSENGERS, Platform, parse_channel, parse_user
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.gateway import Bind
from snowpea.rpc.methods.system import KeepAliveReason
from snowpea.rpc.notifications import ApprovalPending, GatewayEvent, QuestionPending
from snowpea.rpc.wire import iso_time, now_ms
from snowpea.supervisor.clients.local_peer import LocalPeer, local_peer
from snowpea.supervisor.gateways import bindings, store
from snowpea.supervisor.gateways.bindings import Binding
from snowpea.supervisor.gateways.bot import Bot, key_of
from snowpea.supervisor.gateways.messenger import MessengerError
from snowpea.supervisor.gateways.offers import Offers, Place
from snowpea.supervisor.gateways.pairing import Pairing
from snowpea.supervisor.gateways.reception import Reception
from snowpea.supervisor.gateways.relay import Relay
from snowpea.supervisor.parts import Part
from snowpea.supervisor.sessions.session import Session

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

MAX_BINDINGS = 1000
DELIVERY_PATIENCE_SEC = 1.5
IN_A_CHAT = "Your final answer is shown in the chat {}, where tables and long texts read badly."


class Gateways(Part):
    def __init__(self, daemon: "Daemon") -> None:
        super().__init__(daemon)
        self.bindings: dict[str, Binding] = {}
        self.bots: dict[str, Bot] = {}  # one for each token
        self.bot_of: dict[str, Bot] = {}  # by binding, unless that lacks a token
        self.offers = Offers(daemon)
        self.relay = Relay(daemon, self.offers)
        self.pairing = Pairing(daemon)
        self.is_stopping = False
        self.peer: LocalPeer
        self._manual: dict[str, Binding] = {}
        self._unusable: dict[str, str] = {}  # why, by binding
        self._loaded = trio.Event()
        daemon.start(self._run)

    async def loaded(self) -> Self:
        await self._loaded.wait()
        return self

    async def refreshed(self) -> Self:
        """With the settings as they are now."""
        await self._daemon.configuration.reload()
        return await self.loaded()

    async def check(self, channel: str) -> None:
        """Raises ConfigError if nothing could be delivered there."""
        (await self.refreshed()).bot_for(*parse_channel(channel))

    async def deliver(self, channel: str, text: str) -> None:
        platform, chat = parse_channel(channel)
        try:
            bot = (await self.refreshed()).bot_for(platform, chat)
        except ConfigError as error:
            raise RpcError("delivery_failed", str(error)) from None
        try:
            await bot.send(chat, text, patience_sec=DELIVERY_PATIENCE_SEC)
        except MessengerError as error:
            raise RpcError("delivery_failed", bot.explain(error)) from None

    @contextlib.contextmanager
    def asking_in(self, channel: str, session_id: str) -> Iterator[None]:
        """Meanwhile, the session's approvals and questions go to this channel too."""
        with self.relay.routed(session_id, lambda: self._place(channel)):
            yield

    def channel_of(self, session_id: str) -> str | None:
        place = self.relay.place_of(session_id)
        return str(place) if place else None

    async def bind(self, params: Bind) -> Binding:
        daemon = self._daemon
        await self.refreshed()
        await daemon.require_room()
        binding = await bindings.checked(daemon, params)
        if params.token is not None:
            await bindings.save_token(
                daemon, params.credentials_ref, params.token, params.app_token
            )
        bot = self._bot(binding.platform, binding.credentials_ref)
        if len(self._manual) >= MAX_BINDINGS:
            raise RpcError("overloaded", f"there are {MAX_BINDINGS} bindings already")
        for other in self._manual.values():
            if self.bot_of.get(other.id) is bot and other.channel == binding.channel:
                raise ConfigError(f"{other.source_name} is bound already; unbind {other.id} first")
        daemon.database.write(store.add_binding, binding)
        self._manual[binding.id] = binding
        self._sync()
        await daemon.database.flush()
        return binding

    async def unbind(self, binding: Binding) -> None:
        await self._close_sessions(binding)
        self._manual.pop(binding.id, None)
        self._daemon.database.write(store.remove_binding, binding.id)
        self._sync()
        await self._daemon.database.flush()

    def binding_for(self, bot: Bot, channel: str) -> Binding | None:
        """The one that names the chat most closely. Those made by hand come first."""
        own = (each for each in self.bindings.values() if self.bot_of.get(each.id) is bot)
        fitting = (each for each in own if each.channel is None or each.names(channel))
        return max(fitting, key=lambda each: len(each.channel or ""), default=None)

    def bot_for(self, platform: Platform, chat: str = "") -> Bot:
        """That of a binding which names the chat, else the platform's own, else any."""
        own = [each for each in self.bindings.values() if each.platform == platform]
        names = [each.credentials_ref for each in own if each.names(chat)]
        for name in (*names, platform, *(each.credentials_ref for each in own)):
            with contextlib.suppress(ConfigError):
                return self._bot(platform, name)
        return self._bot(platform, platform)

    def users_of(self, platform: Platform, binding: Binding | None) -> list[str]:
        if binding and binding.user:
            return [binding.user]
        return bindings.listed_users(self._daemon, platform)

    def fault_of(self, binding: Binding) -> str | None:
        bot = self.bot_of.get(binding.id)
        return bot.fault if bot else self._unusable.get(binding.id)

    def announce(self, binding: Binding, kind: str, **payload: str | None) -> None:
        self._daemon.broadcast(GatewayEvent(binding.id, kind, payload))

    def failures(self) -> dict[str, str]:
        faults = ((each, self.fault_of(each)) for each in self.bindings.values())
        return {f"messenger {each.source_name}": fault for each, fault in faults if fault}

    async def notes_for(self, session: Session) -> list[tuple[str, str]]:
        channel = self.channel_of(session.id)
        return [("chat", IN_A_CHAT.format(channel))] if channel else []

    def on_settings_changed(self) -> None:
        if self._loaded.is_set():
            self._sync()

    def on_stopping(self) -> None:
        self.is_stopping = True

    async def stop(self) -> None:
        for bot in list(self.bots.values()):
            await bot.aclose()
        await self._daemon.database.flush()

    async def _run(self) -> None:
        async with local_peer(self._daemon, hears_all=True) as self.peer:
            try:
                saved = await self._daemon.database.read(store.bindings)
                self._manual = {each.id: each for each in saved}
                self._sync()
            finally:
                self._loaded.set()
            while True:
                heard = await self.peer.receive()
                if isinstance(heard, ApprovalPending | QuestionPending):
                    self.relay.on_pending(heard.request)

    def _sync(self) -> None:
        daemon, before, bots_before = self._daemon, self.bindings, self.bot_of
        self.bindings = self._manual | {each.id: each for each in bindings.of_settings(daemon)}
        self.bot_of, self._unusable = {}, {}
        for binding in self.bindings.values():
            self._activate(binding, is_new=binding.id not in before)
        for binding_id, bot in bots_before.items():
            if self.bot_of.get(binding_id) is not bot:
                bot.release(binding_id)
        for binding_id in before.keys() - self.bindings.keys():
            daemon.keep_alive.remove("binding", binding_id)
            daemon.start(self._close_sessions, before[binding_id])
        self._drop_replaced_bots()

    def _drop_replaced_bots(self) -> None:
        """Those that `bot_for` can give no more."""
        names = {(each.platform, each.credentials_ref) for each in self.bindings.values()}
        current = set()
        for platform, name in names.union((each, each) for each in MESSENGERS):
            with contextlib.suppress(ConfigError):
                current.add(key_of(bindings.access(self._daemon, platform, name)))
        for key in self.bots.keys() - current:
            self._daemon.start(self.bots.pop(key).aclose)

    def _activate(self, binding: Binding, *, is_new: bool) -> None:
        if is_new:
            label = f"{binding.source_name} to {binding.target_name}"
            since = iso_time(binding.created_at or now_ms())
            self._daemon.keep_alive.add(KeepAliveReason("binding", binding.id, label, since))
        try:
            for user in self.users_of(binding.platform, binding):
                parse_user(binding.platform, user)
            self.bot_of[binding.id] = self._bot(binding.platform, binding.credentials_ref)
        except ConfigError as error:
            self._unusable[binding.id] = str(error)
        else:
            self.bot_of[binding.id].listen_for(binding.id)

    def _bot(self, platform: Platform, credentials_ref: str) -> Bot:
        access = bindings.access(self._daemon, platform, credentials_ref)
        if (bot := self.bots.get(key_of(access))) is None:
            bot = self.bots[key_of(access)] = Bot(self._daemon, access)
            bot.inbox = Reception(self._daemon, self, bot)
            bot.on_health = lambda: self._announce_health(bot)
        bot.adopt(access)
        return bot

    def _announce_health(self, bot: Bot) -> None:
        for binding in self.bindings.values():
            if self.bot_of.get(binding.id) is bot:
                self.announce(binding, "failed" if bot.fault else "connected", cause=bot.fault)

    def _place(self, channel: str) -> Place | None:
        try:
            platform, chat = parse_channel(channel)
            bot = self.bot_for(platform, chat)
        except ConfigError:
            return None
        return Place(bot, chat, lambda: self.users_of(platform, self.binding_for(bot, chat)))

    async def _close_sessions(self, binding: Binding) -> None:
        for session_id in await self._daemon.database.read(store.sessions_of, binding.id):
            if session := self._daemon.sessions.live.get(session_id):
                await self._daemon.sessions.close(session)
