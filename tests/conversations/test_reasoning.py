"""Reasoning, caching and changing vendor, through the daemon."""

import itertools

import pytest

from snowpea.config.models.vendors import VENDORS
from snowpea.scripted import Call, Failure, Redacted, Reply
from tests.harness import payloads, reason_of, records, text_of

LOOK = Call("list_dir")


@pytest.mark.parametrize("vendor", [name for name in VENDORS if name != "local"])
def test_each_vendor_gets_its_reasoning_back_after_a_restart(sp, model, vendor):
    sp.use_vendor(vendor)
    model.script(
        Reply("Looking.", [LOOK, LOOK], reasoning=["first thought", Redacted("hidden"), ""]),
        Reply("Done.", reasoning="second thought"),
        Reply("Again."),
    )
    first = records(sp.run("-c", "go", "--json"))
    sp.run("daemon", "stop")
    assert sp.run("-c", "more", "--continue").stdout == "Again.\n"
    assert not model.refused
    assert "first thought" in "".join(
        each["text"] for each in payloads(first[:-1], "message.reasoning")
    )
    assert text_of(first[:-1]) == "Looking.Done."
    if vendor != "openai":  # chat completions has no place for it
        assert "first thought" in "".join(model.requests[-1].reasoning)


def test_the_signature_on_a_chat_call_goes_back_after_a_restart(sp, model):
    model.vendor = "gemini"  # as it is behind a gateway that speaks chat completions
    model.script(Reply(calls=[LOOK], reasoning="signed"), Reply("Done."), Reply("Again."))
    assert sp.run("-c", "go").returncode == 0
    sp.run("daemon", "stop")
    assert sp.run("-c", "more", "--continue").stdout == "Again.\n"
    assert b"extra_content" in model.requests[-1].body
    assert (model.requests[-1].reasoning, model.refused) == (["signed"], [])


def test_requests_repeat_byte_for_byte_across_hibernation_and_restart(sp, model, each_format):
    sp.settings(daemon={"hibernateSec": 0})
    session = sp.session()
    for number in range(4):
        model.script(Reply(calls=[LOOK], reasoning=f"thought {number}"), Reply("done"))
        assert reason_of(session.turn()) == "complete"
        if number == 1:
            sp.run("daemon", "restart")
            session = sp.resume(session.id)
    bodies = [request.body for request in model.requests]
    for earlier, later in itertools.pairwise(bodies):
        # Only the closing brackets, and a cache marker before them, may differ.
        assert later.startswith(earlier[:-60])
    assert not model.refused


def test_a_session_changes_vendor_midway(sp, model):
    env = {}
    for vendor in (vendors := ("anthropic", "gemini", "deepseek", "xai", "anthropic")):
        sp.use_vendor(vendor)
        env |= sp.env
    session = sp.session(env=env)
    for vendor in vendors:
        model.vendor = vendor
        session.says(f"/model {vendor}")
        model.script(Reply(calls=[LOOK], reasoning=f"by {vendor}"), Reply(f"from {vendor}"))
        assert reason_of(session.turn()) == "complete"
    assert not model.refused
    assert [request.wire for request in model.requests[::2]] == [
        *("anthropic", "gemini", "chat", "responses", "anthropic")
    ]
    assert len(model.requests[-1].tool_results) == len(vendors)
    assert not any("gemini" in text for text in model.requests[-1].reasoning)


def test_effort_reaches_the_vendor(sp, model, each_format):
    model.respond = lambda request: Reply("ok")
    sp.run("-c", "go")
    sp.run("-c", "go", "--effort", "low")
    sp.run("-c", "go", "--continue", "--effort", "high")
    assert [(request.effort or "").lower() for request in model.requests] == ["", "low", "high"]


@pytest.mark.parametrize(
    ("failure", "attempts"),
    [(Failure(503), 2), (Failure(429, "You exceeded your quota", "insufficient_quota"), 1)],
)
def test_a_fallback_takes_over_for_one_turn_and_says_so(sp, model, failure, attempts):
    profiles = {
        "main": {"provider": "openai", "model": "big", "fallback": "spare"},
        "spare": {"provider": "openai", "model": "small"},
    }
    sp.settings(models={"default": "main", "profiles": profiles}, agent={"retryBaseSec": 0})
    model.script(*[failure] * attempts, Reply(calls=[LOOK]), Reply("saved"), Reply("back"))
    session = sp.session()
    events = session.turn()
    [changed] = payloads(events, "model.changed")
    assert (changed["model"], bool(changed["fallbackReason"])) == ("small", True)
    assert {usage["model"] for usage in payloads(events, "usage")} == {"small"}
    session.turn()
    assert [each.model for each in model.requests] == ["big"] * attempts + ["small", "small", "big"]


def test_a_wrong_key_is_no_reason_to_fall_back(sp, model):
    profiles = {
        "main": {"provider": "openai", "fallback": "spare"},
        "spare": {"provider": "openai"},
    }
    sp.settings(models={"default": "main", "profiles": profiles})
    model.key = "another"
    done = sp.run("-c", "go")
    assert (done.returncode, len(model.refused), "snowpea setup" in done.stderr) == (1, 1, True)


def test_a_model_without_tools_still_chats_after_one_warning(sp, model):
    model.tools = False
    model.respond = lambda request: Reply("hello")
    runs = [sp.run("-c", "hi"), sp.run("-c", "hi again", "--continue")]
    assert [(run.returncode, run.stdout) for run in runs] == [(0, "hello\n")] * 2
    assert [run.stderr.count("cannot call tools") for run in runs] == [1, 0]
    model.tools = True
    sp.run("-c", "and now?", "--continue")
    assert [bool(request.tool_names) for request in model.requests] == [False, False, True]
