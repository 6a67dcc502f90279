"""What a vendor wants back with a reply, and where among the reply's text and calls it belongs."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from snowpea.config.models.endpoint import Endpoint
from snowpea.workers.conversation import AssistantMessage, Message, ToolCall
from snowpea.workers.providers.dialects import wire_of
from snowpea.workers.providers.text import Json, encode

MarkKind = Literal["thought", "text", "call"]


class Mark(Struct, array_like=True):
    """A thought, the end of a run of text, or the next call, with the vendor's fields for it."""

    kind: MarkKind
    at: int  # in the reply's text, which is not stored twice
    fields: Json


class Opaque(Struct, omit_defaults=True):
    wire: str = ""
    marks: list[Mark] = []
    restarts: bool = False  # the vendor refused the reasoning before this reply


class Piece(NamedTuple):
    content: str | ToolCall | None  # None for a thought, which is all fields
    fields: Json


def pack(endpoint: Endpoint, marks: list[Mark], *, restarts: bool) -> str:
    if not (restarts or any(mark.fields for mark in marks)):
        return ""
    return encode(Opaque(wire_of(endpoint), marks, restarts)).decode()


def unpack(endpoint: Endpoint, message: Message) -> Opaque:
    """Empty unless this very model wrote the message: no other can check its signatures."""
    if not (isinstance(message, AssistantMessage) and message.opaque):
        return Opaque()
    if (message.vendor, message.model) != (endpoint.vendor.id, endpoint.model):
        return Opaque()
    try:
        opaque = msgspec.json.decode(message.opaque, type=Opaque)
    except ValueError:
        return Opaque()
    return opaque if opaque.wire == wire_of(endpoint) else Opaque()


def last_restart(endpoint: Endpoint, messages: Sequence[Message]) -> int:
    places = reversed(range(len(messages)))
    return next((place for place in places if unpack(endpoint, messages[place]).restarts), 0)


def pieces_of(reply: AssistantMessage, marks: list[Mark]) -> list[Piece]:
    """The reply in its first order, without blank text and thoughts that led to nothing."""
    pieces, calls, start = [], iter(reply.calls), 0
    for mark in marks:
        text, start = reply.text[start : mark.at], mark.at
        pieces.append(Piece(text, mark.fields if mark.kind == "text" else {}))
        if mark.kind == "thought":
            pieces.append(Piece(None, mark.fields))
        elif mark.kind == "call" and (call := next(calls, None)):
            pieces.append(Piece(call, mark.fields))
    pieces += [Piece(reply.text[start:], {}), *(Piece(call, {}) for call in calls)]
    while pieces and not _says_something(pieces[-1]):
        pieces.pop()
    return [piece for piece in pieces if piece.fields or _says_something(piece)]


def _says_something(piece: Piece) -> bool:
    if isinstance(piece.content, str):
        return bool(piece.content.strip() or piece.fields)
    return piece.content is not None
