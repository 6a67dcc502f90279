"""The price tables, and `snowpea usage`."""

import time
from pathlib import Path

import msgspec
import pytest

from snowpea.config.models import prices
from snowpea.config.models.prices import Price, Rates, look_up
from snowpea.config.models.vendors import VENDORS
from snowpea.scripted import Reply
from tests.harness import records

HOUR = 3600


def test_cached_and_written_tokens_are_part_of_the_input():
    price = Price((Rates(input=3, output=15, cached=0.3, cache_write=3.75),))
    assert price.cost(1_000_000, 100_000, 600_000, 200_000) == pytest.approx(
        0.6 + 1.5 + 0.18 + 0.75
    )


def test_a_long_request_pays_the_higher_tier_for_all_its_tokens():
    price = Price((Rates(1, 1, 1, 1), Rates(2, 2, 2, 2, above=200_000)))
    assert (price.cost(200_000, 0, 0, 0), price.cost(250_000, 0, 0, 0)) == (0.2, 0.5)


def test_rates_hold_from_a_date_and_between_hours_that_may_span_midnight():
    night, later = Rates(2, 0, 0, 0, hours=(22 * HOUR, HOUR)), Rates(3, 0, 0, 0, since=99 * HOUR)
    price = Price((Rates(1, 0, 0, 0), night, later))
    hours = (12, 22, 24.5, 25, 99)
    assert [price.cost(10**6, 0, 0, 0, hour * HOUR) for hour in hours] == [1, 2, 2, 1, 3]


@pytest.mark.parametrize(
    ("vendor", "name", "same_as"),
    [
        ("openai", "GPT-4o-2024-08-06", "gpt-4o"),
        ("openai", "gpt-4o-20240806", "gpt-4o"),
        ("anthropic", "claude-sonnet-4-5-20250929", "claude-sonnet-4-5"),
    ],
)
def test_a_model_is_found_under_its_other_names(vendor, name, same_as):
    assert look_up(vendor, "", name).price
    assert look_up(vendor, "", name) == look_up(vendor, "", same_as)


def test_an_unknown_model_or_vendor_has_no_price():
    assert look_up("openai", "", "no-such-model").price is None
    assert look_up("qwen", "", "gpt-4o").price is None


def test_glm_costs_what_the_chosen_platform_asks():
    glm = VENDORS["glm"]
    home, abroad = (look_up("glm", url, "glm-4.7") for url in (glm.base_url, glm.international_url))
    assert home.price and abroad.price and home.price != abroad.price


def test_every_table_is_whole_and_credits_its_source():
    for path in Path(prices.FOLDER).glob("*.json"):
        table = msgspec.json.decode(path.read_bytes(), type=prices.Table)
        assert {*table.aliases.values(), *(p.model for p in table.patterns)} <= set(table.models)
        assert all(look_up(path.stem, "", name).price for name in table.models)
        assert "genai-prices" in path.read_text()[:200]


def test_usage_is_summed_by_session_model_and_day(sp, model):
    sp.settings(prices={"known": {"input": 2, "output": 10, "cached": 1}})
    model.respond = lambda request: Reply("hi", usage=(3000, 100), cached=1000)
    assert "No usage" in sp.run("usage").stdout
    days = {time.strftime("%F", time.gmtime())}
    priced, _, unpriced = (
        records(sp.run("-c", "go", "--json", "--model", name))[-1]["sessionId"]
        for name in ("known", "known", "mystery")
    )
    report = sp.json("usage")
    days.add(time.strftime("%F", time.gmtime()))
    assert report["total"] == {
        "requests": 3,
        "inputTokens": 9000,
        "cachedTokens": 3000,
        "outputTokens": 300,
        "cost": pytest.approx(0.012),
        "unpricedRequests": 1,
    }
    costs = {row["model"]: row["cost"] for row in report["models"]}
    assert costs == {"known": pytest.approx(0.012), "mystery": None}
    assert {row["day"] for row in report["days"]} <= days
    assert sp.json("usage", "--session", priced)["total"]["cost"] == pytest.approx(0.006)
    assert sp.json("usage", "--since", "2999-01-01")["sessions"] == []
    lines = {line.split()[0]: line for line in sp.run("usage").stdout.splitlines() if line}
    assert lines[unpriced].endswith(" unknown") and "$" not in lines[unpriced]
    assert lines["Total"].endswith("$0.0120 + unknown")
    sp.run("session", "delete", unpriced)
    assert sp.json("usage")["total"]["requests"] == 2
    assert sp.run("usage", "--session", unpriced).returncode == 2
    assert sp.run("usage", "--since", "yesterday").returncode == 2
