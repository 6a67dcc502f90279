"""Google's Gemini API: generateContent."""

from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from snowpea.config.models.endpoint import Endpoint
from snowpea.workers.conversation import AssistantMessage, Image, Prefix, ToolCall, ToolMessage
from snowpea.workers.providers.adapter import Adapter
from snowpea.workers.providers.base import Reply
from snowpea.workers.providers.calls import Arguments, CallIds, legal_arguments, legal_name
from snowpea.workers.providers.complaints import VendorError
from snowpea.workers.providers.dialects import SKIP_SIGNATURE
from snowpea.workers.providers.opaque import Piece
from snowpea.workers.providers.reading import ReplyReader
from snowpea.workers.providers.terms import Fields, Terms
from snowpea.workers.providers.text import Json
from snowpea.workers.providers.writing import RequestWriter, Turns, not_blank

FIELDS = Fields(
    limit="generationConfig.maxOutputTokens",
    effort="generationConfig.thinkingConfig.thinkingLevel",
)
NO_CALLS = b',"toolConfig":{"functionCallingConfig":{"mode":"NONE"}}'


def path(model: str) -> str:
    return f"/models/{quote(model.removeprefix('models/'), safe='')}:streamGenerateContent?alt=sse"


def headers(key: str | None) -> dict[str, str]:
    return {"x-goog-api-key": key} if key else {}


class GeminiWriter(RequestWriter):
    def __init__(self, endpoint: Endpoint, prefix: Prefix, terms: Terms) -> None:
        super().__init__(endpoint, prefix, terms)
        self._ids = CallIds(endpoint.vendor.id, legal=".+")
        fixed: Json = {}
        if prefix.tools:
            # `parameters` would take only a small part of JSON Schema.
            declarations = [
                {"name": s.name, "description": s.description, "parametersJsonSchema": s.schema}
                for s in prefix.tools
            ]
            fixed["tools"] = [{"functionDeclarations": declarations}]
        if prefix.system.strip():
            fixed["systemInstruction"] = {"parts": [{"text": prefix.system}]}
        self._turns = Turns(self.opening(fixed, b"contents"), b"parts")
        self._after_result = False

    def add_user(self, text: str, images: list[Image]) -> None:
        parts: list[Json] = [
            {"inlineData": {"mimeType": each.mime_type, "data": each.data}} for each in images
        ]
        for part in (*parts, {"text": not_blank(text)}):
            self._turns.add(b"user", part, apart=self._after_result)  # results share no turn
            self._after_result = False

    def add_reply(self, reply: AssistantMessage, pieces: list[Piece]) -> None:
        stand_in = {"thoughtSignature": SKIP_SIGNATURE}  # the first call must be signed
        for content, kept in pieces:
            if isinstance(content, ToolCall):
                call_id = self._ids.pick(content, reply.vendor)
                call = {
                    "id": call_id,
                    "name": legal_name(content),
                    "args": legal_arguments(content),
                }
                self._turns.add(b"model", {"functionCall": call} | stand_in | kept)
                stand_in = {}
            else:
                self._turns.add(b"model", kept if content is None else {"text": content} | kept)

    def add_result(self, result: ToolMessage) -> None:
        response = {
            "id": self._ids.picked_for(result.call),
            "name": legal_name(result.call),
            "response": {"output" if result.ok else "error": result.text},
        }
        self._turns.add(b"user", {"functionResponse": response})
        self._after_result = True

    def body(self, *, forbid_calls: bool) -> bytes:
        return b"".join((self._turns.json, b"]}]", NO_CALLS * forbid_calls, b"}"))


class Camel(Struct, gc=False, rename="camel"):
    """The vendor leaves out whatever is zero or empty."""


class FunctionCall(Camel):
    id: str | None = None
    name: str | None = None
    args: Arguments = None


class Part(Camel):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: FunctionCall | None = None


class Content(Camel):
    parts: list[Part] | None = None


class Candidate(Camel):
    content: Content | None = None
    finish_reason: str | None = None


class Usage(Camel):
    prompt_token_count: int = 0
    cached_content_token_count: int = 0
    candidates_token_count: int = 0
    thoughts_token_count: int = 0

    def counted(self) -> Reply:
        written = self.candidates_token_count + self.thoughts_token_count
        cached = self.cached_content_token_count
        return Reply([], self.prompt_token_count, written, cached_tokens=cached)


class Feedback(Camel):
    block_reason: str | None = None


class Chunk(Camel):
    candidates: list[Candidate] | None = None
    usage_metadata: Usage | None = None
    prompt_feedback: Feedback | None = None
    error: Any = None


class GeminiReader(ReplyReader[Chunk]):
    decoder = msgspec.json.Decoder(Chunk)
    truncating_stops = ("MAX_TOKENS",)
    refusing_stops = (
        *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
        *("IMAGE_SAFETY", "MISSING_THOUGHT_SIGNATURE"),
    )
    failing_stops = (
        *("OTHER", "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"),
        "TOO_MANY_TOOL_CALLS",
    )

    def apply(self, event: Chunk) -> None:
        if event.error:
            raise VendorError(event.error)
        if event.candidates:
            candidate = event.candidates[0]
            for part in (candidate.content and candidate.content.parts) or ():
                self._apply_part(part)
            self.stop_reason = candidate.finish_reason or self.stop_reason
        elif event.prompt_feedback and (reason := event.prompt_feedback.block_reason):
            self.stop_reason, self.refusal = reason, f"the prompt was blocked with '{reason}'."
        if (usage := event.usage_metadata) and usage.prompt_token_count:
            self.usage = usage.counted()

    def _apply_part(self, part: Part) -> None:
        signed = {"thoughtSignature": part.thought_signature} if part.thought_signature else {}
        if not (part.text or part.function_call or signed):
            return
        self.progress += 1
        text = part.text or ""
        if call := part.function_call:
            self.mark("call", signed)
            self.calls.begin(call.id or "", call.name or "").extend(call.args or {})
        elif part.thought:
            self.thoughts.append(text)
            if signed:
                self.mark("thought", {"text": text, "thought": True} | signed)
        elif signed:
            self.mark("text", {})  # a signed part may not be joined to another
            self.texts.append(text)
            self.mark("text", signed)
        else:
            self.texts.append(text)


ADAPTER = Adapter(
    path, "/models?pageSize=1000", headers, lambda endpoint: FIELDS, GeminiWriter, GeminiReader
)
