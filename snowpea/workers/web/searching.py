"""Asks one search provider. A failure is never passed on to another."""

import html
import math
import re
from contextlib import suppress
from typing import Any

import httpx
import msgspec
import trio

from snowpea.config.environment import DEFAULT_UMASK
from snowpea.config.errors import ConfigError
from snowpea.config.integrations.search import (
    PROVIDERS,
    SNIPPET_CHARS,
    SearchProvider,
    how_to_give_a_key,
)
from snowpea.config.masking import Masker
from snowpea.config.network.proxy import proxy_for
from snowpea.config.network.transport import cause_in_words
from snowpea.config.text import one_line
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link
from snowpea.rpc.methods.search import AskProvider
from snowpea.rpc.services.web import Hit, SearchEngines
from snowpea.rpc.wire import without_lone_surrogates
from snowpea.workers.web.download import HEADERS, Download, download

MAX_ANSWER_BYTES = 8 << 20
LEAST_PAUSE_SEC = 0.5

_SEARXNG_ADVICE = {
    403: "add json to search.formats in its settings.yml",
    429: "its limiter turns programs away; list this machine under pass_ip in its limiter.toml",
}

# Exa's MCP tool answers in text, with these lines for each result.
_EXA_RESULT = re.compile(r"^Title: (.*)\n(?:.*\n)??URL: (\S+)\n?", re.MULTILINE)
_EXA_LABELS = re.compile(r"^(Published.*|Author:.*|Highlights:|Text:|---)", re.MULTILINE)


class Refused(Exception):
    """The provider answered, but not with results."""


async def search(link: Link, ask: AskProvider) -> list[Hit]:
    name, seconds = ask.destination.provider, ask.settings.web.timeout_sec
    provider = PROVIDERS[name]
    try:
        if provider.kind == "http":
            hits = await _over_http(provider, ask)
        else:
            with trio.fail_after(seconds + 5):  # a service may have to start first
                hits = await (_with_ddgs if provider.kind == "ddgs" else _over_mcp)(link, ask)
    except trio.TooSlowError:
        raise _failure(ask, f"it did not answer in {seconds:g} s") from None
    except httpx.HTTPError as error:
        raise _failure(ask, cause_in_words(error)) from None
    except (httpx.InvalidURL, UnicodeError, ConfigError, RpcError, Refused) as error:
        raise _failure(ask, str(error)) from None
    return [Hit(_line(x.title), x.url, _line(x.snippet)) for x in hits[: ask.limit]]


async def _with_ddgs(link: Link, ask: AskProvider) -> list[Hit]:
    proxy = proxy_for(httpx.URL("https://duckduckgo.com"), ask.env)
    engines = [name.strip().lower() for name in ask.settings.search.engines]
    terms = (
        str(proxy) if proxy else None,
        ask.env.get("SSL_CERT_FILE"),
        ask.settings.web.timeout_sec,
    )
    return await link.use(SearchEngines(ask.query, ask.limit, engines, *terms))


async def _over_mcp(link: Link, ask: AskProvider) -> list[Hit]:
    from snowpea.config.mcp.entry import parse_entry
    from snowpea.config.mcp.launch import Origin, Surroundings, prepare_launch
    from snowpea.rpc.services.mcp import CallTool

    name = ask.destination.provider
    around = Surroundings("/", ask.env, DEFAULT_UMASK, ask.settings.mcp.idle_timeout_sec)
    entry = parse_entry(name, {"type": "http", "url": ask.destination.url}, [])
    arguments = {"query": ask.query, "numResults": ask.limit}
    launch = prepare_launch(Origin(name), entry, around)
    reply = await link.use(CallTool(launch, "web_search_exa", arguments))
    _, *parts = _EXA_RESULT.split(reply.text)
    if reply.is_error or not (parts or reply.text.startswith("No search results")):
        raise Refused(reply.text)
    snippets = (_EXA_LABELS.sub("", text) for text in parts[2::3])
    return list(map(Hit, parts[::3], parts[1::3], snippets))


