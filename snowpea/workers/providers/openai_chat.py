"""OpenAI's chat completions, which most other vendors and local servers speak too."""

from typing import Any

import msgspec
from msgspec import Struct

from snowpea.config.models.endpoint import Endpoint
from snowpea.workers.conversation import AssistantMessage, Image, Prefix, ToolCall, ToolMessage
from snowpea.workers.providers import openai
from snowpea.workers.providers.adapter import Adapter
from snowpea.workers.providers.calls import Arguments, CallIds
from snowpea.workers.providers.complaints import VendorError
from snowpea.workers.providers.dialects import dialect_of, family_of
from snowpea.workers.providers.opaque import Mark, Piece
from snowpea.workers.providers.reading import ReplyReader
from snowpea.workers.providers.terms import Fields, Terms
from snowpea.workers.providers.text import Json, encode, mend
from snowpea.workers.providers.writing import RequestWriter

PROSE_OF_DETAIL = {"reasoning.text": "text", "reasoning.summary": "summary"}


def fields(endpoint: Endpoint) -> Fields:
    dialect = dialect_of(endpoint)
    return Fields(
        limit=dialect.limit_field or "max_tokens",
        effort=dialect.effort_field or "reasoning_effort",
        always={"stream_options.include_usage": True},
    )


class ChatWriter(RequestWriter):
    def __init__(self, endpoint: Endpoint, prefix: Prefix, terms: Terms) -> None:
        super().__init__(endpoint, prefix, terms)
        vendor = endpoint.vendor
        self._ids = CallIds(vendor.id, legal=".{1,40}" if vendor.dialect == "openai" else ".+")
        self._family = family_of(endpoint)
        self._can_forbid_calls = dialect_of(endpoint).can_forbid_calls
        fixed: Json = {"model": endpoint.model, "stream": True}
        if prefix.tools:
            fixed["tools"] = [
                {"type": "function", "function": openai.declaration(spec)} for spec in prefix.tools
            ]
        self._json = self.opening(fixed, b"messages")
        self._last_user: tuple[int, str, list[Image]] | None = None  # if that is the last message
        if prefix.system:
            self._add({"role": "system", "content": prefix.system})

    def add_user(self, text: str, images: list[Image]) -> None:
        # The chat templates of many open models refuse two user messages in a row.
        if self.endpoint.vendor.self_hosted and self._last_user:
            start, earlier_text, earlier_images = self._last_user
            del self._json[start:]
            text, images = f"{earlier_text}\n\n{text}", earlier_images + images
        start = len(self._json)
        self._add({"role": "user", "content": _parts(text, images) if images else text})
        self._last_user = (start, text, images)

    def add_reply(self, reply: AssistantMessage, pieces: list[Piece]) -> None:
        self._ids.allow_reuse()  # a server that repeats its ids in each reply accepts that
        message = {"role": "assistant", "content": reply.text or None} | self._family.bare_reply
        calls: list[Json] = []
        for content, kept in pieces:
            if content is None:
                message |= kept
            elif isinstance(content, ToolCall):
                call_id = self._ids.pick(content, reply.vendor)
                call = {"id": call_id, "type": "function", "function": openai.invocation(content)}
                calls.append(call | (kept if kept or calls else self._family.bare_call))
        self._add(message | {"tool_calls": calls} if calls else message)

    def add_result(self, result: ToolMessage) -> None:
        call_id = self._ids.picked_for(result.call)
        self._add({"role": "tool", "tool_call_id": call_id, "content": result.text})

    def body(self, *, forbid_calls: bool) -> bytes:
        return openai.closed(self._json, forbid_calls=forbid_calls and self._can_forbid_calls)

    def _add(self, message: Json) -> None:
        self._json += encode(message) + b","
        self._last_user = None


def _parts(text: str, images: list[Image]) -> list[Json]:
    parts: list[Json] = [
        {"type": "image_url", "image_url": {"url": openai.data_url(image)}} for image in images
    ]
    return [*parts, {"type": "text", "text": text}] if text.strip() else parts


