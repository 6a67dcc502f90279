"""Anthropic's Messages API."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from snowpea.config.models.endpoint import Endpoint
from snowpea.workers.conversation import AssistantMessage, Image, Prefix, ToolCall, ToolMessage
from snowpea.workers.providers.adapter import Adapter
from snowpea.workers.providers.calls import CallIds, legal_arguments, legal_name
from snowpea.workers.providers.complaints import VendorError
from snowpea.workers.providers.opaque import Mark, Piece
from snowpea.workers.providers.reading import ReplyReader
from snowpea.workers.providers.terms import Fields, Terms
from snowpea.workers.providers.text import Json, encode, mend
from snowpea.workers.providers.writing import RequestWriter, Turns, not_blank

FIELDS = Fields(limit="max_tokens", effort="output_config.effort", needs_limit=True)
CACHED = {"cache_control": {"type": "ephemeral"}}
MARKER = b"," + encode(CACHED).removeprefix(b"{")  # takes the place of a block's last brace
LOOKBACK_BLOCKS = 20  # how far before a marker the vendor looks for a cached prefix


def headers(key: str | None) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


class MessagesWriter(RequestWriter):
    def __init__(self, endpoint: Endpoint, prefix: Prefix, terms: Terms) -> None:
        super().__init__(endpoint, prefix, terms)
        self._ids = CallIds(endpoint.vendor.id, legal="[a-zA-Z0-9_-]+")
        fixed: Json = {"model": endpoint.model, "stream": True}
        if prefix.tools:
            fixed["tools"] = [
                {"name": spec.name, "description": spec.description, "input_schema": spec.schema}
                for spec in prefix.tools
            ]
        if prefix.system.strip():
            fixed["system"] = [{"type": "text", "text": prefix.system} | CACHED]
        self._turns = Turns(self.opening(fixed, b"messages"), b"content")
        self._previous_end = 0  # in the JSON, of the request before the last reply
        self._blocks_since = 0

    def add_user(self, text: str, images: list[Image]) -> None:
        for image in images:
            source = {"type": "base64", "media_type": image.mime_type, "data": image.data}
            self._add(b"user", type="image", source=source)
        self._add(b"user", type="text", text=not_blank(text))

    def add_reply(self, reply: AssistantMessage, pieces: list[Piece]) -> None:
        if self._turns.role == b"user":
            self._previous_end, self._blocks_since = len(self._turns.json), 0
        for content, kept in pieces:
            if content is None:
                self._add(b"assistant", **kept)
            elif isinstance(content, ToolCall):
                self._add(
                    b"assistant",
                    type="tool_use",
                    id=self._ids.pick(content, reply.vendor),
                    name=legal_name(content),
                    input=legal_arguments(content),
                )
            else:
                self._add(b"assistant", type="text", text=content)

    def add_result(self, result: ToolMessage) -> None:
        self._add(
            b"user",
            type="tool_result",
            tool_use_id=self._ids.picked_for(result.call),
            content=not_blank(result.text),
            is_error=not result.ok,
        )

    def body(self, *, forbid_calls: bool) -> bytes:
        """The marker ends the last block, so the next request repeats every byte before it."""
        closing = b']}],"tool_choice":{"type":"none"}}' if forbid_calls else b"]}]}"
        with memoryview(self._turns.json) as json:
            if (end := self._previous_end) and self._blocks_since >= LOOKBACK_BLOCKS:
                return b"".join((json[: end - 1], MARKER, json[end:-1], MARKER, closing))
            return b"".join((json[:-1], MARKER, closing))

    def _add(self, role: bytes, /, **block: object) -> None:
        self._turns.add(role, block)
        self._blocks_since += 1


# Not tagged unions: the vendor adds types of event, block and delta, and clients must skip them.
class Usage(Struct, gc=False):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class Opening(Struct, gc=False):
    usage: Usage | None = None


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Json | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None


class Delta(Struct, gc=False):
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None
    signature: str | None = None
    stop_reason: str | None = None


class Event(Struct, gc=False):
    type: str = ""
    index: int | None = None
    delta: Delta | None = None
    content_block: Block | None = None
    message: Opening | None = None
    usage: Usage | None = None
    error: Any = None


class Thinking(NamedTuple):
    block: Json
    pieces: list[str]
    signature: list[str]


class MessagesReader(ReplyReader[Event]):
    decoder = msgspec.json.Decoder(Event)
    truncating_stops = ("max_tokens",)
    refusing_stops = ("refusal",)

    def __init__(self) -> None:
        super().__init__()
        self._uncached_tokens = 0
        self._thinking: list[Thinking] = []

    def apply(self, event: Event) -> None:
        if event.type == "content_block_delta" and event.delta:
            self.progress += 1
            if event.delta.text:
                self.texts.append(event.delta.text)
            elif event.delta.partial_json:
                self.calls.add(event.index, "", "", event.delta.partial_json)
            else:
                self._think(event.delta)
        elif event.type == "content_block_start" and event.content_block:
            self._begin(event.index, event.content_block)
        elif event.type == "message_start" and event.message:
            self._count(event.message.usage)
        elif event.type == "message_delta" and event.delta:
            self.stop_reason = event.delta.stop_reason or self.stop_reason
            self._count(event.usage)
        elif event.type == "message_stop":
            self.ended = True
        elif event.type == "error" or event.error:
            raise VendorError(event.error)

    def finish_marks(self) -> list[Mark]:
        """Thinking that was cut off has no signature, and the vendor would refuse it."""
        for block, pieces, signature in self._thinking:
            if signed := "".join(signature):
                block.update(type="thinking", thinking=mend("".join(pieces)), signature=signed)
        return self.marks

    def _begin(self, index: int | None, block: Block) -> None:
        if block.type == "tool_use":
            self.progress += 1
            self.mark("call", {})
            # An empty input only holds the place of the deltas to come.
            self.calls.add(index, block.id or "", block.name or "", block.input or None)
        elif block.type == "thinking":
            self._thinking.append(Thinking({}, [], []))
            self.mark("thought", self._thinking[-1].block)
            self._think(block)
        elif block.type == "redacted_thinking":
            self.mark("thought", {"type": block.type, "data": block.data})
        else:
            self.mark("text", {})
            if block.text:
                self.progress += 1
                self.texts.append(block.text)

    def _think(self, more: Block | Delta) -> None:
        self.thoughts.append(more.thinking or "")
        if self._thinking:
            self._thinking[-1].pieces.append(more.thinking or "")
            self._thinking[-1].signature.append(more.signature or "")

    def _count(self, sent: Usage | None) -> None:
        """Counts are running totals, and a later event may leave some out."""
        if sent:
            usage = self.usage
            self._uncached_tokens = sent.input_tokens or self._uncached_tokens
            usage.cached_tokens = sent.cache_read_input_tokens or usage.cached_tokens
            usage.cache_write_tokens = sent.cache_creation_input_tokens or usage.cache_write_tokens
            usage.input_tokens = (
                self._uncached_tokens + usage.cached_tokens + usage.cache_write_tokens
            )
            usage.output_tokens = sent.output_tokens or usage.output_tokens


ADAPTER = Adapter(
    lambda model: "/v1/messages",
    "/v1/models?limit=1000",
    headers,
    lambda endpoint: FIELDS,
    MessagesWriter,
    MessagesReader,
)
