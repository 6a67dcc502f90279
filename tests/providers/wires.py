"""Builds the exact bytes of each vendor's stream, and reads them with no server."""

import json
from itertools import pairwise

from snowpea.config.models.vendors import VENDORS
from snowpea.workers.providers.registry import adapter_for
from snowpea.workers.providers.sse import EventParser

MAX_TOKENS = 1000


def event(**data):
    return f"data: {json.dumps(data)}\n\n".encode()


class Chat:
    vendor = "openai"
    opening = event(choices=[{"delta": {"role": "assistant", "content": ""}}])
    ping = b": keep-alive\n\n"
    marker = b"data: [DONE]\n\n"
    cut_off, refused = "length", "content_filter"
    no_calls = ("tool_choice", "none")

    def delta(self, **delta):
        return event(choices=[{"index": 0, "delta": delta, "finish_reason": None}])

    def text(self, text):
        return self.delta(content=text)

    def thought(self, text):
        return self.delta(reasoning_content=text)

    def fragment(self, index=None, id=None, name=None, arguments=None):
        function = {"name": name, "arguments": arguments}
        return self.delta(tool_calls=[{"index": index, "id": id, "function": function}])

    def call(self, index, id, name, *pieces):
        rest = (self.fragment(index, arguments=piece) for piece in pieces)
        return self.fragment(index, id, name, "") + b"".join(rest)

    def stop(self, reason="stop"):
        return event(choices=[{"delta": {}, "finish_reason": reason}])

    def end(self, *reason):
        return self.stop(*reason) + self.marker

    def error(self, kind, message):
        return event(error={"type": kind, "message": message})

    def call_ids(self, request):
        messages = request.json["messages"]
        return [call["id"] for message in messages for call in message.get("tool_calls", ())]


class Messages:
    vendor = "anthropic"
    opening = event(type="message_start", message={"usage": {"input_tokens": 1}})
    ping = b"event: ping\n" + event(type="ping")
    marker = event(type="message_stop")
    cut_off, refused = "max_tokens", "refusal"
    no_calls = ("tool_choice", {"type": "none"})

    def delta(self, index=0, **delta):
        return event(type="content_block_delta", index=index, delta=delta)

    def text(self, text):
        return self.delta(type="text_delta", text=text)

    def thought(self, text):
        return self.delta(type="thinking_delta", thinking=text)

    def call(self, index, id, name, *pieces):
        block = {"type": "tool_use", "id": id, "name": name, "input": {}}
        return b"".join(
            (
                event(type="content_block_start", index=index, content_block=block),
                *(self.delta(index, type="input_json_delta", partial_json=p) for p in pieces),
                event(type="content_block_stop", index=index),
            )
        )

    def stop(self, reason="end_turn"):
        return event(type="message_delta", delta={"stop_reason": reason})

    def end(self, *reason):
        return self.stop(*reason) + self.marker

    def error(self, kind, message):
        return b"event: error\n" + event(type="error", error={"type": kind, "message": message})

    def call_ids(self, request):
        return [block["id"] for block in blocks_of(request) if block["type"] == "tool_use"]


class Responses:
    vendor = "xai"
    opening = event(type="response.created", response={"status": "in_progress"})
    ping = event(type="keepalive")
    marker = b""
    cut_off, refused = "max_output_tokens", "content_filter"
    no_calls = ("tool_choice", "none")

    def text(self, text):
        return event(type="response.output_text.delta", delta=text)

    def thought(self, text):
        return event(type="response.reasoning_summary_text.delta", delta=text)

    def item(self, stage, index=None, **item):
        return event(type=f"response.output_item.{stage}", output_index=index, item=item)

    def call(self, index, id, name, *pieces):
        delta = {"type": "response.function_call_arguments.delta", "output_index": index}
        added = self.item("added", index, type="function_call", call_id=id, name=name, arguments="")
        return added + b"".join(event(**delta, delta=piece) for piece in pieces)

    def end(self, reason=None):
        if reason:
            details = {"incomplete_details": {"reason": reason}}
            return event(type="response.incomplete", response=details)
        return event(type="response.completed", response={})

    stop = end

    def error(self, kind, message):
        return event(type="response.failed", response={"error": {"code": kind, "message": message}})

    def call_ids(self, request):
        return [item["call_id"] for item in request.json["input"] if "arguments" in item]


class Gemini:
    vendor = "gemini"
    opening = event(candidates=[{"content": {"role": "model", "parts": [{"text": ""}]}}])
    ping = opening
    marker = b""
    cut_off, refused = "MAX_TOKENS", "SAFETY"
    no_calls = ("toolConfig", {"functionCallingConfig": {"mode": "NONE"}})

    def part(self, **part):
        return event(candidates=[{"content": {"parts": [part]}}])

    def text(self, text):
        return self.part(text=text)

    def thought(self, text):
        return self.part(text=text, thought=True)

    def call(self, index, id, name, *pieces):
        return self.part(functionCall={"id": id, "name": name, "args": "".join(pieces)})

    def end(self, reason="STOP"):
        return event(candidates=[{"finishReason": reason}])

    stop = end

    def error(self, kind, message):
        code = 503 if kind == "overloaded_error" else 400
        return event(error={"code": code, "message": message})

    def call_ids(self, request):
        parts = (part for content in request.json["contents"] for part in content["parts"])
        return [part["functionCall"]["id"] for part in parts if "functionCall" in part]


CHAT, MESSAGES, RESPONSES, GEMINI = Chat(), Messages(), Responses(), Gemini()
WIRES = {wire.vendor: wire for wire in (CHAT, MESSAGES, RESPONSES, GEMINI)}
MARKED = [CHAT, MESSAGES]  # an end marker follows their stop reason
PIECEMEAL = [CHAT, MESSAGES, RESPONSES]  # they send a call in pieces


def blocks_of(request):
    return [block for message in request.json["messages"] for block in message["content"]]


def cut_at(whole, places):
    bounds = [0, *sorted(place % (len(whole) + 1) for place in places), len(whole)]
    return [whole[start:end] for start, end in pairwise(bounds)]


def read(wire, *reads):
    """The text that each network read gave, and the reply."""
    reader, parser = adapter_for(VENDORS[wire.vendor].wire).reader(), EventParser()
    texts = []
    for received in reads:
        reader.read(parser.feed(received))
        texts.append(reader.take_text())
    assert reader.complete
    return [*texts, reader.take_text(last=True)], reader.reply(MAX_TOKENS)


def calls_in(wire, *reads):
    return [(call.vendor_id, call.name, call.arguments) for call in read(wire, *reads)[1].calls]
