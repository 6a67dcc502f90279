"""Asks the turn's model: retries, fallbacks, what it turns out to lack, and what it costs."""

import random
import zlib
from collections.abc import Awaitable, Callable

import trio

from snowpea.config.models.endpoint import Endpoint
from snowpea.rpc import events
from snowpea.rpc.pipe import Converse
from snowpea.workers.context.history import without_images
from snowpea.workers.conversation import Prefix, UserMessage
from snowpea.workers.providers.base import Provider, ProviderError, Reply
from snowpea.workers.providers.registry import open_provider
from snowpea.workers.records import BYTES_IN_A_TOKEN, ImagesDropped, Learned, Replied
from snowpea.workers.state import SessionState

MAX_BACKOFF_SEC = 30
MAX_RETRY_AFTER_SEC = 60
RETRIES_BEFORE_A_FALLBACK = 1
# No tokenizer counts so far below our guess, unless the server has cut the prompt.
SUSPICIOUS_SHARE, SUSPICIOUS_GAP = 0.4, 3000


class Providers:
    """Keeps one from turn to turn, with its connection and the messages that it has encoded."""

    def __init__(self) -> None:
        self._open: tuple[object, Provider] | None = None

    async def get(self, endpoint: Endpoint, env: dict[str, str]) -> Provider:
        if self._open and self._open[0] != (endpoint, env):
            old, self._open = self._open[1], None
            await old.aclose()
        self._open = self._open or ((endpoint, env), open_provider(endpoint, env))
        return self._open[1]


