"""Discord's HTTP API, and what its gateway's events mean."""

import contextlib
import re
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from snowpea import __version__
from snowpea.supervisor.gateways.messenger import (
    Access,
    Click,
    Inbox,
    Message,
    MessengerError,
    Post,
)
from snowpea.supervisor.gateways.platforms.api import Api, parsed
from snowpea.supervisor.gateways.platforms.discord_gateway import Entrance, Gateway

T = TypeVar("T")
Snowflake = Annotated[str, Meta(pattern="^[0-9]{1,19}$")]

EPOCH_MS = 1_420_070_400_000  # an id holds the time since this, above its lowest 22 bits
WRITTEN_BY_PEOPLE = (0, 19)  # the types of a plain message and of a reply
HAS_CONTENT_INTENT = 1 << 18 | 1 << 19  # flags for an application in many servers, and in few
SUPPRESS_EMBEDS, EPHEMERAL = 1 << 2, 1 << 6
ANSWER_WITH_MESSAGE, ANSWER_SILENTLY = 4, 6
BUTTONS_IN_A_ROW = 5
NO_PINGS: dict[str, Any] = {"allowed_mentions": {"parse": []}}


class Refusal(Struct):
    message: str = "refused"
    retry_after: float = 0


class User(Struct):
    id: str
    username: str = ""
    bot: bool = False


class Application(Struct):
    flags: int = 0


class Posted(Struct):
    id: Snowflake
    channel_id: Snowflake
    author: User
    content: str = ""
    type: int = 0
    guild_id: str | None = None
    mentions: list[User] = []


class Member(Struct):
    user: User


class Pressed(Struct):
    custom_id: str


class Interaction(Struct):
    id: str
    token: str
    channel_id: str
    data: Pressed
    user: User | None = None  # in a direct message
    member: Member | None = None  # in a server


class Channel(Struct):
    guild_id: str | None = None


class Discord:
    max_length = 2000
    has_typing = True

    def __init__(self, access: Access) -> None:
        self._api = Api(access, "https://discord.com/api/v10")
        self._headers = {
            "authorization": f"Bot {access.token}",
            "user-agent": f"DiscordBot (snowpea, {__version__})",
        }
        self._gateway = Gateway(access, lambda: self._call("GET", "/gateway/bot", Entrance))
        self._me = User("")

    async def identify(self) -> str:
        self._me = await self._call("GET", "/users/@me", User)
        application = await self._call("GET", "/applications/@me", Application)
        self._gateway.may_read_content = bool(application.flags & HAS_CONTENT_INTENT)
        return self._me.username

    async def listen(self, inbox: Inbox) -> None:
        async def on_event(name: str, data: Any) -> None:
            if name == "READY":
                await inbox.catch_up()
            elif name == "INTERACTION_CREATE" and (interaction := parsed(data, Interaction)):
                await self._answer(interaction, inbox)
            elif name == "MESSAGE_CREATE" and (message := self._message(data)):
                await inbox.take(message)

        await self._gateway.serve(on_event, inbox.heard)

    async def missed(self, channel: str, since: int) -> list[Message]:
        after = {"after": (since - EPOCH_MS) << 22, "limit": 100}
        found = await self._call(
            "GET", f"/channels/{channel}/messages", list[dict[str, Any]], params=after
        )
        details = await self._call("GET", f"/channels/{channel}", Channel)  # those name no server
        messages = (self._message(each | {"guild_id": details.guild_id}) for each in found)
        return sorted(filter(None, messages), key=lambda message: int(message.id))

    async def post(self, post: Post) -> str:
        path = f"/channels/{post.channel}/messages"
        return (await self._call("POST", path, Posted, json=_content(post))).id

    async def edit(self, message_id: str, post: Post) -> None:
        path = f"/channels/{post.channel}/messages/{message_id}"
        await self._call("PATCH", path, object, json=_content(post))

    async def show_typing(self, channel: str) -> None:
        await self._call("POST", f"/channels/{channel}/typing", object)

    async def aclose(self) -> None:
        await self._api.aclose()

    def _message(self, data: Any) -> Message | None:
        posted = parsed(data, Posted)
        if not posted or posted.author.bot or posted.type not in WRITTEN_BY_PEOPLE:
            return None
        is_for_bot = not posted.guild_id or any(user.id == self._me.id for user in posted.mentions)
        if not (is_for_bot or posted.content):  # withheld, for want of the privileged intent
            return None
        return Message(
            id=posted.id,
            channel=posted.channel_id,
            user=posted.author.id,
            text=re.sub(rf"<@!?{re.escape(self._me.id)}>", "", posted.content).strip(),
            sent_at=(int(posted.id) >> 22) + EPOCH_MS,
            is_for_bot=is_for_bot,
        )

    async def _answer(self, interaction: Interaction, inbox: Inbox) -> None:
        if not (user := interaction.member.user if interaction.member else interaction.user):
            return
        refusal = inbox.press(Click(interaction.channel_id, user.id, interaction.data.custom_id))
        body: dict[str, Any] = {"type": ANSWER_SILENTLY}
        if refusal:
            body = {"type": ANSWER_WITH_MESSAGE, "data": {"content": refusal, "flags": EPHEMERAL}}
        path = f"/interactions/{interaction.id}/{interaction.token}/callback"
        with contextlib.suppress(MessengerError):  # after three seconds it cannot be answered
            await self._call("POST", path, object, json=body)

    async def _call(self, verb: str, path: str, shape: type[T], **options: Any) -> T:
        route = verb + "/".join(path.split("/")[:4])  # a limit holds for all messages of a channel
        answer = await self._api.request(verb, path, route, headers=self._headers, **options)
        if answer.headers.get("x-ratelimit-remaining") == "0":
            self._api.hold(route, answer.seconds("x-ratelimit-reset-after"))
        answer.body = answer.body or b"{}"
        if answer.status < 300:
            return answer.json(shape)
        if retry_sec := answer.seconds("retry-after"):
            self._api.hold("" if "x-ratelimit-global" in answer.headers else route, retry_sec)
        refusal = answer.json(Refusal)
        advice = "; the token is wrong or revoked" if answer.status == 401 else ""
        raise answer.failure(refusal.message + advice, refusal.retry_after or retry_sec)


def _content(post: Post) -> dict[str, Any]:
    buttons = [
        {"type": 2, "style": 2, "label": button.label, "custom_id": button.data}
        for button in post.buttons
    ]
    rows = [
        {"type": 1, "components": buttons[start : start + BUTTONS_IN_A_ROW]}
        for start in range(0, len(buttons), BUTTONS_IN_A_ROW)
    ]
    return {"content": post.text, "components": rows, "flags": SUPPRESS_EMBEDS, **NO_PINGS}
