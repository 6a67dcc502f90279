"""Reasoning is streamed, and goes back as each vendor demands."""

import pytest
from msgspec.structs import replace

from snowpea.config.models.vendors import VENDORS
from snowpea.scripted import Call, Raw, Redacted, Reply
from snowpea.workers.conversation import AssistantMessage, UserMessage
from tests.providers.asking import GO, Asker
from tests.providers.wires import CHAT, GEMINI, MESSAGES, event

LOOK = Call("look")
THOUGHTS = ["First.", Redacted("Hidden."), "", "Last."]

every_vendor = pytest.mark.parametrize("vendor", VENDORS)


def at(model, vendor, **settings):
    """A client of the vendor's default model, and a server with the vendor's rules."""
    model.vendor = vendor
    return Asker(vendor, model.url, **{"model": VENDORS[vendor].default_model} | settings)


def changed(messages, **changes):
    return [replace(m, **changes) if isinstance(m, AssistantMessage) else m for m in messages]


@pytest.fixture(autouse=True)
def think_and_call(model):
    model.respond = lambda request: Reply("So.", [LOOK, LOOK], reasoning="Hm, é😀.")


@every_vendor
def test_reasoning_is_streamed_apart_and_sent_back(model, vendor):
    asker = at(model, vendor)
    messages = asker.go_on(GO)
    assert ("".join(asker.thoughts).strip(), asker.text) == ("Hm, é😀.", "So.")
    asker.go_on(asker.go_on(messages))
    assert model.requests[-1].reasoning == ["Hm, é😀."] * 2 and not model.refused


@pytest.mark.parametrize("vendor", ["anthropic", "xai", "openrouter"])
def test_signed_redacted_and_empty_blocks_go_back_in_their_order(model, vendor):
    model.script(Reply(["So ", "😀."], [LOOK] * 3, reasoning=THOUGHTS))
    asker = at(model, vendor)
    asker.go_on(asker.go_on(GO))
    assert model.requests[-1].reasoning == ["First.", "Hidden.", "", "Last."]
    assert "Hidden" not in "".join(asker.thoughts) and not model.refused


def test_responses_items_keep_their_ids_and_phase_and_nothing_is_stored(model):
    asker = at(model, "openai", wire="openai-responses")
    asker.go_on(asker.go_on(GO))
    sent = model.requests[-1].json
    reasoning, message, call = sent["input"][2:5]
    assert [item["id"].partition("_")[0] for item in (reasoning, message, call)] == [
        *("rs", "msg", "fc")
    ]
    assert (message["phase"], sent["store"]) == ("commentary", False)


def test_a_signature_on_a_chat_call_goes_back_and_one_that_is_lost_is_stood_in_for(model):
    model.vendor = "gemini"
    asker = Asker("openai", model.url, model="gemini-4-neon")
    messages = asker.go_on(GO)
    asker.ask(messages, changed(messages, opaque=""))
    assert [request.reasoning for request in model.requests[1:]] == [["Hm, é😀."], []]
    assert not model.refused


def test_a_signed_gemini_text_stays_a_part_of_its_own(model):
    signed = GEMINI.part(text="b", thoughtSignature="skip_thought_signature_validator")
    model.script(Raw(GEMINI.text("a") + signed + GEMINI.text("c") + GEMINI.end()))
    asker = at(model, "gemini")
    asker.ask(asker.go_on(GO) + GO)
    parts = model.requests[-1].json["contents"][1]["parts"]
    assert [(part["text"], len(part)) for part in parts] == [("a", 1), ("b", 2), ("c", 1)]


@pytest.mark.parametrize("server", ["vllm", "ollama", "lmstudio", "llamacpp"])
def test_a_local_server_gets_reasoning_back_under_its_own_name(model, server):
    model.vendor = server
    asker = Asker("local", model.url)
    asker.go_on(asker.go_on(GO))
    request = model.requests[-1]
    assert request.json["messages"][2][request.rules.reasoning_field] == "Hm, é😀."


@every_vendor
def test_a_conversation_that_went_through_every_other_vendor_is_accepted(model, vendor):
    messages = GO
    for other in (*(name for name in VENDORS if name != vendor), vendor):
        messages = at(model, other).go_on(messages)
    assert not (model.requests[-1].reasoning or model.refused)


@every_vendor
@pytest.mark.parametrize("change", [{"opaque": ""}, {"opaque": "[1"}, {"model": "another"}])
def test_reasoning_that_is_lost_or_another_models_is_done_without(model, vendor, change):
    asker = at(model, vendor)
    asker.ask(changed(asker.go_on(GO), **change))
    assert not (model.requests[-1].reasoning or model.refused)


def test_reasoning_does_not_cross_to_another_wire_format(model):
    messages = at(model, "openai", wire="openai-responses").go_on(GO)
    at(model, "openai").ask(messages)
    assert b"encrypted_content" not in model.requests[-1].body


@pytest.mark.parametrize("text", ["", "So."])
def test_reasoning_for_calls_that_were_discarded_is_left_out(asker, model, text):
    model.script(Reply(text, [LOOK], reasoning=["First.", "Last."]))
    said = asker.go_on(GO)[:2]
    asker.ask([*changed(said, calls=[]), *GO])
    assert "Last." not in model.requests[-1].reasoning and not model.refused


def test_thinking_with_no_signature_is_not_kept(model):
    begun = event(type="content_block_start", content_block={"type": "thinking"})
    model.script(Raw(begun + MESSAGES.thought("Hm") + MESSAGES.end("max_tokens")))
    assert not at(model, "anthropic").ask().opaque


def test_a_pair_split_over_two_thoughts_is_joined(model):
    halves = CHAT.thought("\ud83d"), CHAT.thought("\ude00\ud83d")
    model.script(Raw([*halves, CHAT.text("ok") + CHAT.end()]))
    asker = at(model, "deepseek")
    asker.ask(asker.go_on(GO) + GO)
    assert "".join(asker.thoughts).startswith("😀�") and model.requests[-1].reasoning == ["😀�"]


def test_refused_reasoning_is_dropped_once_and_stays_dropped_after_a_restart(model):
    asker = at(model, "anthropic")
    messages = (UserMessage("edited"), *asker.go_on(GO)[1:])
    asker.go_on(asker.go_on(asker.go_on(messages)))
    assert [len(request.reasoning) for request in model.requests] == [0, 0, 1, 2]
    assert len(model.refused) == 1
