"""Requests to an engine's API, and downloads of what it points to."""

from contextlib import suppress
from typing import Any, TypeVar

import httpx
import msgspec
import trio

from snowpea.config.integrations.engines import Engine
from snowpea.config.masking import Masker
from snowpea.config.network.transport import cause_in_words, host_and_port
from snowpea.config.settings.sections.web import WebSettings
from snowpea.workers.media.spending import Meter, usage_of
from snowpea.workers.providers.complaints import VendorError
from snowpea.workers.tools.base import ToolError
from snowpea.workers.web.download import HEADERS, download
from snowpea.workers.web.fetching import fetch

MAX_ANSWER_BYTES = 64 << 20
MAX_DOWNLOAD_BYTES = 200 << 20
CONNECT_SEC = 20

Shape = TypeVar("Shape")


async def post(engine: Engine, meter: Meter, path: str, **content: Any) -> bytes:
    """Never sent twice, since each costs money, nor after a redirect, since it holds the key."""
    headers, key = dict(HEADERS), engine.key or ""
    if not (key.isascii() and key.isprintable()):
        raise ToolError(f"the key of {engine.name} holds a character that HTTP forbids")
    if key and engine.name == "gemini":
        headers["x-goog-api-key"] = key
    elif key:
        headers["authorization"] = f"Bearer {key}"
    deadline = trio.current_time() + engine.patience_sec
    try:
        base = httpx.URL(engine.url)
        url = base.copy_with(path=base.path.rstrip("/") + path)
        limits = {"timeout": {"connect": CONNECT_SEC}}
        request = httpx.Request("POST", url, headers=headers, extensions=limits, **content)
        got = await download(request, engine.env, deadline, lambda _: MAX_ANSWER_BYTES)
    except trio.Cancelled:  # the vendor may go on, and bill it
        meter(usage_of(engine, b""))
        raise
    except trio.TooSlowError:
        meter(usage_of(engine, b""))
        raise ToolError(f"{engine.name} did not answer in {engine.patience_sec:g} s") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ToolError(f"cannot reach {engine.name}: {cause_in_words(error)}") from None
    if not got.response.is_success:
        complaint = Masker([key], {}).mask(complaint_in(bytes(got.body[: 1 << 16])))
        raise ToolError(f"{engine.name} answers {got.response.status_code}: {complaint[:500]}")
    meter(usage_of(engine, got.body))
    if got.cut:
        raise ToolError(f"the answer of {engine.name} is not whole: {got.cut}")
    return bytes(got.body)


def decoded(engine: Engine, body: bytes, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"the answer of {engine.name} is not as its API says: {error}") from None


def complaint_in(body: bytes) -> str:
    said: Any = body.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        said = msgspec.json.decode(body)
    return str(VendorError(said.get("error", said) if isinstance(said, dict) else said))


async def retrieve(
    address: str, server_url: str, web: WebSettings, env: dict[str, str], patience_sec: float
) -> bytes:
    """What a server links to, with no key. Of private places, only that server itself is open."""

    async def follow(source: httpx.URL, target: httpx.URL) -> None:
        """`fetch` judges each address."""

    allowed = list(web.allow_private)
    if server_url:
        allowed.append(host_and_port(httpx.URL(server_url)))
    settings = WebSettings(allow_private=allowed, timeout_sec=patience_sec)
    url, got = await fetch(address, settings, env, follow, limit_for=lambda _: MAX_DOWNLOAD_BYTES)
    if got.cut or not got.response.is_success:
        cause = got.cut or f"it answers {got.response.status_code}"
        raise ToolError(f"cannot download from {url.host}: {cause}")
    return bytes(got.body)
