"""What the gateways need from a platform, and what they get from it."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from snowpea.config.integrations.channels import Platform


class Access(Struct, frozen=True):
    """All that it takes to be one bot."""

    platform: Platform
    token: str
    app_token: str | None
    base_url: str | None
    env: frozenset[tuple[str, str]]  # for its proxy and its certificate authorities


class Message(Struct, frozen=True):
    id: str  # unique within its channel
    channel: str
    user: str
    text: str  # without the bot's own name; empty for a picture or the like
    sent_at: int
    is_for_bot: bool  # a direct message, a mention or a reply, and not the talk of a group


class Button(Struct, frozen=True):
    label: str
    data: str


class Click(Struct, frozen=True):
    channel: str
    user: str
    data: str


class Post(Struct, frozen=True):
    """One outgoing message, in Markdown and short enough."""

    channel: str
    text: str
    buttons: Sequence[Button] = ()
    is_plain: bool = False  # to be shown with no formatting


class MessengerError(Exception):
    """Its text names the cause. A lasting one will not pass by trying again soon."""

    def __init__(
        self, cause: str, *, status: int = 0, is_lasting: bool = False, retry_sec: float = 0
    ) -> None:
        super().__init__(cause)
        self.status = status
        self.is_lasting = is_lasting
        self.retry_sec = retry_sec


class Inbox(Protocol):
    def heard(self) -> None:
        """The platform has just shown that the connection works."""

    async def catch_up(self) -> None:
        """Messages may have been sent that this connection will not bring."""

    async def take(self, message: Message) -> None:
        """Returns once the message is safe, so that it can be acknowledged."""

    def press(self, click: Click) -> str | None:
        """Gives what to tell the user, if the click did nothing."""


class Messenger(Protocol):
    """Each method raises MessengerError."""

    max_length: int
    has_typing: bool

    async def identify(self) -> str:
        """Try the tokens, and give the bot's name. It comes before each `listen`."""

    async def listen(self, inbox: Inbox) -> None:
        """Serve one connection. Returns if the platform asks for a new one."""

    async def missed(self, channel: str, since: int) -> list[Message]:
        """What was said after this time, oldest first."""

    async def post(self, post: Post) -> str:
        """Gives the new message's id."""

    async def edit(self, message_id: str, post: Post) -> None: ...

    async def show_typing(self, channel: str) -> None: ...

    async def aclose(self) -> None: ...
