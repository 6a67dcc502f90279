"""Telegram's Bot API, by long polling."""

import contextlib
import re
from typing import Any, TypeVar

import msgspec
import trio
from msgspec import Struct, field

from snowpea.supervisor.gateways import markup
from snowpea.supervisor.gateways.messenger import (
    Access,
    Click,
    Inbox,
    Message,
    MessengerError,
    Post,
)
from snowpea.supervisor.gateways.platforms.api import Api, garbage_is_failure, parsed

T = TypeVar("T")

POLL_SEC = 30
EMPTY_POLL_GAP_SEC = 0.2  # in case something on the way answers a long poll at once
PRIVATE_GAP_SEC = 1
GROUP_GAP_SEC = 4  # with a burst on top, 20 a minute
CONFLICT = 409
ADVICE = {
    401: "; the token is wrong or revoked",
    404: "; the token or the base URL is wrong",
    CONFLICT: "; another program uses this bot",
}


class Reply(Struct):
    ok: bool
    result: Any = None
    description: str = "refused"
    parameters: dict[str, float] = {}


class User(Struct):
    id: int
    is_bot: bool = False
    username: str = ""


class Chat(Struct):
    id: int
    type: str = ""


class Posted(Struct):
    message_id: int
    chat: Chat
    date: int
    sender: User | None = field(default=None, name="from")
    text: str = ""
    is_topic_message: bool = False
    message_thread_id: int = 0
    reply_to_message: "Posted | None" = None

    @property
    def channel(self) -> str:
        topic = f"/{self.message_thread_id}" if self.is_topic_message else ""
        return f"{self.chat.id}{topic}"


class Query(Struct):
    id: str
    sender: User = field(name="from")
    message: Posted
    data: str


class Update(Struct):
    update_id: int
    message: Any = None
    callback_query: Any = None


class Telegram:
    max_length = 4096
    has_typing = True

    def __init__(self, access: Access) -> None:
        self._api = Api(access, "https://api.telegram.org")
        self._token = access.token
        self._me = User(0)
        self._has_rival = False

    async def identify(self) -> str:
        self._me = await self._call("getMe", User)
        return f"@{self._me.username}"

    async def listen(self, inbox: Inbox) -> None:
        # A short first poll shows at once that all is well, but it would also slip past a rival.
        wait_sec = POLL_SEC if self._has_rival else 0
        confirm: dict[str, int] = {}
        while True:
            updates = await self._poll(wait_sec, confirm)
            inbox.heard()
            for update in updates:
                await self._hand_over(update, inbox)
            if wait_sec and not updates:
                await trio.sleep(EMPTY_POLL_GAP_SEC)
            # No offset is kept: after a quiet week, ids start anew from a random number.
            confirm = {"offset": updates[-1].update_id + 1} if updates else {}
            wait_sec = POLL_SEC

    async def missed(self, channel: str, since: int) -> list[Message]:
        return []  # they wait in the queue of updates

    async def post(self, post: Post) -> str:
        await self._wait_for_turn(post.channel)
        sent = await self._call("sendMessage", Posted, **_address(post.channel), **_content(post))
        return str(sent.message_id)

    async def edit(self, message_id: str, post: Post) -> None:
        await self._wait_for_turn(post.channel)
        where = {"chat_id": _address(post.channel)["chat_id"], "message_id": int(message_id)}
        await self._call("editMessageText", object, **where, **_content(post))

    async def show_typing(self, channel: str) -> None:
        await self._call("sendChatAction", object, **_address(channel), action="typing")

    async def aclose(self) -> None:
        await self._api.aclose()

    async def _poll(self, wait_sec: int, confirm: dict[str, int]) -> list[Update]:
        kinds = ["message", "callback_query"]
        try:
            return await self._call(
                "getUpdates", list[Update], timeout=wait_sec, allowed_updates=kinds, **confirm
            )
        except MessengerError as error:
            self._has_rival = error.status == CONFLICT
            raise

    async def _hand_over(self, update: Update, inbox: Inbox) -> None:
        if query := parsed(update.callback_query, Query):
            refusal = inbox.press(Click(query.message.channel, str(query.sender.id), query.data))
            with contextlib.suppress(MessengerError):  # an old query can no longer be answered
                await self._call(
                    "answerCallbackQuery", object, callback_query_id=query.id, text=refusal or ""
                )
        elif (posted := parsed(update.message, Posted)) and (message := self._message(posted)):
            await inbox.take(message)

    def _message(self, posted: Posted) -> Message | None:
        if posted.sender is None or posted.sender.is_bot:
            return None
        text, mentions = re.subn(rf"(?i)@{re.escape(self._me.username)}\b", "", posted.text)
        if re.match(r"/\w+@", text):  # a command for another bot
            return None
        quoted = posted.reply_to_message.sender if posted.reply_to_message else None
        is_reply = quoted is not None and quoted.id == self._me.id
        return Message(
            id=str(posted.message_id),
            channel=posted.channel,
            user=str(posted.sender.id),
            text=text.strip(),
            sent_at=posted.date * 1000,
            is_for_bot=posted.chat.type == "private" or is_reply or mentions > 0 or text[:1] == "/",
        )

    async def _wait_for_turn(self, channel: str) -> None:
        gap_sec = PRIVATE_GAP_SEC if channel[0].isdigit() else GROUP_GAP_SEC
        await self._api.pace.wait(_address(channel)["chat_id"], gap_sec)

    async def _call(self, method: str, shape: type[T], /, **params: Any) -> T:
        path, route = f"/bot{self._token}/{method}", params.get("chat_id", method)
        answer = await self._api.request("POST", path, route, params.get("timeout", 0), json=params)
        if not (reply := answer.json(Reply)).ok:
            self._api.hold(route, retry_sec := reply.parameters.get("retry_after", 0))
            raise answer.failure(reply.description + ADVICE.get(answer.status, ""), retry_sec)
        with garbage_is_failure():
            return msgspec.convert(reply.result, shape)


def _address(channel: str) -> dict[str, Any]:
    chat, _, topic = channel.partition("/")
    return {"chat_id": chat} | ({"message_thread_id": int(topic)} if topic else {})


def _content(post: Post) -> dict[str, Any]:
    content: dict[str, Any] = {"link_preview_options": {"is_disabled": True}}
    if post.buttons:
        rows = [[{"text": button.label, "callback_data": button.data}] for button in post.buttons]
        content["reply_markup"] = {"inline_keyboard": rows}
    if post.is_plain:
        return content | {"text": markup.unmentioned(post.text)}
    return content | {"text": markup.render(post.text, markup.HTML), "parse_mode": "HTML"}
