"""The certificate authorities that an environment names."""

import functools
import os
import ssl
from collections.abc import Mapping

import certifi

from snowpea.config.errors import ConfigError
from snowpea.config.network.url import Origin


def tls_context(cafile: str | None = None, capath: str | None = None) -> ssl.SSLContext:
    """Costly, so it is built once for each set of authorities. The default set is certifi's."""
    cafile = cafile or (None if capath else certifi.where())
    modified = os.path.getmtime(cafile) if cafile and os.path.isfile(cafile) else 0
    return _tls_context(cafile, capath or None, modified)


@functools.lru_cache(maxsize=8)
def _tls_context(cafile: str | None, capath: str | None, modified: float) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # create_default_context reads os.environ
    try:
        context.load_verify_locations(cafile, capath)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot load SSL_CERT_FILE ({cafile}): {error}") from None
    return context


def context_for(url: Origin, env: Mapping[str, str]) -> ssl.SSLContext | None:
    if url.scheme == "https":
        return tls_context(env.get("SSL_CERT_FILE"), env.get("SSL_CERT_DIR"))
    return None
