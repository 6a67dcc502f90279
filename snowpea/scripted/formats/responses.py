"""OpenAI Responses: POST /v1/responses. Nothing is stored, so each request holds its history."""

import itertools
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from snowpea.scripted.answer import Answer, SentCall, halves
from snowpea.scripted.formats import openai
from snowpea.scripted.formats.seals import seal, unseal
from snowpea.scripted.formats.wire import (
    Json,
    OpenCalls,
    Refusal,
    check_effort,
    named_event,
    parse,
    refuse_unknown_fields,
)
from snowpea.scripted.request import Request
from snowpea.scripted.steps import Redacted

NAME = "responses"
FIELDS = """
    background client_metadata context_management conversation include input instructions
    max_output_tokens max_tool_calls metadata model parallel_tool_calls previous_response_id prompt
    prompt_cache_key prompt_cache_retention reasoning safety_identifier service_tier store stream
    stream_options temperature text tool_choice tools top_logprobs top_p truncation user
"""

OVERFLOW = "Your input exceeds the context window of this model. Please adjust your input."
OVER_LIMIT = openai.OVER_LIMIT
WRONG_KEY = openai.WRONG_KEY

key_in = openai.key_in
models = openai.models
error = openai.error

CallId = Annotated[str, Meta(min_length=1, max_length=64)]


class Message(Struct):
    role: Literal["system", "developer", "user", "assistant"]
    content: openai.Content


class FunctionCall(Struct):
    call_id: CallId
    name: openai.Name
    arguments: str


class FunctionOutput(Struct):
    call_id: CallId
    output: openai.Content


class Reasoning(Struct):
    summary: list[Json]
    id: str = ""
    encrypted_content: str | None = None


class Function(Struct):
    name: openai.Name
    parameters: Json | None = None


class Body(Struct):
    model: Annotated[str, Meta(min_length=1)]
    input: str | Annotated[list[Json], Meta(min_length=1)]
    instructions: str | None = None
    tools: list[Json] | None = None
    stream: bool | None = None
    max_output_tokens: Annotated[int, Meta(ge=16)] | None = None
    reasoning: Json | None = None
    previous_response_id: str | None = None


def read(request: Request) -> None:
    refuse_unknown_fields(request.json, FIELDS)
    body = parse(request.json, Body)
    if body.previous_response_id:
        message = f"Previous response with id '{body.previous_response_id}' not found."
        raise Refusal(message, code="previous_response_not_found")
    request.max_tokens = body.max_output_tokens
    effort = (body.reasoning or {}).get("effort")
    check_effort(request, "reasoning.effort", effort, request.rules.efforts)
    for tool in body.tools or ():
        if tool.get("type") == "function":
            function = parse(tool, Function)
            openai.check_parameters(function.name, function.parameters)
        if "name" in tool:
            request.tool_names.append(tool["name"])
    items = [{"role": "user", "content": body.input}] if isinstance(body.input, str) else body.input
    system = openai.texts_in(body.instructions)
    calls = OpenCalls()
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
        match item.get("type", "message"):
            case "reasoning":
                _read_reasoning(parse(item, Reasoning), following, request)
            case "message":
                said = parse(item, Message)
                if said.role == "user":
                    openai.read_user_content(said.content, request)
                elif said.role != "assistant":
                    system += openai.texts_in(said.content)
            case "function_call":
                calls.open(parse(item, FunctionCall).call_id)
            case "function_call_output":
                result = parse(item, FunctionOutput)
                calls.answer(result.call_id)
                request.tool_results.append("".join(openai.texts_in(result.output)))
    calls.require_answered()
    request.system = "\n\n".join(system)


def _read_reasoning(item: Reasoning, following: Json, request: Request) -> None:
    if not item.encrypted_content:
        raise Refusal(f"Item with id '{item.id}' not found. Items are not persisted.", 404)
    if following.get("role") == "user" or following.get("type") == "function_call_output":
        what = "was provided without its required following item."
        raise Refusal(f"Item '{item.id}' of type 'reasoning' {what}")
    complaint = f"The encrypted content for item {item.id} could not be verified."
    request.reasoning.append(unseal(item.encrypted_content, request.model, complaint=complaint))


def stream(answer: Answer) -> Iterator[bytes]:
    for number, (name, fields) in enumerate(_events(answer)):
        yield named_event(f"response.{name}", sequence_number=number, **fields)


