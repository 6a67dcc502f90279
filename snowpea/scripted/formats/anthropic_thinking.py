"""Anthropic's thinking blocks, each signed for its model and for all that precedes it."""

import hashlib
import re
from collections.abc import Iterator

import msgspec

from snowpea.scripted.formats.seals import seal, unseal
from snowpea.scripted.formats.wire import Json, Refusal
from snowpea.scripted.request import Request
from snowpea.scripted.steps import Redacted

ALWAYS_THINKING = r"claude-((opus|sonnet)-5-[5-9]|fable)"
BUDGETED = r"claude-\w+-4-5"
INVALID = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


class Signer:
    """Follows a conversation block by block."""

    def __init__(self, request: Request) -> None:
        self._model = request.model
        self._before = hashlib.sha256()
        for part in (*_blocks(request.json.get("system")), *request.json.get("tools", ())):
            self.follow(part)

    def follow(self, block: Json) -> None:
        content = {name: value for name, value in block.items() if name != "cache_control"}
        self._before.update(msgspec.json.encode(content, order="sorted"))

    def sign(self, thought: str | Redacted) -> Json:
        if isinstance(thought, Redacted):
            return {"type": "redacted_thinking", "data": seal(thought.text, *self._context())}
        signature = seal(thought, *self._context())
        return {"type": "thinking", "thinking": thought, "signature": signature}

    def verify(self, block: Json) -> str:
        sealed = block.get("signature") or block.get("data") or ""
        text = unseal(sealed, *self._context(), complaint=INVALID)
        if block.get("thinking", text) != text:
            raise Refusal(INVALID)
        return text

    def _context(self) -> tuple[str, str]:
        return self._model, self._before.hexdigest()


def read_thinking(request: Request) -> Signer:
    """Checks the thinking in a request. The signer is left at its end."""
    signer = Signer(request)
    request.reasoning = []
    for message in request.json["messages"]:
        for block in _blocks(message["content"]):
            if block["type"] in ("thinking", "redacted_thinking"):
                request.reasoning.append(signer.verify(block))
                if block is message["content"][-1]:
                    raise Refusal("The final block in an assistant message cannot be `thinking`.")
            signer.follow(block)
    return signer


def check_thinking_options(request: Request) -> None:
    thinking = request.json.get("thinking") or {}
    kind = thinking.get("type")
    if re.match(ALWAYS_THINKING, request.model) and kind in ("enabled", "disabled"):
        raise Refusal(f'"thinking.type.{kind}" is not supported for this model.')
    if re.match(BUDGETED, request.model):
        if kind == "adaptive":
            raise Refusal("adaptive thinking is not supported on this model")
        if thinking.get("budget_tokens", 0) >= request.json["max_tokens"]:
            raise Refusal("`max_tokens` must be greater than `thinking.budget_tokens`.")


def _blocks(content: str | list[Json] | None) -> Iterator[Json]:
    yield from [{"type": "text", "text": content}] if isinstance(content, str) else content or ()
