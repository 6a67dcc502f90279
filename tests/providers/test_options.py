"""Effort, thinking, caching and limits: what each vendor is asked for, and what we give up."""

import subprocess
import sys

import pytest
from msgspec.structs import replace

from snowpea.config.models.vendors import VENDORS
from snowpea.scripted import Failure, Raw, Reply
from snowpea.workers.conversation import UserMessage
from snowpea.workers.providers.dialects import wire_of
from tests.providers.asking import GO, Asker
from tests.providers.wires import CHAT

EFFORTS = {
    "anthropic": "low medium high max",
    "openai": "low medium high max",
    "openrouter": "low medium high xhigh",
    "gemini": "low medium high xhigh",
    "xai": "low medium high xhigh",
    "glm": "low high high max",
    "minimax": "None None None None",
    "kimi": "low high high max",
    "deepseek": "low high high max",
    "qwen": "low medium xhigh xhigh",
    "local": "low medium high high",
}


@pytest.fixture(autouse=True)
def always_answer(model):
    model.respond = lambda request: Reply("ok")


def sent_to(server, vendor, **settings):
    server.vendor = vendor
    usual = {"model": VENDORS[vendor].default_model, "max_tokens": 16384}
    if vendor == "openai":
        usual["wire"] = "openai-responses"
    Asker(vendor, server.url, **usual | settings).ask()
    assert not server.refused
    return server.requests[-1]


@pytest.mark.parametrize("vendor", VENDORS)
def test_effort_is_put_in_the_vendors_words(model, vendor):
    efforts = (None, "low", "medium", "high", "max")
    sent = [str(sent_to(model, vendor, effort=effort).effort) for effort in efforts]
    assert sent == ["None", *EFFORTS[vendor].split()]


@pytest.mark.parametrize("vendor", VENDORS)
def test_every_listed_model_can_be_told_to_think_less(model, vendor):
    for name in VENDORS[vendor].models or ["any"]:
        on, off = (
            sent_to(model, vendor, model=name, thinking=thinking, effort="max")
            for thinking in ("on", "off")
        )
        assert on.body != off.body and off.effort in (None, "none", "low")


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("claude-haiku-4-5-20251001", [None, "enabled", None]),
        ("claude-sonnet-4-6", [None, "adaptive", None]),
        ("claude-haiku-5-5", ["adaptive", "adaptive", "disabled"]),
        ("claude-sonnet-5-5", ["adaptive", "adaptive", "between_tools"]),
        ("claude-opus-5-6", ["adaptive", "adaptive", None]),
    ],
)
def test_each_claude_is_asked_for_a_kind_of_thinking_that_it_has(model, name, kinds):
    sent = [sent_to(model, "anthropic", model=name, thinking=t) for t in ("auto", "on", "off")]
    assert [request.json.get("thinking", {}).get("type") for request in sent] == kinds


@pytest.mark.parametrize(
    ("vendor", "field"),
    [
        ("openai", "prompt_cache_key"),
        ("xai", "prompt_cache_key"),
        ("kimi", "prompt_cache_key"),
        ("openrouter", "session_id"),
    ],
)
def test_the_cache_key_goes_to_vendors_that_route_by_it(model, vendor, field):
    assert sent_to(model, vendor, cache_key="s-1").json[field] == "s-1"


def test_a_compatible_server_gets_nothing_unusual(model):
    sent = sent_to(model, "openai", wire=None, cache_key="s-1").json
    assert set(sent) == {
        *("model", "stream", "stream_options", "tools", "max_completion_tokens", "messages")
    }


def test_openrouter_is_told_to_cache_only_for_models_that_need_telling(model):
    assert sent_to(model, "openrouter").json["cache_control"] == {"type": "ephemeral"}
    assert "cache_control" not in sent_to(model, "openrouter", model="openai/gpt-6.2-sol").json


def test_glm_is_not_given_a_tool_choice_that_it_lacks(model):
    model.vendor = "glm"
    Asker("glm", model.url).ask(may_call=False)
    assert model.requests[0].json["tool_stream"] and not model.refused


def test_a_local_server_under_another_name_is_treated_the_same(model):
    model.vendor = "vllm"
    asker = Asker("local", model.url, thinking="off")
    asker.ask(GO + GO)
    asker.vendor = replace(asker.vendor, id="attic")
    asker.ask(GO + GO)
    assert model.requests[0].body == model.requests[1].body


@pytest.mark.parametrize(
    ("url", "name", "setting", "wire"),
    [
        ("https://api.openai.com", "gpt-6.2-sol", None, "openai-responses"),
        ("https://eu.api.openai.com", "o3", None, "openai-responses"),
        ("https://api.openai.com", "gpt-4.1", None, "openai-chat"),
        ("https://api.openai.com", "gpt-6.2-sol", "openai-chat", "openai-chat"),
        ("https://api.openai.com.test", "gpt-6.2-sol", None, "openai-chat"),
        ("https://gateway.test", "gpt-6.2-sol", "openai-responses", "openai-responses"),
    ],
)
def test_openais_reasoning_models_use_responses_at_openai_only(url, name, setting, wire):
    assert wire_of(Asker("openai", url, model=name, wire=setting).endpoint) == wire


def test_no_adapter_is_imported_before_it_is_used():
    code = "import sys, snowpea.workers.providers.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "providers.streaming" in loaded
    assert not any(f"providers.{name}" in loaded for name in ("openai", "anthropic", "gemini"))


def test_an_output_limit_over_the_vendors_cap_is_given_up_and_not_asked_again(asker, model):
    model.max_output, asker.settings["max_tokens"] = 8192, 16384
    asker.ask(GO, GO + GO)
    assert asker.text == "okok" and len(model.refused) == 1


@pytest.mark.parametrize("server", ["vllm", "deepseek", "openrouter"])
def test_an_output_limit_that_leaves_no_room_is_given_up_until_there_is_room(model, server):
    model.vendor, model.context_window = server, 1500
    Asker("openai", model.url).ask([UserMessage("x" * 4000)], GO)
    assert [request.max_tokens for request in model.requests] == [None, 1000]


@pytest.mark.parametrize(
    ("vendor", "complaint", "gone", "kept"),
    [
        ("local", '"some-model" does not support thinking', b"reasoning_effort", b"stream_options"),
        ("local", "Unknown field: stream_options.", b"stream_options", b"reasoning_effort"),
        ("xai", "Verify your organization to use 'reasoning.summary'", b"summary", b"effort"),
        ("gemini", "Thinking level is not supported for this model.", b"Level", b"maxOutput"),
        ("anthropic", "This model does not support the effort parameter.", b"effort", b"max_"),
    ],
)
def test_an_option_that_the_server_refuses_is_given_up(model, vendor, complaint, gone, kept):
    model.script(Failure(400, complaint))
    Asker(vendor, model.url, effort="high").ask()
    first, second = (request.body for request in model.requests)
    assert gone in first and gone not in second and kept in second


def test_a_server_that_refuses_everything_is_not_asked_for_ever(asker, model):
    model.respond = lambda request: Failure(400, "Bad signature, thinking and max_tokens")
    asker.settings |= {"effort": "high", "max_tokens": 16384}
    assert "Bad signature" in str(asker.failure()) and len(model.requests) < 8


def test_a_request_is_not_sent_again_once_text_was_delivered(model):
    model.script(Raw(CHAT.text("Half") + CHAT.error("invalid_request_error", "max_tokens")))
    Asker("openai", model.url).failure()
    assert len(model.requests) == 1