def _events(answer: Answer) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": {**_head(answer), "status": "in_progress", "output": []}}
    indexes = itertools.count()
    for item in _reasoning_before(answer, None):
        yield from _reasoning_events(item, next(indexes))
    deltas = answer.deltas()
    if first := next(deltas, None):
        yield from _text_events(answer, next(indexes), itertools.chain([first], deltas))
    for number, call in enumerate(answer.calls):
        for item in _reasoning_before(answer, number):
            yield from _reasoning_events(item, next(indexes))
        yield from _call_events(call, next(indexes))
    response = whole(answer)
    yield response["status"], {"response": response}


def _reasoning_events(item: Json, index: int) -> Iterator[tuple[str, Json]]:
    place = {"item_id": item["id"], "output_index": index, "summary_index": 0}
    begun = {**item, "summary": [], "encrypted_content": item["encrypted_content"][:4]}
    yield "output_item.added", {"output_index": index, "item": begun}
    for part in item["summary"]:
        for half in halves(part["text"]):
            yield "reasoning_summary_text.delta", {**place, "delta": half}
        yield "reasoning_summary_part.done", {**place, "part": part}
    yield "output_item.done", {"output_index": index, "item": item}


def _reasoning_before(answer: Answer, call: int | None) -> Iterator[Json]:
    summarised = (answer.request.json.get("reasoning") or {}).get("summary")
    for number, thought in enumerate(answer.thoughts_before(call)):
        text = thought.text if isinstance(thought, Redacted) else thought
        shown = summarised and thought and isinstance(thought, str)
        yield {
            "id": f"rs_{answer.serial}_{call}_{number}",
            "type": "reasoning",
            "summary": [{"type": "summary_text", "text": text}] if shown else [],
            "encrypted_content": seal(text, answer.model),
        }


def _text_events(answer: Answer, index: int, deltas: Iterator[str]) -> Iterator[tuple[str, Json]]:
    item = _message(answer, [], "in_progress")
    place = {"item_id": item["id"], "output_index": index, "content_index": 0}
    yield "output_item.added", {"output_index": index, "item": item}
    yield "content_part.added", {**place, "part": _part("")}
    for delta in deltas:
        yield "output_text.delta", {**place, "delta": delta}
    text = answer.text()
    yield "output_text.done", {**place, "text": text}
    yield "content_part.done", {**place, "part": _part(text)}
    yield "output_item.done", {"output_index": index, "item": _message(answer, [_part(text)])}


def _call_events(call: SentCall, index: int) -> Iterator[tuple[str, Json]]:
    item = _function_call(call)
    place = {"item_id": item["id"], "output_index": index}
    started = {**item, "arguments": "", "status": "in_progress"}
    yield "output_item.added", {"output_index": index, "item": started}
    for fragment in call.fragments():
        yield "function_call_arguments.delta", {**place, "delta": fragment}
    yield "function_call_arguments.done", {**place, "arguments": call.arguments}
    yield "output_item.done", {"output_index": index, "item": item}


def whole(answer: Answer) -> Json:
    output = list(_reasoning_before(answer, None))
    output += [_message(answer, [_part(text)])] if (text := answer.text()) else []
    for number, call in enumerate(answer.calls):
        output += [*_reasoning_before(answer, number), _function_call(call)]
    return {
        **_head(answer),
        "status": "incomplete" if answer.truncated else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if answer.truncated else None,
        "output": output,
        "usage": openai.usage(answer, "input_tokens", "output_tokens"),
    }


def _head(answer: Answer) -> Json:
    response_id = f"resp_{answer.serial}"
    return {"id": response_id, "object": "response", "created_at": 0, "model": answer.model}


def _message(answer: Answer, content: list[Json], status: str = "completed") -> Json:
    return {
        "id": f"msg_{answer.serial}",
        "type": "message",
        "role": "assistant",
        "status": status,
        "phase": "commentary" if answer.calls else "final_answer",
        "content": content,
    }


def _part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _function_call(call: SentCall) -> Json:
    return {
        "id": f"fc_{call.serial}",
        "type": "function_call",
        "status": "completed",
        "call_id": f"call_{call.serial}",
        "name": call.name,
        "arguments": call.arguments,
    }
