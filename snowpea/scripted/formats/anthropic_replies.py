"""Anthropic's replies, streamed and whole."""

import itertools
from collections.abc import Iterable, Iterator

import msgspec

from snowpea.scripted.answer import Answer, halves
from snowpea.scripted.formats.anthropic_thinking import read_thinking
from snowpea.scripted.formats.wire import Json, named_event
from snowpea.scripted.steps import Redacted

Block = tuple[Json, Iterable[Json]]  # as it starts, and its deltas


def stream(answer: Answer) -> Iterator[bytes]:
    yield named_event("message_start", message=_message(answer, [], None, output_tokens=1))
    for index, (start, deltas) in enumerate(_streamed_blocks(answer)):
        yield named_event("content_block_start", index=index, content_block=start)
        for delta in deltas:
            yield named_event("content_block_delta", index=index, delta=delta)
        yield named_event("content_block_stop", index=index)
    yield named_event(
        "message_delta",
        delta={"stop_reason": _stop_reason(answer), "stop_sequence": None},
        usage={"output_tokens": answer.output_tokens()},
    )
    yield named_event("message_stop")


def whole(answer: Answer) -> Json:
    return _message(answer, _content(answer), _stop_reason(answer), answer.output_tokens())


def _streamed_blocks(answer: Answer) -> Iterator[Block]:
    """The text may come slowly, and what follows it can be signed only after that."""
    opening = _signed(answer, [])
    yield from map(_in_deltas, opening)
    deltas = answer.deltas()
    if first := next(deltas, None):
        texts = ({"type": "text_delta", "text": text} for text in itertools.chain([first], deltas))
        yield {"type": "text", "text": ""}, texts
    yield from map(_in_deltas, _content(answer)[len(opening) + bool(first) :])


def _in_deltas(block: Json) -> Block:
    if block["type"] == "thinking":
        deltas = [
            {"type": "thinking_delta", "thinking": half} for half in halves(block["thinking"])
        ]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if block["type"] == "tool_use":
        parts = halves(msgspec.json.encode(block["input"]).decode())
        return block | {"input": {}}, [
            {"type": "input_json_delta", "partial_json": part} for part in parts
        ]
    return block, ()


def _content(answer: Answer) -> list[Json]:
    rest: list[Json | str | Redacted] = []
    if text := answer.text():
        rest.append({"type": "text", "text": text})
    for number, call in enumerate(answer.calls):
        use = {"type": "tool_use", "id": f"toolu_{call.serial}", "name": call.name}
        rest += [*answer.thoughts_before(number), use | {"input": call.args}]
    return _signed(answer, rest)


def _signed(answer: Answer, rest: list[Json | str | Redacted]) -> list[Json]:
    """The opening thoughts and then `rest`, as blocks."""
    if not answer.thoughts:
        return [part for part in rest if isinstance(part, dict)]
    signer, blocks = read_thinking(answer.request), []
    for part in [*answer.thoughts_before(None), *rest]:
        blocks.append(part if isinstance(part, dict) else signer.sign(part))
        signer.follow(blocks[-1])
    return blocks


def _message(answer: Answer, content: list[Json], stop: str | None, output_tokens: int) -> Json:
    return {
        "id": f"msg_{answer.serial}",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": content,
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": {
            "input_tokens": answer.input_tokens() - answer.cached - answer.cache_written,
            "cache_read_input_tokens": answer.cached,
            "cache_creation_input_tokens": answer.cache_written,
            "output_tokens": output_tokens,
        },
    }


def _stop_reason(answer: Answer) -> str:
    return "max_tokens" if answer.truncated else "tool_use" if answer.calls else "end_turn"
