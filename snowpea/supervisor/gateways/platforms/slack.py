"""Slack's Web API, and its events by Socket Mode."""

import contextlib
import html
import re
from typing import Annotated, Any, TypeVar

import trio
from msgspec import Meta, Struct

from snowpea.config.errors import ConfigError
from snowpea.config.integrations.channels import without_thread
from snowpea.rpc.wire import now_ms
from snowpea.supervisor.gateways import markup
from snowpea.supervisor.gateways.messenger import (
    Access,
    Click,
    Inbox,
    Message,
    MessengerError,
    Post,
)
from snowpea.supervisor.gateways.platforms.api import REQUEST_SEC, Api, parsed
from snowpea.supervisor.gateways.platforms.sockets import Socket, open_socket

T = TypeVar("T")

PING_SEC = 30
GAP_SEC = 1.2  # a message a second in each channel, and 50 edits a minute
WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast")
PASSING = ("ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout")
OWN_COMMAND = "/snowpea"

_LINK = re.compile(r"<(?P<url>(?:mailto|https?):[^<>|]+)(?:\|(?P<label>[^<>]*))?>")


class Outcome(Struct):
    ok: bool
    error: str = "refused"
    needed: str = ""  # a scope


class Identity(Struct):
    user: str
    user_id: str


class Ticket(Struct):
    url: str


class Sent(Struct):
    ts: str


class History(Struct):
    messages: list[dict[str, Any]]


class Envelope(Struct):
    type: str
    envelope_id: str | None = None
    payload: dict[str, Any] = {}
    reason: str = ""


class Posted(Struct):
    channel: str
    user: str
    ts: Annotated[str, Meta(pattern=r"^[0-9]{1,12}\.[0-9]+$")]
    type: str = "message"
    text: str = ""
    subtype: str | None = None
    bot_id: str | None = None
    thread_ts: str | None = None


class Named(Struct):
    id: str


class Action(Struct):
    value: str


class Pressed(Struct):
    user: Named
    channel: Named
    actions: tuple[Action]


class Typed(Struct):
    command: str
    channel_id: str
    user_id: str
    trigger_id: str
    text: str = ""