class Model:
    def __init__(self, state: SessionState, providers: Providers) -> None:
        self._state = state
        self._providers = providers
        self._order = state.order
        self._routes = state.order.routes  # not a copy, since a skill may change them
        self._assumed: dict[str, int] = {}
        self._reasoning_chars = 0
        self._tokens_spent = 0
        self._cost = 0.0

    @property
    def endpoint(self) -> Endpoint:
        return self._routes[0].endpoint

    @property
    def window(self) -> int | None:
        return self.knows("window") or self.endpoint.context_window

    def knows(self, fact: str) -> int:
        about = self._about(fact)
        return self._assumed.get(about) or self._state.history.memory.facts.get(about, 0)

    def learn(self, fact: str, value: int = 1) -> None:
        """For as long as the model is set up as it is now."""
        self._assumed.pop(self._about(fact), None)
        if self.knows(fact) != value:
            self._state.emit(Learned(self._about(fact), value))

    def assume(self, fact: str, value: int = 1) -> None:
        """For the rest of this turn."""
        self._assumed[self._about(fact)] = value

    def check_budget(self) -> None:
        job = self._order.job
        if isinstance(job, Converse) and (overrun := job.overrun(self._tokens_spent, self._cost)):
            raise overrun

    def spend(self, tokens: int, cost: float) -> None:
        self._tokens_spent += tokens
        self._cost += cost

    def drop_images(self, reason: str) -> bool:
        """For good, since one of them would fail every request. False if there are none."""
        if found := without_images(self._state.history.messages) != self._state.history.messages:
            self._state.emit(ImagesDropped())
            self._state.emit(events.Warned("image_refused", f"The images were left out. {reason}"))
        return found

    def context(self) -> events.Context:
        used, window = self._state.tokens_used, self.window
        percent = round(100 * used / window, 1) if window else None
        estimated = self._state.history.other_tokens is None
        vendor = self.endpoint.vendor.id
        return events.Context(used, window, percent, estimated, self.endpoint.model, vendor)

    async def reply(self, may_call: bool) -> tuple[Reply, str]:
        """The next reply in the conversation, and its text."""
        state = self._state

        def request(provider: Provider) -> Awaitable[Reply]:
            prefix = Prefix(state.prefix.system, []) if self.knows("no tools") else state.prefix
            messages = state.history.messages
            if self._routes[0].vision is False and (blind := without_images(messages)) != messages:
                self._warn_once("no_vision", "is set to have no vision, so it gets no images.")
                messages = blind
            return provider.stream(
                prefix, messages, self._on_text, may_call=may_call, on_reasoning=self._on_reasoning
            )

        reply = await self._persist(request)
        text, endpoint = state.history.partial_text, self.endpoint
        reply.calls = reply.calls if may_call else []
        tokens = reply.input_tokens + reply.output_tokens if self._is_believable(reply) else 0
        state.emit(Replied(endpoint.vendor.id, reply.calls, endpoint.model, reply.opaque, tokens))
        self._charge(reply)
        return reply, text

    async def aside(self, system: str, question: str) -> tuple[Reply, str]:
        """A request outside the conversation."""
        parts: list[str] = []

        async def keep(text: str) -> None:
            parts.append(text)

        def request(provider: Provider) -> Awaitable[Reply]:
            parts.clear()
            return provider.stream(Prefix(system, []), [UserMessage(question)], keep)

        self._charge(reply := await self._persist(request))
        return reply, "".join(parts).strip()

    async def _persist(self, request: Callable[[Provider], Awaitable[Reply]]) -> Reply:
        state, attempt = self._state, 0
        while True:
            attempt += 1
            self._reasoning_chars = 0
            self.check_budget()
            try:
                return await request(await self._providers.get(self.endpoint, self._order.env))
            except trio.Cancelled:
                self._charge_unfinished()
                raise
            except ProviderError as error:
                reason, delay = state.safe(str(error)), self._retry_delay(error, attempt)
                has_streamed = self._charge_unfinished()
                falls_back = delay is None and self._can_fall_back(error)
                if delay is not None or has_streamed:
                    state.emit(events.MessageReset(reason, attempt, 0 if falls_back else delay))
                if delay is not None:
                    await trio.sleep(delay)
                elif falls_back:
                    self._fall_back(reason)
                    attempt = 0
                elif not self._do_without(error, reason):
                    raise

    def _retry_delay(self, error: ProviderError, attempt: int) -> float | None:
        settings = self._order.settings.agent
        retries = settings.max_retries
        if self._can_fall_back(error):
            retries = min(retries, RETRIES_BEFORE_A_FALLBACK)
        if not error.retryable or attempt > retries:
            return None
        if error.retry_after is not None:
            return max(error.retry_after, 0) if error.retry_after <= MAX_RETRY_AFTER_SEC else None
        backoff = min(settings.retry_base_sec * 2.0 ** (attempt - 1), MAX_BACKOFF_SEC)
        return round(backoff * random.uniform(0.75, 1), 3)

    def _can_fall_back(self, error: ProviderError) -> bool:
        return error.kind in ("outage", "quota") and len(self._routes) > 1

    def _fall_back(self, reason: str) -> None:
        del self._routes[0]
        to = self.endpoint
        self._state.emit(events.ModelChanged(to.vendor.id, to.model, to.effort, None, reason))

    def _do_without(self, error: ProviderError, reason: str) -> bool:
        """Drop what the model has refused, if that leaves something to try again."""
        if error.kind == "no_tools" and not self.knows("no tools"):
            self.assume("no tools")  # each turn tries again, since the server may be mended
            self._warn_once("no_tools", "cannot call tools, so it can talk but not act.")
            return True
        return error.kind == "bad_image" and self.drop_images(reason)

    def _warn_once(self, code: str, predicate: str) -> None:
        if not self.knows(f"warned of {code}"):
            self.learn(f"warned of {code}")
            self._state.emit(events.Warned(code, f"{self.endpoint.model} {predicate}"))

    def _is_believable(self, reply: Reply) -> bool:
        guess, counted = self._state.prefix_tokens + self._state.history.tokens, reply.input_tokens
        if counted > min(guess * SUSPICIOUS_SHARE, guess - SUSPICIOUS_GAP):
            return counted > 0
        if counted:
            self._warn_once(
                "prompt_cut",
                f"counted {counted} tokens of about {guess} that were sent, so the server may be"
                " cutting the prompt. Raise its context length, and set"
                f" providers.{self.endpoint.vendor.id}.context_window to that.",
            )
        return False

    def _charge_unfinished(self) -> bool:
        """Vendors bill a reply that broke off. True if one had begun."""
        if characters := len(self._state.history.partial_text) + self._reasoning_chars:
            guess = Reply([], self._state.tokens_used, characters // BYTES_IN_A_TOKEN)
            self._charge(guess, estimated=True)
        return characters > 0

    def _charge(self, reply: Reply, estimated: bool = False) -> None:
        endpoint, price = self.endpoint, self._routes[0].price
        counts = (
            reply.input_tokens,
            reply.output_tokens,
            reply.cached_tokens,
            reply.cache_write_tokens,
        )
        cost = price.cost(*counts) if reply.cost is None and price else reply.cost
        self._state.emit(events.Usage(*counts, cost, endpoint.vendor.id, endpoint.model, estimated))
        # A server that counts nothing must not make a budget endless.
        self.spend(
            reply.input_tokens + reply.output_tokens or self._state.tokens_used,
            cost or (price.cost(self._state.tokens_used, 0, 0, 0) if price else 0),
        )

    def _about(self, fact: str) -> str:
        endpoint = self.endpoint
        place = zlib.crc32(endpoint.base_url.encode())
        return f"{endpoint.vendor.id}:{endpoint.model} {place:x} {endpoint.context_window} {fact}"

    async def _on_text(self, text: str) -> None:
        if text:
            self._state.emit(events.MessageDelta(text))
            await self._state.link.drain()

    async def _on_reasoning(self, text: str) -> None:
        if text:
            self._reasoning_chars += len(text)
            self._state.emit(events.MessageReasoning(text, self._reasoning_chars))
            await self._state.link.drain()
