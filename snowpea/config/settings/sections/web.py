from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from msgspec import field

from snowpea.config.settings.sections import Seconds, Section

if TYPE_CHECKING:
    from snowpea.config.settings.schema import Settings

SearchProviderId = Literal[
    "ddgs",
    "exa_free",
    "exa",
    "parallel",
    "parallel_free",
    "keenable",
    "keenable_free",
    "tavily",
    "tavily_free",
    "brave",
    "brave_free",
    "searxng",
    "none",
]


class SearchSettings(Section):
    provider: SearchProviderId = "ddgs"  # the only one that gets queries
    urls: dict[str, str] = {}  # by provider, in place of its usual address
    engines: list[str] = field(default_factory=lambda: ["duckduckgo"])  # those that ddgs asks


class WebSettings(Section):
    allow_private: list[str] = []  # hosts, addresses and networks, each perhaps with a port
    timeout_sec: Seconds = 20  # for a search, a download, and again for reading a page


def why_off(tool: str, settings: "Settings", env: Mapping[str, str]) -> str | None:
    is_off = tool == "web_search" and settings.search.provider == "none"
    return "search.provider is none" if is_off else None
