"""Each platform's own rules for staying connected."""

import contextlib
import socket
import ssl
import threading
import time

import pytest
import trio
import trustme
from trio.testing import MockClock

from snowpea.client.connection import DaemonError
from snowpea.scripted import Reply
from snowpea.scripted.server import Server
from snowpea.supervisor.gateways.messenger import Access, MessengerError
from snowpea.supervisor.gateways.platforms.telegram import Telegram as TelegramMessenger
from tests.gateways.discord import MESSAGE_CONTENT, Discord
from tests.gateways.helpers import connected, event, fault, prompts, rows, stored_bytes
from tests.harness import wait_until


def test_a_rival_poller_is_a_fault_until_it_leaves(sp, telegram):
    sp.model.script(Reply("alone again"))
    telegram.has_rival = True
    client = sp.connect()
    assert "another program uses this bot" in wait_until(lambda: fault(client))
    polls, since = telegram.polls, time.monotonic()
    wait_until(lambda: telegram.polls >= polls + 3)
    assert time.monotonic() - since > 1.25  # two whole waits at least, each twice the one before
    assert fault(client) and rows(client)[0]["state"] == "inactive"
    telegram.has_rival = False
    telegram.say("hello")
    telegram.expect("alone again")
    assert not fault(client)


def test_bindings_of_one_token_share_one_poller(sp, telegram):
    sp.model.script(Reply("heard"))
    client = connected(sp)
    target = {"new_session": {"workdir": str(sp.project), "mode": "plan"}}
    bind = {"platform": "telegram", "credentialsRef": "same", "token": telegram.TOKEN}
    client.call("gateway.bind", target=target, channelId=telegram.CHAT, **bind)
    telegram.say("hello")
    telegram.expect("heard")
    assert sum(path.endswith("getMe") for path in telegram.calls) == 1
    assert [each["mode"] for each in client.call("session.list")["sessions"]] == ["plan"]


def test_telegram_is_heard_past_a_strange_update_and_after_its_ids_start_anew(sp, telegram):
    sp.model.script(Reply("one"), Reply("two"))
    connected(sp)
    telegram.repeat({"message": {"chat": "?"}})
    telegram.say("first")
    telegram.expect("one")
    wait_until(lambda: not telegram.updates)
    telegram.drop()  # as a week would
    telegram.next_update = 5
    telegram.say("@pea_bot second", chat=telegram.GROUP, is_topic_message=True, message_thread_id=9)
    assert telegram.expect("two").channel == f"{telegram.GROUP}/9"


def test_refused_markup_goes_as_plain_text(sp, telegram):
    telegram.rejects_markup = True
    sp.connect().call("gateway.send", channel="telegram:123", text="**a < b** @alice")
    assert telegram.expect("**a < b**").pings == []


def test_an_undelivered_message_is_an_error_without_the_token(sp, telegram):
    client = connected(sp)
    with pytest.raises(DaemonError, match="chat not found"):
        client.call("gateway.send", channel="telegram:5", text="hello")
    wait_until(lambda: telegram.polls == 2)
    telegram.outage = 502  # whose text holds the URL
    telegram.drop()
    with pytest.raises(DaemonError, match="502") as caught:
        client.call("gateway.send", channel="telegram:123", text="hello")
    assert caught.value.code == "delivery_failed"
    sp.close()
    told = f"{caught.value} {client.received}".encode()
    assert b"502" in stored_bytes(sp) and telegram.TOKEN.encode() not in stored_bytes(sp) + told


def test_a_server_that_never_answers_is_given_up_without_naming_the_token():
    async def ask(url):
        messenger = TelegramMessenger(Access("telegram", "7:dummy-token", None, url, frozenset()))
        async with contextlib.aclosing(messenger):
            await messenger.identify()

    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(MessengerError) as caught:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        trio.run(ask, url, clock=MockClock(autojump_threshold=0.02))
    assert str(caught.value) == "127.0.0.1 did not answer in time"


