"""Anthropic messages: POST /v1/messages."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from snowpea.scripted.formats import anthropic_replies, openai
from snowpea.scripted.formats.anthropic_thinking import check_thinking_options, read_thinking
from snowpea.scripted.formats.wire import (
    Catalogue,
    Json,
    OpenCalls,
    Refusal,
    Strict,
    check_effort,
    check_tool_schema,
    parse,
    read_image,
    refuse_repeats,
    refuse_unknown_fields,
)
from snowpea.scripted.request import Request
from snowpea.scripted.steps import Failure

NAME = "anthropic"
FIELDS = """
    cache_control container context_management inference_geo max_tokens mcp_servers messages
    metadata model output_config service_tier stop_sequences stream system temperature thinking
    tool_choice tools top_k top_p
"""
OVERFLOW = "prompt is too long: {tokens} tokens > {window} maximum"
OVER_LIMIT = "max_tokens: {limit} > {cap}, which is the maximum allowed number of output tokens"
WRONG_KEY = "invalid x-api-key"
VERSIONS = ("2023-06-01", "2023-01-01")
MAX_CACHE_MARKERS = 4
ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}

stream = anthropic_replies.stream
whole = anthropic_replies.whole

CallId = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_-]+\Z")]


class Cacheable(Strict, kw_only=True):
    cache_control: Json | None = None


class Text(Cacheable, tag="text"):
    text: Annotated[str, Meta(pattern=r"\S")]
    citations: Any = None


class Image(Cacheable, tag="image"):
    source: Json


class Document(Cacheable, tag="document", forbid_unknown_fields=False):
    source: Json


class ToolUse(Cacheable, tag="tool_use"):
    id: CallId
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    input: Json


class ToolResult(Cacheable, tag="tool_result"):
    tool_use_id: CallId
    content: str | list[Text | Image | Document] = ""
    is_error: bool = False


class Thinking(Strict, tag="thinking"):
    thinking: str
    signature: str


class RedactedThinking(Strict, tag="redacted_thinking"):
    data: str


Block = Text | Image | Document | ToolUse | ToolResult | Thinking | RedactedThinking


class Message(Strict):
    role: Literal["user", "assistant", "system"]
    content: str | list[Block]


class Tool(Cacheable, forbid_unknown_fields=False):
    name: Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_-]{1,128}\Z")]
    type: str = "custom"  # the vendor's own tools have other types, and no schema
    input_schema: Json = field(default_factory=dict)


class Body(Struct):
    model: Annotated[str, Meta(min_length=1)]
    max_tokens: Annotated[int, Meta(ge=1)]
    messages: Annotated[list[Message], Meta(min_length=1)]
    system: str | list[Text] = ""
    tools: list[Tool] = []
    stream: bool = False
    thinking: Json | None = None
    output_config: Json = {}
    cache_control: Json | None = None


def key_in(headers: Mapping[str, str]) -> str:
    return headers.get("x-api-key") or openai.key_in(headers)


def read(request: Request) -> None:
    if request.headers.get("anthropic-version") not in VERSIONS:
        raise Refusal("anthropic-version: header is required, and must name a valid version")
    refuse_unknown_fields(request.json, FIELDS)
    body = parse(request.json, Body)
    request.max_tokens = body.max_tokens
    effort = body.output_config.get("effort")
    check_effort(request, "output_config.effort", effort, "low medium high xhigh max")
    check_thinking_options(request)
    request.system = "\n\n".join(_texts_in(body.system))
    request.tool_names = [tool.name for tool in body.tools]
    refuse_repeats(request.tool_names, "tools: Tool names")
    for tool in body.tools:
        if tool.type == "custom":
            check_tool_schema(tool.name, tool.input_schema, banned=("oneOf", "anyOf", "allOf"))
    blocks = _read_messages(body.messages, request)
    refuse_repeats((block.id for block in blocks if isinstance(block, ToolUse)), "tool_use ids")
    _check_cache_markers([body, *body.tools, *_blocks_in(body.system), *blocks])
    for block in blocks:
        if isinstance(block, Image) and block.source.get("type") == "base64":
            read_image(request, block.source.get("media_type", ""), block.source.get("data", ""))
    if any(isinstance(block, Thinking | RedactedThinking) for block in blocks):
        read_thinking(request)


def _read_messages(messages: list[Message], request: Request) -> list[Block]:
    _check_content(messages)
    _check_system_turns(messages)
    calls = OpenCalls()
    everything: list[Block] = []
    # The vendor joins consecutive messages of one role into a single turn.
    for role, turn in itertools.groupby(messages, lambda message: message.role):
        blocks = [block for message in turn for block in _blocks_in(message.content)]
        everything += blocks
        for block in blocks:
            if isinstance(block, ToolResult) and role == "user":
                _read_result(block, calls, request)
            elif isinstance(block, ToolUse) and role == "assistant":
                calls.open(block.id)
            elif isinstance(block, ToolUse | ToolResult):
                raise Refusal("tool_use belongs in assistant messages, tool_result in user ones")
            elif role == "user":
                calls.require_answered()  # results come before anything else
                request.user_texts += _texts_in([block])
            elif role == "system":
                request.system = "\n\n".join([request.system, *_texts_in([block])])
    calls.require_answered()
    return everything


def _check_content(messages: list[Message]) -> None:
    for message in messages:
        content = message.content
        is_prefill = message is messages[-1] and message.role == "assistant"
        if is_prefill and any(text != text.rstrip() for text in _texts_in(content)[-1:]):
            raise Refusal("messages: final assistant content cannot end with trailing whitespace")
        if not is_prefill and not (content.strip() if isinstance(content, str) else content):
            raise Refusal("messages: all messages must have non-empty content")


def _check_system_turns(messages: list[Message]) -> None:
    roles = [role for role, _ in itertools.groupby(message.role for message in messages)]
    for before, role, after in zip(["", *roles], roles, [*roles[1:], ""], strict=False):
        if role == "system" and (before != "user" or after == "user"):
            raise Refusal("messages: a system message must follow a user turn, and precede none")


def _read_result(result: ToolResult, calls: OpenCalls, request: Request) -> None:
    if result.is_error and not result.content:
        raise Refusal("tool_result: content cannot be empty if is_error is true")
    if result.is_error and not all(isinstance(block, Text) for block in _blocks_in(result.content)):
        raise Refusal("tool_result: all content must be type 'text' if is_error is true")
    calls.answer(result.tool_use_id)
    request.tool_results.append("".join(_texts_in(result.content)))


def _check_cache_markers(parts: Iterable[object]) -> None:
    found = sum(getattr(part, "cache_control", None) is not None for part in parts)
    if found > MAX_CACHE_MARKERS:
        raise Refusal(
            f"A maximum of {MAX_CACHE_MARKERS} blocks with cache_control may be provided. "
            f"Found {found}."
        )


def _blocks_in(content: str | Iterable[Block]) -> Iterable[Block]:
    if isinstance(content, str):
        return [Text(content)] if content else []
    return content


def _texts_in(content: str | Iterable[Block]) -> list[str]:
    return [block.text for block in _blocks_in(content) if isinstance(block, Text)]


def models(catalogue: Catalogue) -> Json:
    names, more = catalogue.page(after=catalogue.query.get("after_id"))
    window = catalogue.context_window
    entries = [{"type": "model", "id": name, "max_input_tokens": window} for name in names]
    return {"data": entries, "has_more": more, "last_id": names[-1] if names else None}


def error(failure: Failure) -> Json:
    usual = "api_error" if failure.status >= 500 else "invalid_request_error"
    kind = failure.code or ERROR_TYPES.get(failure.status, usual)
    return {"type": "error", "error": {"type": kind, "message": failure.message}}
