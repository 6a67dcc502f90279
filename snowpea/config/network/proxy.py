"""Chooses a proxy from a session's variables, much as curl does."""

from collections.abc import Mapping
from ipaddress import ip_address, ip_network

from snowpea.config.errors import ConfigError
from snowpea.config.network.url import Origin, Url, port_of

NEVER_PROXIED = "localhost, 127.0.0.0/8, 0.0.0.0, ::1, ::ffff:127.0.0.0/104"


def proxy_for(url: Origin, env: Mapping[str, str]) -> Url | None:
    variable = _first_set(env, f"{url.scheme}_proxy", "all_proxy")
    if not variable:
        return None
    exempt = f"{NEVER_PROXIED},{env.get(_first_set(env, 'no_proxy'), '')}"
    if any(covers(entry, url) for entry in exempt.lower().replace(",", " ").split()):
        return None
    address = env[variable].strip()
    if proxy := Url.parse(address if "://" in address else f"http://{address}"):
        return proxy
    # The value is not shown, since it may hold a password.
    raise ConfigError(f"{variable} must be the URL of an http:// or https:// proxy.")


def _first_set(env: Mapping[str, str], *names: str) -> str:
    return next((cased for name in names for cased in (name, name.upper()) if env.get(cased)), "")


def covers(entry: str, url: Origin) -> bool:
    """An entry is `*`, a domain with all below it, an address or a network, perhaps with a port."""
    entry = entry.removesuffix(f":{port_of(url)}").strip("[]")
    try:
        return entry == "*" or ip_address(url.host) in ip_network(entry, strict=False)
    except ValueError:
        return f".{url.host}".endswith(f".{entry.lstrip('*.')}")
