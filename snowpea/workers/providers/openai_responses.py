"""OpenAI's Responses API, used statelessly: the vendor stores nothing."""

from typing import Any

import msgspec
from msgspec import Struct

from snowpea.config.models.endpoint import Endpoint
from snowpea.workers.conversation import AssistantMessage, Image, Prefix, ToolCall, ToolMessage
from snowpea.workers.providers import openai
from snowpea.workers.providers.adapter import Adapter
from snowpea.workers.providers.calls import Arguments, CallIds, Draft
from snowpea.workers.providers.complaints import VendorError
from snowpea.workers.providers.opaque import Piece
from snowpea.workers.providers.reading import ReplyReader
from snowpea.workers.providers.terms import Fields, Terms
from snowpea.workers.providers.text import Json, encode
from snowpea.workers.providers.writing import RequestWriter

FIELDS = Fields(
    limit="max_output_tokens",
    effort="reasoning.effort",
    for_reasoning={"include": ["reasoning.encrypted_content"], "reasoning.summary": "auto"},
)
THOUGHT_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesWriter(RequestWriter):
    def __init__(self, endpoint: Endpoint, prefix: Prefix, terms: Terms) -> None:
        super().__init__(endpoint, prefix, terms)
        self._ids = CallIds(endpoint.vendor.id, legal="[a-zA-Z0-9_-]{1,64}")
        fixed: Json = {"model": endpoint.model, "stream": True, "store": False}
        if prefix.tools:
            # Unless told not to, the vendor makes every optional argument a required one.
            fixed["tools"] = [
                {"type": "function", **openai.declaration(spec), "strict": False}
                for spec in prefix.tools
            ]
        self._json = self.opening(fixed, b"input")
        if prefix.system:
            self._add({"role": "system", "content": prefix.system})

    def add_user(self, text: str, images: list[Image]) -> None:
        parts = [
            {"type": "input_image", "image_url": openai.data_url(image), "detail": "auto"}
            for image in images
        ]
        self._add({"role": "user", "content": [*parts, {"type": "input_text", "text": text}]})

    def add_reply(self, reply: AssistantMessage, pieces: list[Piece]) -> None:
        for content, kept in pieces:
            if content is None:
                self._add(kept)
            elif isinstance(content, ToolCall):
                call = {"type": "function_call", "call_id": self._ids.pick(content, reply.vendor)}
                self._add(call | openai.invocation(content) | kept)
            elif content:
                part = {"type": "output_text", "text": content, "annotations": []}
                self._add({"type": "message", "role": "assistant", "content": [part]} | kept)

    def add_result(self, result: ToolMessage) -> None:
        call_id = self._ids.picked_for(result.call)
        self._add({"type": "function_call_output", "call_id": call_id, "output": result.text})

    def body(self, *, forbid_calls: bool) -> bytes:
        return openai.closed(self._json, forbid_calls=forbid_calls)

    def _add(self, item: Json) -> None:
        self._json += encode(item) + b","


class Item(Struct, gc=False, omit_defaults=True):
    type: str = ""
    id: str | None = None
    status: str | None = None
    phase: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Arguments = None
    summary: Any = None
    content: Any = None
    encrypted_content: str | None = None

    def only(self, *names: str) -> Json:
        return {name: value for name in names if (value := getattr(self, name)) is not None}


class Incomplete(Struct, gc=False):
    reason: str | None = None


class Response(Struct, gc=False):
    usage: openai.Usage | None = None
    incomplete_details: Incomplete | None = None
    error: Any = None


class Event(Struct, gc=False):
    type: str = ""
    delta: Any = None
    output_index: int | None = None
    item: Item | None = None
    response: Response | None = None
    error: Any = None
    code: Any = None
    message: Any = None


class ResponsesReader(ReplyReader[Event]):
    decoder = msgspec.json.Decoder(Event)
    truncating_stops = ("max_output_tokens", "incomplete")
    refusing_stops = ("content_filter",)
    failing_stops = ("failed",)

    def __init__(self) -> None:
        super().__init__()
        self._at_index: dict[int | None, Draft] = {}  # the latest, where servers repeat or omit it
        self._unfinished: list[Draft] = []

    def apply(self, event: Event) -> None:
        if event.delta and isinstance(event.delta, str):
            self._apply_delta(event, event.delta)
        elif event.type == "response.output_item.added" and event.item:
            if event.item.type == "function_call":
                draft = self._at_index[event.output_index] = self._begin_call(event.item)
                self._unfinished.append(draft)
        elif event.type == "response.output_item.done" and event.item:
            self._finish(event.item)
        elif event.type == "response.reasoning_summary_part.done":
            self.thoughts.append("\n\n")
        elif event.type in ENDINGS:
            self._end(event.type.removeprefix("response."), event.response or Response())
        elif event.type == "error" or event.error:
            raise VendorError(event.error or {"code": event.code, "message": event.message})

    def _apply_delta(self, event: Event, delta: str) -> None:
        self.progress += 1
        if event.type == "response.output_text.delta":
            self.texts.append(delta)
        elif event.type in THOUGHT_DELTAS:
            self.thoughts.append(delta)
        elif event.type == "response.refusal.delta":
            self.refusal += delta
        elif event.type == "response.function_call_arguments.delta" and self._unfinished:
            self._at_index.get(event.output_index, self._unfinished[-1]).extend(delta)

    def _begin_call(self, item: Item) -> Draft:
        self.progress += 1
        self.mark("call", item.only("id"))
        return self.calls.begin(item.call_id or "", item.name or "")

    def _finish(self, item: Item) -> None:
        if item.type == "message":
            self.mark("text", item.only("id", "status", "phase"))
        elif item.type == "reasoning" and (item.encrypted_content or item.content):
            self.progress += 1
            self.mark("thought", item.only("type", "id", "summary", "content", "encrypted_content"))
        elif item.type == "function_call":
            draft = next((d for d in self._unfinished if d.vendor_id == (item.call_id or "")), None)
            if draft:
                self._unfinished.remove(draft)
            draft = draft or self._begin_call(item)
            if item.arguments:
                draft.pieces.clear()
                draft.extend(item.arguments)

    def _end(self, status: str, response: Response) -> None:
        if response.error:
            raise VendorError(response.error)
        if response.usage:
            self.usage = response.usage.counted()
        self.stop_reason = (response.incomplete_details or Incomplete()).reason or status
        self.ended = True


ADAPTER = Adapter(
    lambda model: "/responses",
    "/models",
    openai.headers,
    lambda endpoint: FIELDS,
    ResponsesWriter,
    ResponsesReader,
)
