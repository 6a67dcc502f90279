"""When text is delivered, and how long a server is waited for."""

import threading

import pytest
import trio
from trio.testing import MockClock

from snowpea.scripted import Raw, Reply
from snowpea.workers.providers import streaming
from tests.providers.asking import GO, PREFIX

SHORT = 0.05


def stalling(model, opening, ping=b""):
    yield opening
    while not model.closing.wait(SHORT / 10):
        yield ping


def test_text_that_arrives_together_is_delivered_together(asker, model):
    deltas = [f"{number} " for number in range(5000)]
    model.script(Reply(deltas, usage=(12, 34)))
    reply = asker.ask()
    assert asker.text == "".join(deltas) and len(asker.texts) < 100
    assert (reply.input_tokens, reply.output_tokens) == (12, 34)


def in_two_parts(asker):
    yield "first"
    yield " second" if asker.delivered.wait(30) else " never"


def test_text_is_delivered_without_waiting_for_more(asker, model):
    model.script(Reply(in_two_parts(asker)))
    asker.ask()
    assert asker.texts == ["first", " second"]


def test_a_server_that_never_answers_runs_into_the_first_byte_limit(asker, model, wire):
    model.script(Reply(hold=threading.Event()))
    asker.first_byte_timeout = SHORT
    error = asker.failure()
    assert error.retryable and f"providers.{wire.vendor}.first_byte_timeout_sec" in str(error)


def test_a_preamble_and_pings_are_no_first_byte(asker, model, wire):
    model.script(Raw(stalling(model, wire.opening, wire.ping)))
    asker.first_byte_timeout, asker.idle_timeout = 4 * SHORT, SHORT
    assert "first_byte_timeout_sec" in str(asker.failure())


def test_a_first_byte_may_come_later_than_the_idle_limit(asker, model, wire):
    def late():
        yield wire.opening
        model.closing.wait(4 * SHORT)
        yield wire.text("at last") + wire.end()

    model.script(Raw(late()))
    asker.idle_timeout = 2 * SHORT
    asker.ask()
    assert asker.text == "at last"


@pytest.mark.parametrize("pings", [False, True])
def test_a_stall_runs_into_the_idle_limit(asker, model, wire, pings):
    model.script(Raw(stalling(model, wire.text("Half"), wire.ping * pings)))
    asker.idle_timeout = SHORT
    error = asker.failure()
    assert error.retryable and f"providers.{wire.vendor}.idle_timeout_sec" in str(error)


def test_reasoning_is_progress(asker, model, wire):
    model.script(Raw(stalling(model, wire.thought("hm"))))
    asker.idle_timeout = SHORT
    assert "idle_timeout_sec" in str(asker.failure())


def test_a_slow_sink_is_not_taken_for_a_stall(asker, model):
    async def slow_sink(text):
        asker.clock.jump(3600)
        await asker.sink(text)

    model.script(Reply(in_two_parts(asker)))
    asker.clock = MockClock()
    asker.run(lambda provider: provider.stream(PREFIX, GO, slow_sink))
    assert asker.text == "first second"


@pytest.mark.parametrize("marked", [False, True])
def test_a_finished_reply_does_not_wait_for_the_server_to_hang_up(
    asker, model, wire, marked, monkeypatch
):
    monkeypatch.setattr(streaming, "USAGE_SEC", SHORT)
    finished = wire.text("ok") + wire.stop() + wire.marker * marked
    model.script(Raw(stalling(model, finished, wire.ping)), Reply("!"))
    asker.idle_timeout = 3600
    asker.ask(GO, GO)
    assert asker.text == "ok!"


def test_a_provider_works_again_after_an_interrupted_request(asker, model, wire):
    async def interrupt_then_ask(provider):
        async def interrupt(text):
            scope.cancel()

        with trio.CancelScope() as scope:
            await provider.stream(PREFIX, GO, interrupt)
        assert scope.cancelled_caught
        await provider.stream(PREFIX, GO, asker.sink)

    model.script(Raw(stalling(model, wire.text("Half"))), Reply("whole"))
    asker.run(interrupt_then_ask)
    assert asker.text == "whole"


def test_an_error_of_the_sink_reaches_the_caller_as_it_is(asker, model):
    async def sink(text):
        raise trio.BrokenResourceError

    model.script(Reply("ok"))
    asker.sink = sink
    with pytest.raises(trio.BrokenResourceError):
        asker.ask()
