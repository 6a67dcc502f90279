"""Each vendor's words for a failure lead to the same kind of error."""

import json

import pytest
from msgspec.structs import replace

from snowpea.config.models.vendors import VENDORS
from snowpea.scripted import Failure, Raw
from snowpea.workers.conversation import Image, UserMessage
from tests.providers.asking import Asker
from tests.providers.wires import CHAT, GEMINI, RESPONSES, event

LOCAL_SERVERS = ["vllm", "ollama", "lmstudio", "llamacpp"]
SILENT_ON_THE_WINDOW = ["glm", "minimax", "ollama"]


def google(message, **detail):
    return {"error": {"code": 429, "message": message, "details": [detail]}}


@pytest.mark.parametrize("server", [*VENDORS, *LOCAL_SERVERS])
def test_an_overflow_is_recognised_with_the_window_that_it_states(model, server):
    model.vendor, model.context_window = server, 500
    asker = Asker("local" if server in LOCAL_SERVERS else server, model.url)
    error = asker.failure([UserMessage("x" * 4000)])
    assert (error.kind, error.retryable) == ("overflow", False)
    assert error.context_window == (None if server in SILENT_ON_THE_WINDOW else 500)


@pytest.mark.parametrize(
    ("vendor", "stream"),
    [
        ("xai", event(type="error", code="context_length_exceeded", message="Too much.")),
        ("xai", RESPONSES.error("context_length_exceeded", "Too much.")),
        ("glm", CHAT.end("model_context_window_exceeded")),
        (
            "local",
            CHAT.text("Half") + CHAT.error("server_error", "Context size has been exceeded."),
        ),
    ],
)
def test_an_overflow_may_come_inside_a_stream(model, vendor, stream):
    model.vendor = vendor
    model.script(Raw(stream))
    assert Asker(vendor, model.url).failure().kind == "overflow"


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_wrong_key_names_where_to_set_it(model, vendor):
    model.vendor, model.key = vendor, "another"
    error = Asker(vendor, model.url).failure()
    assert error.code == "auth_expired"
    assert VENDORS[vendor].key_variable in str(error) and "snowpea setup" in str(error)


def test_an_unknown_model_names_the_command_that_lists_them(asker, model, wire):
    model.models = ["another"]
    error = asker.failure()
    assert error.kind == "other" and f"snowpea provider models {wire.vendor}" in str(error)


def test_a_model_without_tools_or_vision_is_told_apart(asker, model):
    model.tools, asker.settings["model"] = False, "image-reader"
    assert asker.failure().kind == "no_tools"
    model.tools, model.vision = True, False
    picture = Image("image/png", "iVBORw0KGgoAAAANSUhEUgAAAAE=")
    assert asker.failure([UserMessage("see", (picture,))]).kind == "bad_image"


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"error": {"message": "Your credit balance is too low"}}, "quota"),
        (429, {"error": {"code": "1113", "message": "Please recharge."}}, "quota"),
        (429, {"error": {"type": "exceeded_current_quota_error"}}, "quota"),
        (400, {"error": {"code": "Arrearage", "message": "Access denied"}}, "quota"),
        (403, {"error": "Your team has used all available credits"}, "quota"),
        (200, {"base_resp": {"status_code": 1008, "status_msg": "no money"}}, "quota"),
        (429, google("Check your billing", quotaId="RequestsPerDayPerProject"), "quota"),
        (429, google("Check your billing", quotaId="RequestsPerMinutePerProject"), "outage"),
        (429, {"error": {"message": "Slow down, or use a shorter image prompt"}}, "outage"),
        (503, {"error": {"message": "Pulling the image"}}, "outage"),
        (413, {"error": {"type": "request_too_large"}}, "overflow"),
        (
            400,
            {"error": {"message": "Error", "metadata": {"raw": "prompt is too long"}}},
            "overflow",
        ),
        (404, {"error": {"message": "No endpoints found that support tool use."}}, "no_tools"),
        (400, {"message": '"auto" tool choice requires --enable-auto-tool-choice'}, "no_tools"),
        (500, {"error": {"message": "tools param requires --jinja flag"}}, "no_tools"),
        (500, {"error": {"message": "image input is not supported - hint"}}, "bad_image"),
        (400, {"error": {"message": "unknown variant `image_url`"}}, "bad_image"),
        (400, {"error": {"message": "image exceeds 5 MB maximum"}}, "bad_image"),
        (400, {"error": {"message": "Something else"}}, "other"),
    ],
)
def test_an_error_is_sorted_by_its_words(middlebox, status, body, kind):
    middlebox.answer(json.dumps(body).encode(), status)
    error = Asker("openai", middlebox.url).failure()
    assert (error.kind, error.retryable) == (kind, kind == "outage")


def test_geminis_wait_is_read_from_the_body(middlebox):
    middlebox.answer(json.dumps(google("Slow down", retryDelay="36.5s")).encode(), 429)
    assert Asker("gemini", middlebox.url).failure().retry_after == 36.5


def test_a_prompt_that_gemini_blocks_and_a_call_that_it_garbles_are_no_answers(model):
    blocked = event(promptFeedback={"blockReason": "OTHER"})
    model.script(Raw(blocked), Raw(GEMINI.end("MALFORMED_FUNCTION_CALL")))
    declined, garbled = (Asker("gemini", model.url).failure() for _ in range(2))
    assert "blocked" in str(declined) and not declined.retryable and garbled.retryable


def test_a_model_that_needs_responses_names_the_setting(model):
    model.script(Failure(400, "Function tools are not supported here. Use /v1/responses instead."))
    assert "providers.openai.wire" in str(Asker("openai", model.url).failure())


def test_a_key_refused_in_china_names_the_international_address(model):
    model.key = "another"
    asker = Asker("kimi", model.url)
    assert "moonshot.ai" not in str(asker.failure())
    asker.vendor = replace(asker.vendor, base_url=asker.endpoint.base_url)
    assert "https://api.moonshot.ai/v1" in str(asker.failure())
