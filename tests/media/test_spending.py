"""What media cost is part of a session's usage, and of its budget."""

import base64

from snowpea.scripted import Call, Reply
from tests.harness import payloads, reason_of, warnings_of
from tests.media.conftest import silence
from tests.media.test_pictures import ENCODED, drawing_with

DRAW = Call("image_generate", prompt="a pea")


def spent(sp, provider):
    rows = sp.connect().call("usage.report")["models"]
    return next(row for row in rows if row["provider"] == provider)


def limited_turn(session, dollars, *calls):
    session.model.script(Reply(calls=calls), Reply("done"))
    session.call("session.prompt", text="go", maxCost=dollars)
    return session.finish()


def test_a_stated_cost_is_booked_and_ends_a_turn_at_its_limit(sp, site):
    usage = {"cost_in_usd_ticks": 6 * 10**9}
    site.serves("/images/generations", {"data": [{"b64_json": ENCODED}], "usage": usage})
    events = limited_turn(drawing_with(sp, site, "xai"), 1, *[DRAW] * 5)
    assert (reason_of(events), len(site.requests)) == ("budget", 2)
    assert (spent(sp, "xai")["requests"], spent(sp, "xai")["cost"]) == (2, 1.2)


def test_tokens_cost_an_unknown_sum_until_the_user_gives_their_price(sp, site):
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 1000}
    site.serves("/models/gemini-nano-banana-2.1:generateContent", {"usageMetadata": usage})
    session = drawing_with(sp, site, "gemini")
    events = limited_turn(session, 1, DRAW)  # which is billed, though no picture came
    (used,) = (each for each in payloads(events, "usage") if each["tool"] == "image_generate")
    assert (used["inputTokens"], used["outputTokens"], used["cost"]) == (10, 1000, None)
    assert "the cost limit does not count" in warnings_of(events)
    prices = {"gemini-nano-banana-2.1": {"input": 0, "output": 30}}
    session.client.call("settings.set", patch={"prices": prices})
    assert not warnings_of(limited_turn(session, 1, DRAW))
    assert (spent(sp, "gemini")["cost"], spent(sp, "gemini")["unpricedRequests"]) == (0.03, 1)


def test_speech_counts_for_tools_and_clients_unless_it_is_refused(sp, site, transcriber):
    sp.settings(audio={"stt": transcriber, "tts": transcriber})
    site.serves("/v1/audio/transcriptions", {"text": "Hello", "usage": "of another shape"})
    site.serves("/v1/audio/speech", silence())
    session = sp.session()
    assert session.tool("text_to_speech", text="Hello")["ok"]
    session.call("audio.speak", text="Hello")
    session.client.call("audio.transcribe", data=base64.b64encode(silence()).decode())
    site.serves("/v1/audio/speech", "no", status=401)
    assert not session.tool("text_to_speech", text="Hello")["ok"]

    def requests(report):
        return {
            it["model"]: it["requests"] for it in report["models"] if it["provider"] == "server"
        }

    assert requests(session.call("usage.report")) == {"tts-1": 2}
    assert requests(session.client.call("usage.report")) == {"tts-1": 2, "whisper-1": 1}
