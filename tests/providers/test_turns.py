"""Faulty vendors as a user meets them: through the daemon, a worker and real tools."""

import json
import threading

import pytest

from snowpea.scripted import Call, Failure, Raw, Reply
from tests.harness import payloads, reason_of, text_of
from tests.providers.wires import CHAT, MESSAGES, PIECEMEAL

WRITE = {"path": "a.txt", "content": "whole"}


@pytest.fixture(autouse=True)
def quick_retries(sp, wire):
    sp.use_vendor(wire.vendor)
    sp.env[f"{wire.vendor.upper()}_BASE_URL"] = sp.model.base_url(wire.vendor)
    configure(sp, wire)


def configure(sp, wire, **limits):
    sp.settings(agent={"retryBaseSec": 0.01, "maxRetries": 2}, providers={wire.vendor: limits})


def answer_in(events):
    """The text after the last retry."""
    resets = [place for place, event in enumerate(events) if event["kind"] == "message.reset"]
    return text_of(events[resets[-1] :])


def test_a_tool_round_works_over_https_through_a_proxy(sp, secure_model, middlebox, wire):
    middlebox.answer(b"")
    middlebox.tunnel_to = secure_model
    secure_model.script(Reply(calls=[Call("write_file", **WRITE)]), Reply("written"))
    url = f"{wire.vendor.upper()}_BASE_URL"
    env = {
        url: sp.env[url].replace(sp.model.url, "https://model.test"),
        "HTTPS_PROXY": middlebox.url,
        "SSL_CERT_FILE": secure_model.cafile,
    }
    done = sp.run("-c", "go", "--mode", "auto", env=env)
    assert (done.returncode, done.stdout.strip()) == (0, "written"), done.stderr
    assert (sp.project / "a.txt").read_text() == "whole"
    assert [line for _, line, _ in middlebox.requests] == ["CONNECT model.test:443 HTTP/1.1"]


@pytest.mark.parametrize("wire", [CHAT])
def test_calls_that_share_an_index_or_have_none_all_run(sp, model):
    stream = b"".join(
        CHAT.fragment(index, name, "write_file", {"path": name, "content": name})
        for index, name in ((0, "a"), (0, "b"), (None, "c"))
    )
    model.script(Raw(stream + CHAT.end("stop")), Reply("done"))
    assert reason_of(sp.session().turn()) == "complete"
    assert [(sp.project / name).read_text() for name in "abc"] == ["a", "b", "c"]


@pytest.mark.parametrize("wire", [CHAT])
def test_reused_and_empty_ids_survive_a_change_of_vendor(sp, model):
    rounds = (
        Raw(CHAT.call(0, id, "list_dir", "{}") + CHAT.end()) for id in ("read:0", "read:0", "")
    )
    model.script(*rounds, Reply("done"), Reply("again"))
    session = sp.session()
    ours = [result["callId"] for result in payloads(session.turn(), "tool.result")]
    assert len(set(ours)) == 3
    assert CHAT.call_ids(model.requests[-1]) == ["read:0", "read:0", ours[2]]

    session.call("session.close")
    sp.use_vendor("anthropic")
    sp.env["SNOWPEA_PROVIDER"] = "anthropic"
    assert reason_of(sp.resume(session.id).turn()) == "complete"
    assert MESSAGES.call_ids(model.requests[-1]) == ours


@pytest.mark.parametrize("wire", PIECEMEAL)
def test_a_cut_off_call_is_not_run_and_the_model_is_told(sp, model, wire):
    half = wire.call(0, "a", "write_file", '{"path":"a.txt","content":"hal') + wire.end()
    bare = wire.call(0, "b", "list_dir") + wire.end(wire.cut_off)
    model.script(Raw(half), Raw(bare), Reply("done"))
    events = sp.session().turn()
    assert [result["ok"] for result in payloads(events, "tool.result")] == [False, False]
    assert reason_of(events) == "complete" and len(model.requests[-1].tool_results) == 2
    assert not (sp.project / "a.txt").exists()


