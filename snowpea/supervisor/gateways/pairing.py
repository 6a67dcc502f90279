"""One-time codes. Whoever sends one to the bot is listed as a user."""

import hmac
import secrets
from typing import TYPE_CHECKING

import trio

from snowpea.config.settings import editing
from snowpea.rpc.methods.gateway import PairingCode
from snowpea.rpc.notifications import GatewayEvent
from snowpea.supervisor.gateways import bindings
from snowpea.supervisor.gateways.bot import Bot
from snowpea.supervisor.gateways.messenger import Message
from snowpea.supervisor.gateways.offers import Place, say

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # with none that look alike
LENGTH = 10  # 49 bits, far beyond guessing by chat messages
VALID_SEC = 600


class Pairing:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._codes: dict[Bot, tuple[str, trio.CancelScope]] = {}

    def begin(self, bot: Bot) -> PairingCode:
        """Takes the place of the bot's last code."""
        self._end(bot)
        code = "".join(secrets.choice(ALPHABET) for _ in range(LENGTH))
        self._codes[bot] = code, trio.CancelScope()
        self._daemon.start(self._listen, bot, *self._codes[bot])
        return PairingCode(f"{code[: LENGTH // 2]}-{code[LENGTH // 2 :]}", VALID_SEC)

    def redeem(self, bot: Bot, message: Message) -> bool:
        given = message.text[:100].upper().removeprefix("/START").replace("-", "").replace(" ", "")
        if bot in self._codes and hmac.compare_digest(given.encode(), self._codes[bot][0].encode()):
            self._end(bot)
            return True
        return False

    async def admit(self, bot: Bot, message: Message) -> None:
        daemon, platform = self._daemon, bot.platform
        users = list(dict.fromkeys([*bindings.listed_users(daemon, platform), message.user]))
        patch = {"gateway": {platform: {"allowed_user_id": users}}}
        with trio.CancelScope(shield=True):  # the code may have been the last need to listen
            await daemon.configuration.change(lambda: editing.patch_home(daemon.home, patch))
        place = Place(bot, message.channel, lambda: users)
        paired = {"userId": message.user, "channel": str(place)}
        daemon.broadcast(GatewayEvent(bindings.settings_id(platform), "paired", paired))
        daemon.start(say, daemon, place, f"Paired. This chat is `{place}`.")

    def _end(self, bot: Bot) -> None:
        if bot in self._codes:
            self._codes.pop(bot)[1].cancel()

    async def _listen(self, bot: Bot, code: str, scope: trio.CancelScope) -> None:
        bot.listen_for(code)
        with scope:
            await trio.sleep(VALID_SEC)
            self._end(bot)
        bot.release(code)
