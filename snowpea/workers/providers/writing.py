"""What the writers of requests share."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from snowpea.config.attachments import image_type
from snowpea.config.models.endpoint import Endpoint
from snowpea.workers.conversation import (
    AssistantMessage,
    Image,
    Message,
    Prefix,
    ToolMessage,
    UserMessage,
)
from snowpea.workers.providers.opaque import Piece, last_restart, pieces_of, unpack
from snowpea.workers.providers.terms import Terms
from snowpea.workers.providers.text import Json, encode

NO_IMAGE = "[An attachment is left out here: it is no PNG, JPEG, GIF or WebP image.]"


class RequestWriter(ABC):
    """Encodes a growing conversation, each message only once and after all that is fixed."""

    def __init__(self, endpoint: Endpoint, prefix: Prefix, terms: Terms) -> None:
        self.endpoint = endpoint
        self.prefix = prefix
        self.terms = terms
        self._written: list[Message] = []
        self._forgotten = terms.forgotten

    @abstractmethod
    def add_user(self, text: str, images: list[Image]) -> None: ...

    @abstractmethod
    def add_reply(self, reply: AssistantMessage, pieces: list[Piece]) -> None: ...

    @abstractmethod
    def add_result(self, result: ToolMessage) -> None: ...

    @abstractmethod
    def body(self, *, forbid_calls: bool) -> bytes: ...

    def opening(self, fixed: Json, growing: bytes) -> bytearray:
        """The body up to the first item of its growing list."""
        head = encode(fixed | self.terms.nested()).removesuffix(b"}")
        return bytearray(b'%b%b"%b":[' % (head, b"," * (head != b"{"), growing))

    def is_continued_by(self, prefix: Prefix, messages: Sequence[Message]) -> bool:
        return prefix == self.prefix and list(messages[: len(self._written)]) == self._written

    def write(self, messages: Sequence[Message], *, may_call: bool) -> bytes:
        if not self._written:
            self._forgotten = max(self._forgotten, last_restart(self.endpoint, messages))
        for message in messages[len(self._written) :]:
            self._add_message(message if self.prefix.tools else _in_prose(message))
            self._written.append(message)
        return self.body(forbid_calls=bool(self.prefix.tools) and not may_call)

    def _add_message(self, message: Message) -> None:
        match message:
            case UserMessage(text, images):
                sound = list(filter(None, map(_with_true_type, images)))
                self.add_user(text if len(sound) == len(images) else f"{text}\n{NO_IMAGE}", sound)
            case AssistantMessage(text, calls) if calls or text.strip():
                remembered = len(self._written) >= self._forgotten
                marks = unpack(self.endpoint, message).marks if remembered else []
                self.add_reply(message, pieces_of(message, marks))
            case ToolMessage():
                self.add_result(message)


class Turns:
    """Parts, in a new turn whenever the speaker changes. `json` ends with the last part."""

    def __init__(self, opening: bytearray, parts_field: bytes) -> None:
        self.json = opening
        self.role = b""
        self._parts_field = parts_field

    def add(self, role: bytes, part: Json, *, apart: bool = False) -> None:
        if role == self.role and not apart:
            self.json += b","
        else:
            self.json += b"]}," * bool(self.role)
            self.json += b'{"role":"%b","%b":[' % (role, self._parts_field)
            self.role = role
        self.json += encode(part)


def not_blank(text: str) -> str:
    return text if text.strip() else "(empty)"


def _in_prose(message: Message) -> Message:
    """Vendors refuse calls where no tool is declared, and reasoning that was done with tools."""
    match message:
        case AssistantMessage(text, calls, vendor):
            called = (f"[Called {call.name} with {call.arguments}]" for call in calls)
            return AssistantMessage("\n".join(filter(None, (text, *called))), [], vendor)
        case ToolMessage(call, ok, text):
            return UserMessage(f"[{'Result' if ok else 'Failure'} of {call.name}]\n{text}")
    return message


def _with_true_type(image: Image) -> Image | None:
    """A vendor refuses a mislabelled image, and with it every later request."""
    with suppress(ValueError):
        if mime_type := image_type(base64.b64decode(image.data[:16])):
            return Image(mime_type, image.data)
    return None
