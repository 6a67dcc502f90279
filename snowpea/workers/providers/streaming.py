"""One request and its streamed reply, in any wire format."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import trio

from snowpea.config.models.endpoint import Endpoint
from snowpea.workers.conversation import Message, Prefix
from snowpea.workers.providers.adapter import Adapter
from snowpea.workers.providers.base import Reply, TextSink
from snowpea.workers.providers.complaints import VendorError
from snowpea.workers.providers.failures import Failures, Refused
from snowpea.workers.providers.http import NETWORK_ERRORS, Body, Connection, Response
from snowpea.workers.providers.opaque import pack
from snowpea.workers.providers.reading import ReplyReader
from snowpea.workers.providers.sse import EventParser
from snowpea.workers.providers.terms import terms_for
from snowpea.workers.providers.writing import RequestWriter

MAX_ERROR_BYTES = 64 << 10
ERROR_BODY_SEC = 2
USAGE_SEC = 2  # from the stop reason to the end marker, between which only the usage is due
DRAIN_SEC = 0.1  # from the end marker to the end of the body, which lets the connection be kept


class Sinks(NamedTuple):
    text: TextSink
    reasoning: TextSink | None

    async def deliver(self, reader: ReplyReader[Any], *, last: bool = False) -> None:
        if reader.thoughts and (thoughts := reader.take_thoughts(last=last)) and self.reasoning:
            await self.reasoning(thoughts)
        if text := reader.take_text(last=last):
            await self.text(text)


class StreamingProvider:
    def __init__(self, endpoint: Endpoint, env: Mapping[str, str], adapter: Adapter) -> None:
        self._endpoint = endpoint
        self._adapter = adapter
        self._connection = Connection(endpoint, adapter.headers(endpoint.key), env)
        self._url = self._connection.base.extended(adapter.path(endpoint.model))
        self._failures = Failures(endpoint, self._url)
        self._writer: RequestWriter | None = None

    async def stream(
        self,
        prefix: Prefix,
        messages: Sequence[Message],
        sink: TextSink,
        *,
        may_call: bool = True,
        on_reasoning: TextSink | None = None,
    ) -> Reply:
        endpoint, adapter = self._endpoint, self._adapter
        if not (self._writer and self._writer.is_continued_by(prefix, messages)):
            terms = terms_for(endpoint, prefix, adapter.fields(endpoint))
            self._writer = adapter.writer(endpoint, prefix, terms)
        writer, sinks = self._writer, Sinks(sink, on_reasoning)
        while True:  # each round gives up something, so there are few
            reader = adapter.reader()
            try:
                await self._read_reply(writer.write(messages, may_call=may_call), reader, sinks)
                break
            except Refused as refusal:
                lesser = not reader.progress and writer.terms.conceding(refusal.words, messages)
                if not lesser:
                    raise
                writer = adapter.writer(endpoint, prefix, lesser)
        self._writer = writer  # only now, since a concession that did not help is not kept
        reply = reader.reply(writer.terms.max_tokens)
        restarts = 0 < writer.terms.forgotten == len(messages)
        reply.opaque = pack(endpoint, reader.finish_marks(), restarts=restarts)
        return reply

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def _read_reply(self, request: bytes, reader: ReplyReader[Any], sinks: Sinks) -> None:
        try:
            await self._exchange(request, reader, sinks)
        except VendorError as error:
            raise self._failures.of_event(error) from None
        except NETWORK_ERRORS as error:
            if not reader.complete:
                raise self._failures.of_network(error) from None
        except trio.TooSlowError:
            if not (reader.complete or reader.ended):
                raise self._failures.of_silence(begun=reader.progress > 0) from None
        if not reader.complete:
            raise self._failures.of_early_end()
        await sinks.deliver(reader, last=True)

    async def _exchange(self, request: bytes, reader: ReplyReader[Any], sinks: Sinks) -> None:
        deadline = trio.current_time() + self._endpoint.first_byte_timeout
        async with self._connection.request(self._url, request, deadline) as (response, body):
            if not response.is_success:
                raise self._failures.of_response(response, await _error_text(body))
            while (received := await body.receive(deadline)).isspace():
                pass  # some gateways send blank lines until they have an answer or an error
            if not _looks_like_events(response, received):
                raise self._failures.of_response(response, await _error_text(body, received))
            parser = EventParser()
            while received:
                progress = reader.progress
                reader.read(parser.feed(received))
                await sinks.deliver(reader)
                if reader.progress > progress:  # timed from here: a slow sink is no stall
                    deadline = trio.current_time() + self._endpoint.idle_timeout
                if reader.ended or reader.stop_reason:
                    grace = DRAIN_SEC if reader.ended else USAGE_SEC
                    deadline = min(deadline, trio.current_time() + grace)
                received = await body.receive(deadline)


def _looks_like_events(response: Response, opening: bytes) -> bool:
    """The bytes come first: servers label streams as plain text, and errors as streams."""
    opening = opening.lstrip()
    if opening.startswith((b"{", b"[", b"<")):
        return False
    is_labelled = "text/event-stream" in response.headers.get("content-type", "")
    return is_labelled or opening.startswith((b"data:", b"event:", b"id:", b"retry:", b":"))


async def _error_text(body: Body, text: bytes = b"") -> bytes:
    return await body.read(trio.current_time() + ERROR_BODY_SEC, MAX_ERROR_BYTES, text)
