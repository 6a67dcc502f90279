"""Connections by the proxy and the certificate authorities that an environment names."""

import ssl
from base64 import b64encode
from collections.abc import Mapping
from typing import cast

import httpx

from snowpea.config.network import KEEP_ALIVE_SEC
from snowpea.config.network.proxy import proxy_for
from snowpea.config.network.tls import context_for
from snowpea.config.network.url import Url, port_of


def transport_for(url: httpx.URL, env: Mapping[str, str]) -> httpx.AsyncHTTPTransport:
    proxy = proxy_for(url, env)
    return httpx.AsyncHTTPTransport(
        verify=cast(ssl.SSLContext, context_for(url, env)),  # given a bool, it builds a context
        proxy=httpx.Proxy(str(proxy), ssl_context=context_for(proxy, env)) if proxy else None,
        limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SEC),
        trust_env=False,
    )


def host_and_port(url: httpx.URL) -> str:
    return f"{url.copy_with(port=None).netloc.decode()}:{port_of(url)}"


def tunnel_request(proxy: Url, url: httpx.URL) -> bytes:
    """For connections that httpx does not make."""
    lines = [f"CONNECT {host_and_port(url)} HTTP/1.1", f"Host: {host_and_port(url)}"]
    if proxy.login:
        lines.append(f"Proxy-Authorization: Basic {b64encode(b':'.join(proxy.login)).decode()}")
    return "\r\n".join((*lines, "", "")).encode()


def cause_in_words(error: BaseException) -> str:
    """httpx's own message is often empty, and the cause far down."""
    while deeper := error.__cause__ or error.__context__:
        while isinstance(deeper, BaseExceptionGroup):
            deeper = deeper.exceptions[0]
        if isinstance(error := deeper, ssl.SSLCertVerificationError):
            return f"{error.verify_message}; name your own authority in SSL_CERT_FILE"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
