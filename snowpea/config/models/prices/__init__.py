"""What a model costs, and how much it can read. `scripts/update-prices` writes the tables."""

import functools
import os
import re
import time

import msgspec
from msgspec import Struct

FOLDER = os.path.dirname(__file__)
DAY_SEC = 86_400


class Rates(Struct, frozen=True, array_like=True, omit_defaults=True):
    """US dollars for a million tokens, and when they hold."""

    input: float
    output: float
    cached: float
    cache_write: float
    above: int = 0  # input tokens; a longer request pays these rates for all of its tokens
    since: int = 0  # Unix time
    hours: tuple[int, int] | None = None  # start and end, in seconds of the UTC day
    request: float = 0  # dollars for each

    def hold(self, input_tokens: int, at: float) -> bool:
        if at < self.since or (self.above and input_tokens <= self.above):
            return False
        if self.hours is None:
            return True
        start, end = self.hours
        return (at - start) % DAY_SEC < (end - start) % DAY_SEC


class Price(Struct, frozen=True):
    rates: tuple[Rates, ...]  # the last that hold count

    def cost(
        self,
        input_tokens: int,
        output_tokens: int,
        cached_tokens: int,
        cache_write_tokens: int,
        at: float | None = None,
    ) -> float:
        """US dollars for one request. The input includes the cached and cache-write tokens."""
        at = time.time() if at is None else at
        rates = next((r for r in reversed(self.rates) if r.hold(input_tokens, at)), self.rates[0])
        millionths = (
            max(0, input_tokens - cached_tokens - cache_write_tokens) * rates.input
            + cached_tokens * rates.cached
            + cache_write_tokens * rates.cache_write
            + output_tokens * rates.output
        )
        return millionths / 1e6 + rates.request


class Facts(Struct, frozen=True, array_like=True):
    context_window: int | None = None
    rates: tuple[Rates, ...] = ()

    @property
    def price(self) -> Price | None:
        return Price(self.rates) if self.rates else None


class Pattern(Struct, frozen=True, omit_defaults=True):
    """Names that stand for `model`."""

    model: str
    starts: str = ""
    contains: str = ""
    ends: str = ""
    regex: str = ""

    def matches(self, name: str) -> bool:
        return (
            name.startswith(self.starts)
            and name.endswith(self.ends)
            and self.contains in name
            and (not self.regex or re.search(self.regex, name) is not None)
        )


class Table(Struct, frozen=True):
    models: dict[str, msgspec.Raw] = {}  # Facts, decoded only when asked for
    aliases: dict[str, str] = {}
    patterns: list[Pattern] = []

    def find(self, name: str) -> msgspec.Raw | None:
        if known := self.models.get(self.aliases.get(name, name)):
            return known
        return next((self.models[p.model] for p in self.patterns if p.matches(name)), None)


@functools.lru_cache(maxsize=256)
def look_up(vendor_id: str, base_url: str, model: str) -> Facts:
    international = vendor_id == "glm" and "//api.z.ai/" in base_url  # it has its own price list
    table = _table("glm-international" if international else vendor_id)
    name = model.lower()
    found = table.find(name)
    if not found and "-20" in name:
        found = table.find(re.sub(r"-(20\d\d)(\d\d)(\d\d)(?=[-:]|$)", r"-\1-\2-\3", name))
    return msgspec.json.decode(found, type=Facts) if found else Facts()


def _table(name: str) -> Table:
    try:
        with open(f"{FOLDER}/{name}.json", "rb") as file:
            return msgspec.json.decode(file.read(), type=Table)
    except FileNotFoundError:
        return Table()