async def _over_http(provider: SearchProvider, ask: AskProvider) -> list[Hit]:
    to, fields = ask.destination, provider.fields(ask.query, ask.limit)
    headers = HEADERS | {"accept": "application/json"}
    if to.key:
        header, opening = provider.key_header
        headers[header] = opening + to.key
    content: Any = {"params" if provider.method == "GET" else "json": fields}
    request = httpx.Request(provider.method, to.url + provider.path, headers=headers, **content)
    deadline = trio.current_time() + ask.settings.web.timeout_sec
    while True:
        got = await download(request, ask.env, deadline, lambda _: MAX_ANSWER_BYTES)
        retry_at = trio.current_time() + _pause_sec(got)
        if retry_at + LEAST_PAUSE_SEC > deadline:
            break
        await trio.sleep_until(retry_at)
    if got.cut or not got.response.is_success:
        raise Refused(got.cut or _refusal(to.provider, got))
    with suppress(ValueError, RecursionError, AttributeError, KeyError, TypeError):
        return _hits(provider, msgspec.json.decode(without_lone_surrogates(bytes(got.body))))
    raise Refused("its answer is not a list of results")


def _pause_sec(got: Download) -> float:
    """Until a rate limit ends. For any other answer, asking again never helps."""
    headers = got.response.headers
    # Brave sends no Retry-After, but the end of each of its limits: the second's, then the month's.
    named = headers.get("retry-after") or headers.get("x-ratelimit-reset", "").partition(",")[0]
    if got.response.status_code == 429 and b"QUOTA_LIMITED" not in got.body:
        with suppress(ValueError):
            return max(LEAST_PAUSE_SEC, float(named))
    return math.inf


def _hits(provider: SearchProvider, answer: Any) -> list[Hit]:
    *parts, name = provider.results
    for part in parts:
        answer = answer.get(part) or {name: []}  # Brave leaves out an empty part
    hits = [_hit(provider, each) for each in answer[name] if each["url"]]
    if not hits and (failed := answer.get("unresponsive_engines")):  # SearXNG says 200 even so
        causes = ", ".join(f"{engine} ({cause})" for engine, cause in failed)
        raise Refused(f"it found nothing, and these of its engines failed: {causes}")
    return hits


def _hit(provider: SearchProvider, result: dict[str, Any]) -> Hit:
    found = next(filter(None, map(result.get, provider.snippets)), "")
    snippet = " … ".join(found) if isinstance(found, list) else str(found)
    title = str(result.get("title") or "")
    if provider.escapes_html:
        title, snippet = html.unescape(title), html.unescape(snippet)
    return Hit(title, str(result["url"]), snippet)


def _refusal(name: str, got: Download) -> str:
    status, said = got.response.status_code, got.body.decode(errors="replace")
    is_about_a_key = status in (401, 402, 403) or "SUBSCRIPTION_TOKEN" in said  # Brave's is a 422
    if name == "searxng" and status in _SEARXNG_ADVICE:
        return f"{status}; {_SEARXNG_ADVICE[status]}"
    if is_about_a_key and PROVIDERS[name].key_variable:
        return f"{status}; the key is missing, wrong or out of credit: {how_to_give_a_key(name)}"
    if got.response.has_redirect_location:
        return f"{status}; it redirects to {got.response.headers['location']}"
    return f"{status}{', its rate limit' * (status == 429)}: {said}"


def _failure(ask: AskProvider, cause: str) -> RpcError:
    """Masked before it is cut, or the start of a key might stay."""
    masked = Masker(filter(None, [ask.destination.key]), ask.env).mask(cause)
    return RpcError("search_provider_unavailable", f"{ask.destination.provider}: {_line(masked)}")


def _line(text: str) -> str:
    return one_line(text, SNIPPET_CHARS)
