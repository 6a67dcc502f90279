"""A bot follows its token and its settings."""

import contextlib
from types import SimpleNamespace

import psutil
import trio
from msgspec.structs import replace

from snowpea.client.connection import DaemonError
from snowpea.supervisor.gateways.bot import Bot
from snowpea.supervisor.gateways.messenger import Access
from snowpea.supervisor.gateways.platforms import telegram as platform
from tests.harness import wait_until


def test_the_bot_of_a_replaced_token_is_closed(sp, telegram):
    telegram.outage = 401
    client = sp.connect()
    for number in range(4):
        telegram.TOKEN = f"7000:dummy-token-{number}"
        telegram.set_up(sp, enabled=False)
        with contextlib.suppress(DaemonError):
            client.call("gateway.send", channel="telegram:123", text="hello")
        assert telegram.TOKEN in telegram.calls[-1]

    def connections():
        held = psutil.Process(sp.daemon_pid()).net_connections()
        return [
            each for each in held if each.raddr and telegram.url.endswith(f":{each.raddr.port}")
        ]

    wait_until(lambda: len(connections()) == 1, patience=5)


def test_settings_that_change_while_a_bot_is_built_count(monkeypatch):
    old = Access("telegram", "7:dummy-token", None, "http://127.0.0.1/old", frozenset())
    bot, new = Bot(SimpleNamespace(), old), replace(old, base_url="http://127.0.0.1/new")

    def build(access):
        trio.from_thread.run_sync(bot.adopt, new)
        return access

    monkeypatch.setattr(platform, "Telegram", build)
    assert trio.run(bot.messenger) == new
