"""Google Gemini: POST /v1beta/models/MODEL:streamGenerateContent, or :generateContent."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from snowpea.scripted.answer import Answer
from snowpea.scripted.formats.seals import seal, unseal
from snowpea.scripted.formats.wire import (
    Catalogue,
    Json,
    OpenCalls,
    Refusal,
    Strict,
    check_effort,
    check_tool_schema,
    data_event,
    parse,
    read_image,
    refuse_repeats,
)
from snowpea.scripted.request import Request
from snowpea.scripted.steps import Failure

NAME = "gemini"
OVERFLOW = (
    "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
)
OVER_LIMIT = (
    "Unable to submit request because it has a maxOutputTokens value of {limit} but the supported"
    " range is from 1 (inclusive) to {cap} (inclusive)."
)
WRONG_KEY = "API key not valid. Please pass a valid API key."
STAND_INS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
UNSIGNED = "Function call is missing a thought_signature in functionCall parts."
STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}

Name = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_.:-]{1,64}\Z")]


class Camel(Strict, rename="camel"):
    """The vendor takes snake case too, but its own clients do not send it."""


class FunctionCall(Camel):
    name: Name
    id: str = ""
    args: Json | None = None


class FunctionResponse(Camel):
    name: Name
    response: Json
    id: str = ""


class Blob(Camel):
    mime_type: Literal["image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"]
    data: str


class Part(Camel):
    text: str | None = None
    inline_data: Blob | None = None
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None
    thought: bool = False
    thought_signature: str = ""


class Content(Camel):
    parts: Annotated[list[Part], Meta(min_length=1)]
    role: Literal["user", "model"] = "user"


class Declaration(Camel):
    name: Name
    description: str = ""
    parameters: Json | None = None
    parameters_json_schema: Json | None = None


class Tool(Camel):
    function_declarations: tuple[Declaration, ...] = ()


class Thinking(Camel):
    include_thoughts: bool = False
    thinking_level: str | None = None
    thinking_budget: int | None = None


class Generation(Camel, forbid_unknown_fields=False):
    max_output_tokens: int | None = None
    thinking_config: Thinking | None = None


class Body(Camel):
    contents: Annotated[list[Content], Meta(min_length=1)]
    system_instruction: Content | None = None
    tools: tuple[Tool, ...] = ()
    tool_config: Json | None = None
    generation_config: Generation | None = None
    safety_settings: Any = None


def key_in(headers: Mapping[str, str]) -> str:
    return headers.get("x-goog-api-key", "")


def read(request: Request) -> None:
    body = parse(request.json, Body)
    generation = body.generation_config or Generation()
    request.max_tokens = generation.max_output_tokens
    level = (generation.thinking_config or Thinking()).thinking_level
    check_effort(request, "thinkingLevel", level and level.lower(), "minimal low medium high xhigh")
    if body.system_instruction:
        request.system = "\n\n".join(part.text or "" for part in body.system_instruction.parts)
    for declared in (each for tool in body.tools for each in tool.function_declarations):
        request.tool_names.append(declared.name)
        if "additionalProperties" in (declared.parameters or {}):
            raise Refusal("Unknown name \"additionalProperties\" at 'parameters'")
        if declared.parameters_json_schema:
            check_tool_schema(declared.name, declared.parameters_json_schema, banned=())
    refuse_repeats(request.tool_names, "Function names")
    _read_contents(body.contents, request)


def _read_contents(contents: list[Content], request: Request) -> None:
    calls, unsigned = OpenCalls(), False
    for content in contents:
        made = [part for part in content.parts if part.function_call]
        if made:
            calls.require_answered()
            unsigned = unsigned or not made[0].thought_signature
        for part in content.parts:
            _read_part(part, content.role, calls, request)
        if not made:
            calls.require_answered()
        if content.role == "user" and any(part.text for part in content.parts):
            unsigned = False  # only the current turn is checked
    calls.require_answered()
    if unsigned:
        raise Refusal(UNSIGNED)


def _read_part(part: Part, role: str, calls: OpenCalls, request: Request) -> None:
    if part.thought_signature:
        read_signature(part.thought_signature, request)
    if call := part.function_call:
        calls.open(f"{call.name} {call.id}")
    elif result := part.function_response:
        calls.answer(f"{result.name} {result.id}")
        request.tool_results.append("".join(map(str, result.response.values())))
    elif part.inline_data:
        read_image(request, part.inline_data.mime_type, part.inline_data.data)
    elif not (part.text or part.thought_signature):
        raise Refusal("Unable to submit request because it must have a text parameter.")
    elif role == "user" and part.text:
        request.user_texts.append(part.text)


def read_signature(signature: str, request: Request) -> None:
    if signature not in STAND_INS:
        text = unseal(signature, request.model, complaint="Corrupted thought signature.")
        request.reasoning += [text] if text else []


def stream(answer: Answer) -> Iterator[bytes]:
    for part in _parts(answer):
        yield data_event({"candidates": [{"content": {"role": "model", "parts": [part]}}]})
    yield data_event(_response(answer, [{"text": ""}]))


def whole(answer: Answer) -> Json:
    return _response(answer, list(_parts(answer)))


def _parts(answer: Answer) -> Iterator[Json]:
    """The first call is signed, or else an empty part at the end."""
    thinking = answer.request.json.get("generationConfig", {}).get("thinkingConfig", {})
    if thinking.get("includeThoughts"):
        yield from ({"text": text, "thought": True} for text in answer.open_thoughts())
    yield from ({"text": delta} for delta in answer.deltas())
    signed = {"thoughtSignature": seal(answer.reasoning(), answer.model)}
    for call in answer.calls:
        function = {"id": f"call_{call.serial}", "name": call.name, "args": call.args}
        yield {"functionCall": function, **signed}
        signed = {}
    if signed:
        yield {"text": "", **signed}


def _response(answer: Answer, parts: list[Json]) -> Json:
    finish = "MAX_TOKENS" if answer.truncated else "STOP"
    thought = min(answer.reasoning_tokens(), answer.output_tokens())
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {
            "promptTokenCount": answer.input_tokens(),
            "cachedContentTokenCount": answer.cached,
            "candidatesTokenCount": answer.output_tokens() - thought,
            "thoughtsTokenCount": thought,
        },
        "modelVersion": answer.model,
    }


def models(catalogue: Catalogue) -> Json:
    names, more = catalogue.page(after=catalogue.query.get("pageToken"))
    entries = [
        {
            "name": f"models/{name}",
            "inputTokenLimit": catalogue.context_window,
            "supportedGenerationMethods": [
                "embedContent" if "embed" in name else "generateContent"
            ],
        }
        for name in names
    ]
    return {"models": entries} | ({"nextPageToken": names[-1]} if more else {})


def error(failure: Failure) -> Json:
    status = STATUSES.get(failure.status, "INVALID_ARGUMENT")
    details = [{"reason": failure.code}] if failure.code else []
    fields = {"code": failure.status, "message": failure.message, "status": status}
    return {"error": fields | {"details": details}}