def test_surrogate_halves_do_not_poison_the_session(sp, model, wire):
    text = wire.text("\ud83d") + wire.text("\ude00 \ud83d")
    write = wire.call(0, "a", "write_file", json.dumps(WRITE | {"content": "\ud83d"}))
    model.script(Raw(text + write + wire.end()), Reply("!"), Reply("again"))
    session = sp.session()
    assert text_of(session.turn()) == "😀 �!"
    assert (sp.project / "a.txt").read_text() == "�"
    assert text_of(session.turn()) == "again"


def test_a_busy_vendor_is_tried_again_in_plain_sight(sp, model):
    model.script(Failure(429, headers={"retry-after": "0.2"}), Failure(529), Reply("at last"))
    events = sp.session().turn()
    first, second = payloads(events, "message.reset")
    assert first["retryInSec"] >= 0.2 and "429" in first["reason"] and "529" in second["reason"]
    assert (answer_in(events), reason_of(events)) == ("at last", "complete")


@pytest.mark.parametrize("wire", [CHAT])
def test_an_interrupt_ends_the_wait_for_a_retry(sp, model):
    model.script(Failure(429, headers={"retry-after": "59"}))
    session = sp.session()
    session.prompt()
    assert session.client.events_until("message.reset")[-1]["payload"]["retryInSec"] == 59
    worker = sp.worker_pid(session.id)
    session.call("session.interrupt")
    assert (reason_of(session.finish()), len(model.requests)) == ("interrupted", 1)
    assert sp.worker_pid(session.id) == worker  # it did not have to be killed


def test_what_waiting_cannot_mend_fails_at_once_and_the_session_goes_on(sp, model):
    session = sp.session()
    for failure, code in (
        (Failure(429, headers={"retry-after": "86400"}), "provider_error"),
        (Failure(429, code="insufficient_quota"), "provider_error"),
        (Failure(401), "auth_expired"),
    ):
        model.script(failure)
        events = session.turn()
        assert [error["code"] for error in payloads(events, "error")] == [code]
        assert reason_of(events) == "error" and not payloads(events, "message.reset")
    model.script(Reply("back"))
    assert text_of(session.turn()) == "back"


def test_a_broken_stream_is_discarded_with_its_calls(sp, model, wire):
    partial = wire.text("Half") + wire.call(1, "a", "write_file", json.dumps(WRITE))
    overloaded = wire.error("overloaded_error", "Overloaded")
    model.script(Raw([partial, overloaded]), Raw(partial), Reply("whole"), Reply("next"))
    session = sp.session()
    events = session.turn()
    assert len(payloads(events, "message.reset")) == 2 and answer_in(events) == "whole"
    session.turn()
    assert b"Half" not in model.requests[-1].body and not (sp.project / "a.txt").exists()


def test_a_stalled_stream_is_tried_again(sp, model, wire):
    def stalling():
        yield "Half"
        model.closing.wait()

    configure(sp, wire, idle_timeout_sec=0.2)
    model.script(Reply(stalling()), Reply("whole"))
    events = sp.session().turn()
    assert "idle_timeout_sec" in payloads(events, "message.reset")[0]["reason"]
    assert answer_in(events) == "whole"


def test_a_silent_vendor_fails_the_turn_after_the_last_retry(sp, model, wire):
    configure(sp, wire, first_byte_timeout_sec=0.1, idle_timeout_sec=0.01)
    model.respond = lambda request: Reply(hold=threading.Event())
    events = sp.session().turn()
    assert len(payloads(events, "message.reset")) == 2 and reason_of(events) == "error"
    assert "first_byte_timeout_sec" in payloads(events, "error")[0]["message"]


def test_a_key_with_a_line_break_inside_is_explained_and_not_shown(sp, wire):
    variable = f"{wire.vendor.upper()}_API_KEY"
    done = sp.run("-c", "go", env={variable: "sk-first-half\nsecond-half"})
    assert done.returncode != 0 and variable in done.stderr
    assert "first-half" not in done.stdout + done.stderr
