"""The messengers, and how a chat in one is named: `telegram:123`."""

import re
from typing import Literal, NamedTuple

from snowpea.config.errors import ConfigError

Platform = Literal["telegram", "discord", "slack"]


class Habits(NamedTuple):
    chat_id: str  # a pattern; after a slash comes a topic or a thread
    example: str
    user_id: str
    where_tokens_are: str


MESSENGERS: dict[Platform, Habits] = {
    "telegram": Habits(
        r"-?\d{1,20}(/\d{1,20})?|@\w{1,64}", "123456789", r"\d+", "a token from @BotFather"
    ),
    "discord": Habits(
        r"\d{1,20}", "1234567890123456789", r"\d+", "a bot token from the Developer Portal"
    ),
    "slack": Habits(
        r"[A-Z][A-Z0-9]{1,30}(/[\d.]{1,30})?",
        "C0123ABCD",
        r"[UW][A-Z0-9]+",
        "the bot token and the app-level token of an app in Socket Mode",
    ),
}


class Channel(NamedTuple):
    platform: Platform
    id: str

    def __str__(self) -> str:
        return f"{self.platform}:{self.id}"


def parse_platform(text: str) -> Platform:
    if (name := text.strip().lower()) not in MESSENGERS:
        raise ConfigError(f"{text[:100]!r} is no messenger; choose from {', '.join(MESSENGERS)}")
    return name


def parse_channel(text: str) -> Channel:
    name, _, chat = (part.strip() for part in text.partition(":"))
    platform = parse_platform(name)
    pattern, example, *_ = MESSENGERS[platform]
    chat = chat.upper() if platform == "slack" else chat
    if not re.fullmatch(pattern, chat, re.ASCII):
        raise ConfigError(f"{text[:100]!r} is no channel; give its id, as in {platform}:{example}")
    return Channel(platform, chat)


def parse_user(platform: Platform, text: str) -> str:
    if not re.fullmatch(MESSENGERS[platform].user_id, user := text.strip().upper(), re.ASCII):
        raise ConfigError(f"{text[:100]!r} is no {platform} user id; pairing by a code finds yours")
    return user


def without_thread(chat_id: str) -> str:
    return chat_id.partition("/")[0]