def test_discord_resumes_after_a_drop_a_request_or_a_silence(sp, discord):
    sp.model.script(Reply("one"), Reply("two"))
    connected(sp)
    discord.drop()
    discord.say("first")
    discord.expect("one")
    discord.heartbeat_ms, discord.acknowledges = 100, False
    discord.drop(frame={"op": 7})
    wait_until(lambda: discord.resumes == 2)
    discord.heartbeat_ms = 41_250
    wait_until(lambda: discord.resumes == 3)
    discord.say("second")
    discord.expect("two")
    assert len(discord.identifies) == 1 and discord.heartbeats[-1] > 1
    assert prompts(sp) == ["first", "second"]


@pytest.mark.parametrize("is_granted", [True, False])
def test_discord_is_asked_for_the_privileged_intent_only_if_it_is_granted(sp, discord, is_granted):
    sp.model.script(Reply("heard"))
    discord.allows_content = is_granted
    connected(sp)
    discord.say(discord.mention("hello"), chat=discord.GROUP)
    discord.expect("heard")
    assert bool(discord.identifies[0]["intents"] & MESSAGE_CONTENT) == is_granted


def test_discord_is_not_asked_for_the_last_sessions_of_the_day(sp, discord):
    discord.starts_left = 3
    client = sp.connect()
    assert "used up" in wait_until(lambda: fault(client))
    assert discord.starts_left == 3


def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def test_a_secure_gateway_is_reached_through_the_proxy_of_the_daemon(sp):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("discord.test").configure_cert(tls)
    authority.cert_pem.write_to_path(sp.home / "ca.pem")
    with Discord(tls) as discord:
        address, tunnels = ("127.0.0.1", int(discord.url.rpartition(":")[2])), []

        def tunnel(exchange):
            tunnels.append(exchange.path)
            exchange.close_connection = True
            exchange.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(address) as far:
                back = threading.Thread(target=copy, args=(far, exchange.connection))
                back.start()
                copy(exchange.connection, far)
                back.join()

        proxy = Server(tunnel, None)
        discord.url, discord.socket_url = "https://discord.test", "wss://discord.test"
        env = {"HTTPS_PROXY": f"127.0.0.1:{proxy.port}", "SSL_CERT_FILE": str(sp.home / "ca.pem")}
        sp.settings(daemon={"env": env})
        discord.set_up(sp)
        connected(sp)
        sp.close()
        proxy.stop(lambda: None)
    assert len(discord.identifies) == 1 and tunnels == ["discord.test:443"] * 2


def test_slack_acknowledges_reconnects_and_fetches_what_it_missed(sp, slack):
    sp.model.script(Reply("one"), Reply("two"), Reply("three"))
    client = connected(sp)
    slack.say("first")
    slack.expect("one")
    slack.drop("refresh_requested")
    slack.say("second")
    slack.expect("two")
    slack.say(slack.mention("third"), chat=slack.GROUP, thread_ts="17.5")
    assert slack.expect("three").channel == f"{slack.GROUP}/17.5"
    wait_until(lambda: not slack.unacknowledged)
    assert slack.connections == 2 and len(prompts(sp)) == 3

    slack.drop("link_disabled")
    assert "switched off" in event(client, "failed")["cause"]


def test_slack_shows_a_long_turn_in_a_message_and_takes_its_own_kind_of_command(sp, slack):
    sp.model.script(Reply("never", hold=sp.model.closing))
    client, post, has_ended = connected(sp), slack._chat_postMessage, threading.Event()

    def post_slowly(**content):
        answer = post(**content)
        has_ended.wait(10)
        return answer

    slack._chat_postMessage = post_slowly  # so the turn ends while its notice is on the way
    slack.say("a long task")
    notice = slack.expect("Working for")
    slack.type_command("/snowpea", "stop")
    wait_until(lambda: not client.call("session.list")["sessions"][0]["running"])
    has_ended.set()
    slack.expect("Stopped.")
    wait_until(lambda: notice.text.startswith("Worked for"))
