"""What a request for media used, as a `usage` event."""

from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct

from snowpea.config.integrations.engines import Engine
from snowpea.rpc.events import Usage, Warned
from snowpea.workers.providers import gemini, openai
from snowpea.workers.providers.base import Reply
from snowpea.workers.state import SessionState

Meter = Callable[[Usage], None]


class _Answer(Struct, rename="camel"):
    usage: openai.Usage | None = None
    usage_metadata: gemini.Usage | None = None


def usage_of(engine: Engine, body: bytes | bytearray) -> Usage:
    """Our table of prices is no help here: it has the rates for text, which are far lower."""
    used = _stated_in(body)
    counts = used.input_tokens, used.output_tokens, used.cached_tokens, used.cache_write_tokens
    cost, price = used.cost, engine.price
    if cost is None and price and (any(counts) or not price.cost(1, 1, 0, 0)):
        cost = price.cost(*counts)
    return Usage(*counts, cost, engine.name, engine.model, tool=engine.tool)


def _stated_in(body: bytes | bytearray) -> Reply:
    with suppress(ValueError, RecursionError):
        answer = msgspec.json.decode(body, type=_Answer)
        if stated := answer.usage or answer.usage_metadata:
            return stated.counted()
    return Reply([])


def meter_of(state: SessionState) -> Meter:
    """For one call of a tool, which is refused if the turn's budget is spent."""
    model = state.model
    assert model
    model.check_budget()

    def book(usage: Usage) -> None:
        state.emit(usage)
        model.spend(usage.input_tokens + usage.output_tokens, usage.cost or 0)
        if usage.cost is None and getattr(state.order.job, "max_cost", None):
            unknown = f"The cost of {usage.tool} is unknown, so the cost limit does not count it."
            state.emit(Warned("unpriced", unknown))

    return book
