"""The search providers, as data, and where a query for one of them goes."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct, structs

from snowpea.config.errors import ConfigError
from snowpea.config.settings.snapshot import Snapshot, checked_url

SNIPPET_CHARS = 600


class SearchProvider(Struct, frozen=True):
    label: str
    url: str = ""
    kind: Literal["http", "ddgs", "mcp"] = "http"
    path: str = ""
    method: Literal["GET", "POST"] = "POST"
    fields: Callable[[str, int], dict[str, Any]] = lambda query, limit: {}
    key_variable: str = ""
    key_header: tuple[str, str] = ("x-api-key", "")  # its name, and what precedes the key
    results: tuple[str, ...] = ("results",)  # the way to the list in an answer
    snippets: tuple[str, ...] = ("content",)  # a result's first such field counts
    escapes_html: bool = False


def _brave_fields(query: str, limit: int) -> dict[str, Any]:
    if len(query) > 400 or len(query.split()) > 50:  # its own refusal need not say why
        raise ConfigError("it takes up to 400 characters and 50 words; shorten the query")
    return {"q": query, "count": limit, "result_filter": "web", "text_decorations": False}


def _searxng_fields(query: str, limit: int) -> dict[str, Any]:
    """Unless it is quoted, a word that starts with !! asks for a redirect to another site."""
    return {"q": re.sub(r'(?<!\S)!![^\s"]*', r'"\g<0>"', query), "format": "json"}


_PARALLEL = SearchProvider(
    "Parallel",
    "https://api.parallel.ai",
    path="/v1/search",
    fields=lambda query, limit: {
        "search_queries": [query],
        "advanced_settings": {"max_results": limit},
    },
    key_variable="PARALLEL_API_KEY",
    snippets=("excerpts",),
)
_KEENABLE = SearchProvider(
    "Keenable",
    "https://api.keenable.ai",
    path="/v1/search",
    fields=lambda query, limit: {
        "query": query,
        "max_results": limit,
        "snippet_max_length": SNIPPET_CHARS,
    },
    key_variable="KEENABLE_API_KEY",
    snippets=("snippet",),
)
_TAVILY = SearchProvider(
    "Tavily",
    "https://api.tavily.com",
    path="/search",
    fields=lambda query, limit: {"query": query, "max_results": limit},
    key_variable="TAVILY_API_KEY",
    key_header=("authorization", "Bearer "),
)
_BRAVE = SearchProvider(
    "Brave",
    "https://api.search.brave.com",
    path="/res/v1/web/search",
    method="GET",
    fields=_brave_fields,
    key_variable="BRAVE_API_KEY",
    key_header=("x-subscription-token", ""),
    results=("web", "results"),
    snippets=("description",),
    escapes_html=True,
)
_WITH_A_FREE_TIER = {
    "parallel": _PARALLEL,
    "keenable": _KEENABLE,
    "tavily": _TAVILY,
    "brave": _BRAVE,
}

PROVIDERS = {
    "ddgs": SearchProvider("DuckDuckGo, through ddgs", kind="ddgs"),
    "exa_free": SearchProvider("Exa's hosted MCP server", "https://mcp.exa.ai/mcp", "mcp"),
    "exa": SearchProvider(
        "Exa",
        "https://api.exa.ai",
        path="/search",
        fields=lambda query, limit: {
            "query": query,
            "numResults": limit,
            "contents": {"highlights": True},
        },
        key_variable="EXA_API_KEY",
        snippets=("highlights", "text"),
    ),
    **_WITH_A_FREE_TIER,
    **{
        f"{name}_free": structs.replace(each, label=f"{each.label}'s free tier")
        for name, each in _WITH_A_FREE_TIER.items()
    },
    "searxng": SearchProvider(
        "Your SearXNG server", path="/search", method="GET", fields=_searxng_fields
    ),
}


class Destination(Struct, frozen=True):
    provider: str
    url: str
    key: str | None = None


def destination(snapshot: Snapshot, env: Mapping[str, str], name: str) -> Destination:
    """Raises ConfigError, naming what is missing."""
    if name == "none":
        raise ConfigError("searching is off; run `snowpea setup search`")
    if (provider := PROVIDERS.get(name)) is None:
        raise ConfigError(f"{name[:100]!r} is no search provider; there are {', '.join(PROVIDERS)}")
    if provider.kind == "ddgs":
        return Destination(name, "")
    url = snapshot.settings.search.urls.get(name) or provider.url
    if name == "searxng" and not (url := env.get("SEARXNG_URL") or url):
        raise ConfigError(
            "searxng needs an address: set SEARXNG_URL, or run `snowpea setup search`"
        )
    url = checked_url(url)
    if urlsplit(url).path.endswith(provider.path):  # people give the whole endpoint too
        url = url.removesuffix(provider.path)
    if not provider.key_variable:
        return Destination(name, url)
    tiers = (name, name.removesuffix("_free"), f"{name}_free")
    stored = (snapshot.credentials.get(f"search.credentials.{tier}.api_key") for tier in tiers)
    keys = (env.get(provider.key_variable, "").strip(), *(each.token for each in stored if each))
    if not (key := next(filter(None, keys), None)):
        raise ConfigError(f"{name} needs a key: {how_to_give_a_key(name)}")
    return Destination(name, url, key)


def how_to_give_a_key(name: str) -> str:
    variable = PROVIDERS[name].key_variable
    return f"set {variable}, or run `snowpea setup --search-provider {name} --search-key -`"