class Slack:
    max_length = 3000  # of a section, which a message with buttons needs
    has_typing = False

    def __init__(self, access: Access) -> None:
        self._access = access
        self._api = Api(access, "https://slack.com/api")
        self._me = Identity("", "")
        self._ticket = Ticket("")  # good for one connection

    async def identify(self) -> str:
        self._me = await self._call("auth.test", Identity)
        if not self._access.app_token:
            raise ConfigError("Slack needs an app-level token (xapp-…) beside the bot's")
        self._ticket = await self._call(
            "apps.connections.open", Ticket, token=self._access.app_token
        )
        return f"@{self._me.user}"

    async def listen(self, inbox: Inbox) -> None:
        async with open_socket(self._ticket.url, self._access) as socket:
            socket.nursery.start_soon(_ping, socket, inbox)
            while (envelope := await socket.receive(Envelope)).type != "disconnect":
                inbox.heard()
                await self._hand_over(envelope, socket, inbox)
        if envelope.reason == "link_disabled":
            raise MessengerError("Socket Mode is switched off for this app", is_lasting=True)

    async def missed(self, channel: str, since: int) -> list[Message]:
        chat, _, thread = channel.partition("/")
        method = "conversations.replies" if thread else "conversations.history"
        query = {"channel": chat, "oldest": f"{since / 1000:.3f}", "limit": 100}
        found = await self._call(method, History, form=query | ({"ts": thread} if thread else {}))
        messages = (self._message(each | {"channel": chat}) for each in found.messages)
        later = (each for each in messages if each and each.sent_at >= since)
        return sorted(later, key=lambda message: message.id)

    async def post(self, post: Post) -> str:
        chat, _, thread = post.channel.partition("/")
        await self._api.pace.wait(chat, GAP_SEC)
        body = _content(post) | {"unfurl_links": False, "unfurl_media": False}
        body |= {"mrkdwn": not post.is_plain} | ({"thread_ts": thread} if thread else {})
        return (await self._call("chat.postMessage", Sent, body)).ts

    async def edit(self, message_id: str, post: Post) -> None:
        await self._api.pace.wait(without_thread(post.channel), GAP_SEC)
        await self._call("chat.update", Sent, {"blocks": [], "ts": message_id} | _content(post))

    async def show_typing(self, channel: str) -> None:
        """Slack shows that only for people."""

    async def aclose(self) -> None:
        await self._api.aclose()

    async def _hand_over(self, envelope: Envelope, socket: Socket, inbox: Inbox) -> None:
        payload = envelope.payload
        if envelope.type == "hello":
            await inbox.catch_up()
        elif message := self._message(payload.get("event")) or _command(payload):
            await inbox.take(message)
        if envelope.envelope_id:
            await socket.send({"envelope_id": envelope.envelope_id})
        if pressed := parsed(payload, Pressed):
            click = Click(pressed.channel.id, pressed.user.id, pressed.actions[0].value)
            if refusal := inbox.press(click):
                note = {"channel": click.channel, "user": click.user, "text": refusal}
                with contextlib.suppress(MessengerError):
                    await self._call("chat.postEphemeral", object, note)

    def _message(self, event: Any) -> Message | None:
        posted = parsed(event, Posted)
        if not posted or posted.bot_id or posted.subtype not in WRITTEN_BY_PEOPLE:
            return None
        if posted.type not in ("message", "app_mention"):
            return None
        text, mentions = re.subn(rf"<@{re.escape(self._me.user_id)}(\|[^>]*)?>", "", posted.text)
        is_in_thread = posted.thread_ts not in (None, posted.ts)
        return Message(
            id=posted.ts,
            channel=f"{posted.channel}/{posted.thread_ts}" if is_in_thread else posted.channel,
            user=posted.user,
            text=_as_typed(text),
            sent_at=int(float(posted.ts) * 1000),
            is_for_bot=posted.channel.startswith("D") or mentions > 0,
        )

    async def _call(
        self,
        method: str,
        shape: type[T],
        body: dict[str, Any] | None = None,
        *,
        form: dict[str, Any] | None = None,  # the methods that read take no JSON
        token: str | None = None,
    ) -> T:
        headers = {"authorization": f"Bearer {token or self._access.token}"}
        if body:
            headers["content-type"] = "application/json; charset=utf-8"
        answer = await self._api.request(
            "POST", f"/{method}", method, headers=headers, json=body, data=form
        )
        if answer.status == 429:
            self._api.hold(method, retry_sec := answer.seconds("retry-after"))
            raise answer.failure("rate limited", retry_sec)
        if not (outcome := answer.json(Outcome)).ok:
            cause = f"{method}: {outcome.error} {outcome.needed}"[:300].strip()
            raise MessengerError(cause, is_lasting=outcome.error not in PASSING)
        return answer.json(shape)


async def _ping(socket: Socket, inbox: Inbox) -> None:
    while True:
        await trio.sleep(PING_SEC)
        with trio.fail_after(REQUEST_SEC):
            await socket.connection.ping()
        inbox.heard()


def _command(payload: dict[str, Any]) -> Message | None:
    """Slack keeps `/status` for itself, so ours are also typed as `/snowpea status`."""
    if not (typed := parsed(payload, Typed)):
        return None
    words = _as_typed(typed.text)
    text = f"/{words or 'status'}" if typed.command == OWN_COMMAND else f"{typed.command} {words}"
    return Message(typed.trigger_id, typed.channel_id, typed.user_id, text.strip(), now_ms(), True)


def _as_typed(text: str) -> str:
    """Without the links that Slack has made of addresses, and without its escapes."""
    return html.unescape(_LINK.sub(_unlinked, text)).strip()


def _unlinked(link: re.Match[str]) -> str:
    """Slack takes even `main.py` for an address, and then has what was typed as the label."""
    url, label = link["url"], link["label"] or link["url"]
    is_typed = url in (label, f"http://{label}", f"https://{label}", f"mailto:{label}")
    return label if is_typed else f"{label} ({url})"


def _content(post: Post) -> dict[str, Any]:
    plain = markup.escaped(markup.unmentioned(post.text))
    text = plain if post.is_plain else markup.render(post.text, markup.MRKDWN)
    content = {"channel": without_thread(post.channel), "text": text, "parse": "none"}
    if not post.buttons:
        return content
    buttons = [
        {
            "type": "button",
            "text": {"type": "plain_text", "text": button.label},
            "action_id": button.data,
            "value": button.data,
        }
        for button in post.buttons
    ]
    section = {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
    return content | {"blocks": [section, {"type": "actions", "elements": buttons}]}