# Compatible servers send null for any of these fields.
class Function(Struct, gc=False):
    name: str | None = None
    arguments: Arguments = None


class CallFragment(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    extra_content: Any = None


class Delta(Struct, gc=False):
    content: str | None = None
    tool_calls: list[CallFragment] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: list[Json] | None = None


class Choice(Struct, gc=False):
    delta: Delta | None = None
    finish_reason: str | None = None
    usage: openai.Usage | None = None  # Kimi


class Chunk(Struct, gc=False):
    choices: list[Choice] | None = None
    usage: openai.Usage | None = None
    error: Any = None


class ChatReader(ReplyReader[Chunk]):
    decoder = msgspec.json.Decoder(Chunk)
    truncating_stops = ("length", "model_length")
    refusing_stops = ("content_filter", "sensitive")
    failing_stops = ("error", "abort", "insufficient_system_resource", "network_error")

    def __init__(self) -> None:
        super().__init__()
        self._reasoning: dict[str, list[str]] = {}  # it goes back under the name that it came with
        self._details: list[tuple[Json, list[str]]] = []  # each with the pieces of its prose

    def apply(self, event: Chunk) -> None:
        if event.error:
            raise VendorError(event.error)
        if event.choices:
            choice = event.choices[0]
            if choice.delta:
                self._apply_delta(choice.delta)
            if choice.finish_reason:
                self.stop_reason = choice.finish_reason
                self.usage = choice.usage.counted() if choice.usage else self.usage
        if event.usage:
            self.usage = event.usage.counted()

    def finish_marks(self) -> list[Mark]:
        kept: Json = {name: mend("".join(pieces)) for name, pieces in self._reasoning.items()}
        for detail, pieces in self._details:
            if pieces:
                detail[PROSE_OF_DETAIL[detail["type"]]] = mend("".join(pieces))
        if self._details:
            kept = {"reasoning_details": [detail for detail, _ in self._details]}
        calls = [Mark("call", 0, draft.fields) for draft in self.calls.drafts]
        return [Mark("thought", 0, kept), *calls]

    def _apply_delta(self, delta: Delta) -> None:
        if delta.reasoning_content or delta.reasoning or delta.reasoning_details:
            self._apply_reasoning(delta)
        if delta.content:
            self.texts.append(delta.content)
        elif not (delta.tool_calls or delta.refusal):
            return
        self.progress += 1
        if delta.refusal:
            self.refusal += delta.refusal
        for fragment in delta.tool_calls or ():
            function = fragment.function or Function()
            name = function.name or ""
            kept = {"extra_content": fragment.extra_content} if fragment.extra_content else None
            self.calls.add(fragment.index, fragment.id or "", name, function.arguments, kept)

    def _apply_reasoning(self, delta: Delta) -> None:
        """A server may say the same in several fields."""
        self.progress += 1
        detailed = "".join(map(self._add_detail, delta.reasoning_details or ()))
        name = "reasoning_content" if delta.reasoning_content else "reasoning"
        if isinstance(plain := delta.reasoning_content or delta.reasoning, str) and plain:
            self._reasoning.setdefault(name, []).append(plain)
            self.thoughts.append(plain)
        else:
            self.thoughts.append(detailed)

    def _add_detail(self, fragment: Json) -> str:
        """Prose comes in fragments, the signature with the last; anything else comes whole."""
        prose_field = PROSE_OF_DETAIL.get(str(fragment.get("type")))
        if not (prose_field and self._details and _continues(self._details[-1][0], fragment)):
            self._details.append((fragment, []))
        detail, pieces = self._details[-1]
        detail |= {name: value for name, value in fragment.items() if value}
        if not (prose_field and isinstance(prose := fragment.get(prose_field), str)):
            return ""
        pieces.append(prose)
        return prose


def _continues(detail: Json, fragment: Json) -> bool:
    alike = all(detail.get(name) == fragment.get(name) for name in ("type", "index"))
    return alike and not detail.get("signature")


ADAPTER = Adapter(
    lambda model: "/chat/completions", "/models", openai.headers, fields, ChatWriter, ChatReader
)
