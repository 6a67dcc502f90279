"""Lists of models, and the test of a key."""

import json
import socket

import pytest
import trio

from snowpea.config.models.vendors import VENDORS
from snowpea.workers.providers import listing
from snowpea.workers.providers.base import ModelInfo, ProviderError
from snowpea.workers.providers.registry import check_key, list_models
from tests.providers.asking import KEY, Asker


def enquire(function, vendor, url):
    return trio.run(function, Asker(vendor, url).endpoint, {})


def failure_of(*enquiry):
    with pytest.raises(ProviderError) as caught:
        enquire(*enquiry)
    return caught.value


@pytest.mark.parametrize("vendor", ["anthropic", "gemini", "openrouter", "kimi"])
def test_every_page_is_listed_with_the_windows(model, vendor):
    model.vendor, model.models, model.context_window = vendor, list("abcde"), 9000
    assert enquire(list_models, vendor, model.url) == [ModelInfo(name, 9000) for name in "abcde"]


def test_gemini_models_that_cannot_chat_are_left_out(model):
    model.models = ["text-embedding", "chatty"]
    assert enquire(list_models, "gemini", model.url) == [ModelInfo("chatty")]


@pytest.mark.parametrize(
    ("page", "models"),
    [
        ({"data": [{"id": "a", "max_model_len": 8}]}, [ModelInfo("a", 8)]),
        (
            {"models": [{"name": "a"}], "data": [{"id": "a", "meta": {"n_ctx": 8}}]},
            [ModelInfo("a", 8)],
        ),
        ({"object": "list", "data": None}, []),
    ],
)
def test_the_lists_of_local_servers_are_read(middlebox, page, models):
    middlebox.answer(json.dumps(page).encode())
    assert enquire(list_models, "local", middlebox.url) == models


def test_pages_that_never_end_are_not_followed_for_ever(middlebox):
    for _ in range(listing.MAX_PAGES):
        middlebox.answer(b'{"data": [{"id": "a"}], "has_more": true, "last_id": "a"}')
    assert enquire(list_models, "anthropic", middlebox.url) == [ModelInfo("a")]


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [(200, b"<html>", "a list of models"), (200, b"{}", "a list of models"), (404, b"", "no list")],
)
def test_an_answer_that_is_no_list_is_explained(middlebox, status, body, words):
    middlebox.answer(body, status)
    assert words in str(failure_of(list_models, "local", middlebox.url))


def test_a_wrong_key_lists_nothing(model, wire):
    model.vendor, model.key = wire.vendor, "another"
    assert failure_of(list_models, wire.vendor, model.url).code == "auth_expired"


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_key_is_tested_without_asking_a_model(model, vendor):
    model.vendor, model.key = vendor, KEY
    enquire(check_key, vendor, model.url)
    model.key = "another"
    assert failure_of(check_key, vendor, model.url).code == "auth_expired"
    assert not model.requests


def test_a_key_is_tested_where_there_is_no_list(middlebox):
    for status in (404, 400, 404, 401):
        middlebox.answer(b"{}", status)
    enquire(check_key, "glm", middlebox.url)
    assert failure_of(check_key, "glm", middlebox.url).code == "auth_expired"


def test_a_key_is_not_taken_for_good_at_a_wrong_address(model):
    assert "base URL" in str(failure_of(check_key, "local", f"{model.url}/wrong"))


@pytest.mark.parametrize("function", [list_models, check_key])
def test_a_silent_server_is_not_waited_for(function, monkeypatch):
    monkeypatch.setattr(listing, "DEADLINE_SEC", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        error = failure_of(function, "local", f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert error.kind == "outage" and "timed out" in str(error)
