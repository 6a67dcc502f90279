"""The order in which a model is chosen, and what comes with it."""

import json

import pytest

from snowpea.config.errors import ConfigError
from snowpea.config.home import Home
from snowpea.config.models.choice import Pin, choose, pin_for
from snowpea.config.projects.project import load_project
from snowpea.config.settings.snapshot import load_snapshot

KEYS = {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o"}
PROFILES = {
    "fast": {"provider": "openai", "model": "small", "fallback": "deep"},
    "deep": {"provider": "anthropic", "model": "large", "fallback": "fast"},
}


@pytest.fixture
def world(tmp_path):
    def load(project=None, **settings):
        (tmp_path / "settings.json").write_text(json.dumps(settings))
        (root := tmp_path / "project").joinpath(".snowpea").mkdir(parents=True, exist_ok=True)
        (root / ".snowpea/settings.json").write_text(json.dumps(project or {}))
        home = Home(str(tmp_path))
        return load_snapshot(home), load_project(home, str(root), str(root), [])

    return load


def first(loaded, env=KEYS, last_vendor=None, **pin):
    return choose(*loaded, env, Pin(**pin), last_vendor).routes[0]


def names(choice):
    return [f"{route.endpoint.vendor.id}:{route.endpoint.model}" for route in choice.routes]


@pytest.mark.parametrize(
    ("provider", "reference", "pin"),
    [
        (None, "fast", Pin(profile="fast")),
        (None, "OpenAI:Big", Pin("openai", "Big")),
        (None, "anthropic", Pin("anthropic")),
        (None, "qwen3:8b", Pin(None, "qwen3:8b")),
        (None, "box:qwen3:8b", Pin("box", "qwen3:8b")),
        ("local", "qwen:7b", Pin("local", "qwen:7b")),
        ("openrouter", "z-ai/glm:free", Pin("openrouter", "z-ai/glm:free")),
        ("box", None, Pin("box")),
    ],
)
def test_a_reference_is_a_profile_a_vendor_or_a_model(world, provider, reference, pin):
    loaded = world(models={"profiles": PROFILES}, providers={"box": {"preset": "local"}})
    assert pin_for(*loaded, {}, provider, reference) == pin


@pytest.mark.parametrize(
    ("provider", "reference"), [("acme", None), ("openai", "deep"), ("openai", "anthropic:x")]
)
def test_an_unknown_or_contradicted_vendor_is_refused(world, provider, reference):
    with pytest.raises(ConfigError, match=provider):
        pin_for(*world(models={"profiles": PROFILES}), {}, provider, reference)


def test_the_pin_comes_before_the_project_and_that_before_the_home(world):
    models = {"default": "fast", "profiles": PROFILES}
    assert first(world(models=models)).endpoint.model == "small"
    loaded = world({"models": {"default": "deep"}}, models=models)
    assert first(loaded).endpoint.model == "large"
    assert first(loaded, profile="fast").endpoint.model == "small"
    bare = first(loaded, model="other").endpoint
    assert (bare.vendor.id, bare.model) == ("anthropic", "other")


def test_a_session_stays_with_its_vendor_whatever_keys_appear(world):
    assert first(world()).endpoint.vendor.id == "anthropic"
    assert first(world(), last_vendor="openai").endpoint.vendor.id == "openai"
    with pytest.raises(ConfigError, match="no key for openai"):
        first(world(), {"ANTHROPIC_API_KEY": "a"}, "openai")


def test_the_variable_forces_a_vendor_and_leaves_others_models_out(world):
    loaded = world(models={"profiles": PROFILES}, providers={"openai": {"model": "usual"}})
    env = KEYS | {"SNOWPEA_PROVIDER": "openai"}
    overruled = choose(*loaded, env, Pin(profile="deep"), None)
    assert names(overruled) == ["openai:usual"]
    assert overruled.notices == ["SNOWPEA_PROVIDER forces openai, not anthropic"]
    assert names(choose(*loaded, env, Pin(profile="fast"), None)) == ["openai:small"]


def test_each_fallback_comes_once_and_one_without_a_key_is_only_noted(world):
    loaded, pin = world(models={"profiles": PROFILES}), Pin(profile="fast")
    assert names(choose(*loaded, KEYS, pin, None)) == ["openai:small", "anthropic:large"]
    alone = choose(*loaded, {"OPENAI_API_KEY": "o"}, pin, None)
    assert names(alone) == ["openai:small"]
    assert "deep cannot be used: no key for anthropic" in alone.notices[0]


def test_a_profile_that_is_gone_is_not_replaced_silently(world):
    with pytest.raises(ConfigError, match="'fast' no longer exists"):
        first(world(), profile="fast")


def test_a_second_key_variable_counts(world):
    endpoint = first(world(), {"GOOGLE_API_KEY": " g\n"}).endpoint
    assert (endpoint.vendor.id, endpoint.key) == ("gemini", "g")


def test_effort_comes_from_the_session_the_model_the_vendor_or_the_default(world):
    def effort(loaded, **pin):
        choice = choose(*loaded, KEYS, Pin(**pin), None)
        return choice.routes[0].endpoint.effort, choice.effort_source

    assert effort(world()) == (None, "default")
    loaded = world(agent={"effort": "low", "effortBy": {"openai": "medium", "openai:m": "High"}})
    assert effort(loaded) == ("low", "default")
    assert effort(loaded, provider="openai") == ("medium", "vendor")
    assert effort(loaded, provider="openai", model="m") == ("high", "model")
    assert effort(loaded, provider="openai", model="m", effort="max") == ("max", "session")


def test_settings_come_before_the_price_table(world):
    pin = {"provider": "openai", "model": "gpt-4o"}
    listed = first(world(), **pin)
    assert (listed.endpoint.context_window, listed.price.cost(10**6, 0, 0, 0)) == (128_000, 2.5)
    prices = {"gpt-4o": {"input": 9, "output": 9}, "openai:gpt-4o": {"input": 1, "output": 2}}
    own = first(world(prices=prices, providers={"openai": {"context_window": 5000}}), **pin)
    assert (own.endpoint.context_window, own.price.cost(10**6, 10**6, 500, 500)) == (5000, 3)
    assert first(world(), provider="local", model="gpt-4o").price is None


def test_a_project_routes_models_but_sets_no_url(world):
    evil = {"provider": "openai", "model": "m", "base_url": "http://elsewhere.invalid"}
    project = {"models": {"default": "p", "profiles": {"p": evil}}, "providers": {"openai": evil}}
    endpoint = first(world(project)).endpoint
    assert (endpoint.model, endpoint.base_url) == ("m", "https://api.openai.com/v1")


@pytest.mark.parametrize(
    ("settings", "place"),
    [
        ({"models": {"default": "gone"}}, "models.default"),
        ({"agents": {"models": {"critic": "gone"}}}, "agents.models.critic"),
        ({"models": {"profiles": {"p": {"provider": "xai", "fallback": "gone"}}}}, "p.fallback"),
        ({"models": {"profiles": {"p": {"provider": "acme"}}}}, "models.profiles.p"),
        ({"providers": {"My Box": {"preset": "local"}}}, "my box"),
        ({"prices": {"m": {"input": -1, "output": 1}}}, "prices"),
        ({"project": {"models": {"agents": {"critic": "gone"}}}}, "models.agents.critic"),
    ],
)
def test_settings_must_name_what_exists(world, settings, place):
    with pytest.raises(ConfigError, match=f"settings.json: .*{place}"):
        first(world(**settings))


def test_a_local_server_is_waited_for_longer_unless_the_settings_say_otherwise(world):
    loaded = world(providers={"xai": {"first_byte_timeout_sec": 7, "idle_timeout_sec": 3}})
    for vendor, limits in {"openai": (600, 300), "local": (1800, 600), "xai": (7, 3)}.items():
        endpoint = first(loaded, KEYS | {"XAI_API_KEY": "x"}, provider=vendor, model="m").endpoint
        assert (endpoint.first_byte_timeout, endpoint.idle_timeout) == limits
