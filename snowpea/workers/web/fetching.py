"""Follows a URL to its content, judging each address on the way."""

import contextlib
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Literal

import httpx
import trio

from snowpea.config.errors import ConfigError
from snowpea.config.network.addresses import (
    PrivateAddress,
    Resolver,
    allowed_addresses,
    system_resolver,
)
from snowpea.config.network.proxy import proxy_for
from snowpea.config.network.transport import cause_in_words
from snowpea.config.network.url import is_web_address
from snowpea.config.settings.sections.web import WebSettings
from snowpea.workers.tools.base import ToolError
from snowpea.workers.web.download import HEADERS, Download, download

Kind = Literal["html", "pdf", "text", "binary"]

MAX_REDIRECTS = 10
CONNECT_SEC = 5  # before a name's next address is tried
SNIFFED_BYTES = 2048
MAX_BYTES: dict[Kind, int] = {"html": 3 << 20, "text": 2 << 20, "pdf": 30 << 20, "binary": 2048}
ACCEPT = "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5"

_WHOLE_PAGE = re.compile(rb"(?i)\W*(<\?xml[^>]*>\s*)?<(!doctype html|html)")
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*://")
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a]")


def kind_of(body: bytearray, label: str = "") -> Kind:
    """By the content first, since servers mislabel."""
    start = bytes(body[:SNIFFED_BYTES])
    if start.lstrip().startswith(b"%PDF-"):
        return "pdf"
    if _CONTROLS.search(start) and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "binary"
    is_marked_up = "html" in label and re.search(rb"<\0?[A-Za-z!]", start)
    return "html" if is_marked_up or _WHOLE_PAGE.match(start) else "text"


def _limit(body: bytearray) -> int:
    return MAX_BYTES[kind_of(body, "html")]


async def fetch(
    address: str,
    settings: WebSettings,
    env: Mapping[str, str],
    may_follow: Callable[[httpx.URL, httpx.URL], Awaitable[None]],
    resolve: Resolver = system_resolver,
    limit_for: Callable[[bytearray], int] = _limit,
) -> tuple[httpx.URL, Download]:
    """`may_follow` raises ToolError to refuse a redirect."""
    deadline = trio.current_time() + settings.timeout_sec
    try:
        url = httpx.URL(address if _SCHEME.match(address) else f"https://{address}")
        for _ in range(MAX_REDIRECTS + 1):
            if not is_web_address(url):
                raise ToolError(f"{str(url)[:200]} is not an http or https URL")
            got = await _get(url, settings, env, deadline, resolve, limit_for)
            if not got.response.has_redirect_location:
                return url, got
            await may_follow(url, url := url.join(got.response.headers["location"]))
    except trio.TooSlowError:
        raise ToolError(f"{url.host} did not answer in {settings.timeout_sec:g} s") from None
    except PrivateAddress as error:
        raise ToolError(str(error)) from None
    except (httpx.HTTPError, OSError) as error:
        raise ToolError(f"cannot reach {url.host}: {cause_in_words(error)}") from None
    except (httpx.InvalidURL, UnicodeError, ConfigError) as error:
        raise ToolError(f"cannot fetch it: {error}") from None
    raise ToolError(f"it redirects more than {MAX_REDIRECTS} times")


async def _get(
    url: httpx.URL,
    settings: WebSettings,
    env: Mapping[str, str],
    deadline: float,
    resolve: Resolver,
    limit_for: Callable[[bytearray], int],
) -> Download:
    is_proxied = proxy_for(url, env) is not None
    # Behind a proxy, public names often do not resolve here, and the proxy picks the address.
    tolerated = [OSError] if is_proxied else []
    with trio.fail_at(deadline), contextlib.suppress(*tolerated):
        addresses = await allowed_addresses(url, settings.allow_private, resolve)
    *earlier, last = [url] if is_proxied else [url.copy_with(host=each) for each in addresses]

    async def get(target: httpx.URL) -> Download:
        headers = HEADERS | {"accept": ACCEPT, "host": url.netloc.decode()}
        request = httpx.Request("GET", target, headers=headers)
        request.extensions["timeout"] = {"connect": None if target is last else CONNECT_SEC}
        if is_proxied:
            return await download(request, env, deadline, limit_for)
        request.extensions["sni_hostname"] = url.raw_host.decode()
        return await download(request, _without_proxies(env), deadline, limit_for)

    for target in earlier:
        with contextlib.suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await get(target)
    return await get(last)


def _without_proxies(env: Mapping[str, str]) -> dict[str, str]:
    """NO_PROXY exempted the name, and would not know its address."""
    return {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
