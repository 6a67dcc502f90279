"""OpenAI chat completions: POST /v1/chat/completions."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from snowpea.scripted.answer import Answer, SentCall, halves
from snowpea.scripted.formats import gemini, openai
from snowpea.scripted.formats.seals import seal, unseal
from snowpea.scripted.formats.wire import (
    Json,
    OpenCalls,
    Refusal,
    check_effort,
    data_event,
    parse,
    refuse_unknown_fields,
)
from snowpea.scripted.request import Request

NAME = "chat"
FIELDS = """
    audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens
    max_tokens messages metadata modalities model n parallel_tool_calls prediction presence_penalty
    prompt_cache_key prompt_cache_retention reasoning_effort response_format safety_identifier seed
    service_tier stop store stream stream_options temperature tool_choice tools top_logprobs top_p
    user verbosity web_search_options
"""

OVERFLOW = (
    "This model's maximum context length is {window} tokens. However, your messages resulted in"
    " {tokens} tokens. Please reduce the length of the messages."
)
OVER_LIMIT = openai.OVER_LIMIT
WRONG_KEY = openai.WRONG_KEY

key_in = openai.key_in
models = openai.models
error = openai.error

CallId = Annotated[str, Meta(min_length=1, max_length=40)]
Limit = Annotated[int, Meta(ge=1)]


class Invocation(Struct):
    name: openai.Name
    arguments: str


class ToolCall(Struct):
    id: CallId
    type: Literal["function"]
    function: Invocation
    extra_content: dict[str, dict[str, str]] = {}


class Detail(Struct):
    type: str
    text: str = ""
    signature: str = ""
    data: str = ""


class Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: openai.Content | None = None
    tool_calls: Annotated[list[ToolCall], Meta(min_length=1)] | None = None
    tool_call_id: str = ""
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Detail] = []


class Function(Struct):
    name: openai.Name
    parameters: Json | None = None


class Tool(Struct):
    type: Literal["function"]
    function: Function


class Body(Struct):
    model: Annotated[str, Meta(min_length=1)]
    messages: Annotated[list[Message], Meta(min_length=1)]
    tools: Annotated[list[Tool], Meta(min_length=1, max_length=128)] | None = None
    stream: bool | None = None
    stream_options: Json | None = None
    reasoning_effort: str | None = None
    reasoning: Json = {}
    thinking: Json = {}
    max_tokens: Limit | None = None
    max_completion_tokens: Limit | None = None


def read(request: Request) -> None:
    rules = request.rules
    refuse_unknown_fields(request.json, f"{FIELDS} {rules.fields}")
    body = parse(request.json, Body)
    request.max_tokens = body.max_tokens or body.max_completion_tokens
    check_effort(request, "reasoning_effort", body.reasoning_effort, rules.efforts)
    check_effort(request, "reasoning.effort", body.reasoning.get("effort"), rules.efforts)
    if rules.only_auto_tool_choice and request.json.get("tool_choice", "auto") != "auto":
        raise Refusal("tool_choice only supports 'auto'")
    if body.stream_options is not None and not body.stream:
        raise Refusal("'stream_options' is only allowed when 'stream' is enabled")
    if body.max_tokens and body.max_completion_tokens:
        raise Refusal("Setting both 'max_tokens' and 'max_completion_tokens' is not supported")
    for option in ("tool_choice", "parallel_tool_calls"):
        if request.json.get(option) is not None and not body.tools:
            raise Refusal(f"'{option}' is only allowed when 'tools' are specified")
    for tool in body.tools or ():
        openai.check_parameters(tool.function.name, tool.function.parameters)
        request.tool_names.append(tool.function.name)
    _read_messages(body.messages, request)
    _check_reasoning_is_back(body, request)


def _check_reasoning_is_back(body: Body, request: Request) -> None:
    demanded = request.rules.missing_reasoning and body.thinking.get("type") != "disabled"
    unsigned = False
    for message in body.messages:
        if message.tool_calls:
            if demanded and not message.reasoning_content:
                raise Refusal(request.rules.missing_reasoning)
            unsigned = unsigned or not message.tool_calls[0].extra_content
        elif message.role == "user":
            unsigned = False
    if unsigned and request.rules.signs_calls:
        raise Refusal(gemini.UNSIGNED)


def _read_reasoning(message: Message, request: Request) -> None:
    if (plain := message.reasoning_content or message.reasoning) and plain.strip():
        request.reasoning.append(plain)
    for detail in message.reasoning_details:
        complaint = "Invalid signature in reasoning_details"
        text = unseal(detail.signature or detail.data, request.model, complaint=complaint)
        if detail.type == "reasoning.text" and detail.text != text:
            raise Refusal(complaint)
        request.reasoning.append(text)
    for call in message.tool_calls or ():
        if signature := call.extra_content.get("google", {}).get("thought_signature"):
            gemini.read_signature(signature, request)


def _read_messages(messages: list[Message], request: Request) -> None:
    calls = OpenCalls()
    system = []
    for message in messages:
        if message.content in (None, []) and not message.tool_calls:
            raise Refusal(f"Invalid value for 'content': a {message.role} message must have some")
        texts = openai.texts_in(message.content)
        if message.role == "tool":
            calls.answer(message.tool_call_id)
            request.tool_results.append("".join(texts))
            continue
        calls.require_answered()
        if message.role == "assistant":
            _read_reasoning(message, request)
            for call in message.tool_calls or ():
                calls.open(call.id)
        elif message.role == "user":
            openai.read_user_content(message.content, request)
        else:
            system += texts
    calls.require_answered()
    request.system = "\n\n".join(system)


def stream(answer: Answer) -> Iterator[bytes]:
    head = _head(answer, "chat.completion.chunk")

    def chunk(delta: Json, finish: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return data_event({**head, "choices": [choice]})

    yield chunk({"role": "assistant", "content": ""})
    yield from map(chunk, _reasoning_deltas(answer))
    for delta in answer.deltas():
        yield chunk({"content": delta})
    for index, call in enumerate(answer.calls):
        yield chunk({"tool_calls": [{"index": index, **_tool_call(answer, call, "")}]})
        for fragment in call.fragments():
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": fragment}}]})
    yield chunk({}, _finish_reason(answer))
    if (answer.request.json.get("stream_options") or {}).get("include_usage"):
        yield data_event({**head, "choices": [], "usage": _usage(answer)})
    yield b"data: [DONE]\n\n"


def _reasoning_deltas(answer: Answer) -> Iterator[Json]:
    rules = answer.request.rules
    if rules.reasoning_field != "reasoning_details":
        shown = () if rules.signs_calls else answer.open_thoughts()
        yield from ({rules.reasoning_field: half} for text in shown for half in halves(text))
        return
    for index, thought in enumerate(answer.thoughts):
        if isinstance(thought, str):
            detail = {"type": "reasoning.text", "index": index}
            for half in halves(thought):
                yield {"reasoning": half, "reasoning_details": [detail | {"text": half}]}
            detail["signature"] = seal(thought, answer.model)
        else:
            data = seal(thought.text, answer.model)
            detail = {"type": "reasoning.encrypted", "index": index, "data": data}
        yield {"reasoning_details": [detail]}


def whole(answer: Answer) -> Json:
    message: Json = {"role": "assistant", "content": answer.text() or None}
    if answer.reasoning():
        message["reasoning_content"] = answer.reasoning()
    if answer.calls:
        message["tool_calls"] = [_tool_call(answer, call, call.arguments) for call in answer.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
    return {**_head(answer, "chat.completion"), "choices": [choice], "usage": _usage(answer)}


def _head(answer: Answer, kind: str) -> Json:
    return {"id": f"chatcmpl-{answer.serial}", "object": kind, "created": 0, "model": answer.model}


def _tool_call(answer: Answer, call: SentCall, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    sent: Json = {"id": f"call_{call.serial}", "type": "function", "function": function}
    if answer.request.rules.signs_calls and call is answer.calls[0]:
        signature = seal(answer.reasoning(), answer.model)
        sent["extra_content"] = {"google": {"thought_signature": signature}}
    return sent


def _finish_reason(answer: Answer) -> str:
    return "length" if answer.truncated else "tool_calls" if answer.calls else "stop"


def _usage(answer: Answer) -> Json:
    return openai.usage(answer, "prompt_tokens", "completion_tokens")
