"""Web addresses without httpx, which takes too long to import for a daemon's first turn."""

import re
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Protocol, Self
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

_LOGIN = re.compile(r"(?<=://)[^/?#]*@")
_HOST_AND_PORT = re.compile(r"(?a)(\[[\da-fA-F:.]+(%[\w.-]+)?\]|[\w.-]{1,255})(:\d*)?")


class Origin(Protocol):
    """What `Url` and `httpx.URL` have in common."""

    @property
    def scheme(self) -> str: ...
    @property
    def host(self) -> str: ...
    @property
    def port(self) -> int | None: ...


class Url(SplitResult):
    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None unless it is an http or https URL."""
        with suppress(ValueError):
            url = cls(*urlsplit(_with_login_quoted(text)))
            if url.host.count(".") == 3 and url.host.replace(".", "").isdecimal():
                IPv4Address(url.host)
            has_host = _HOST_AND_PORT.fullmatch(url.netloc.rpartition("@")[2])
            if has_host and text.isprintable() and is_web_address(url):
                return url
        return None

    def __str__(self) -> str:
        return self.geturl()

    @property
    def host(self) -> str:
        return self.hostname or ""

    @property
    def login(self) -> tuple[bytes, bytes] | None:
        if self.username or self.password:
            return unquote(self.username or "").encode(), unquote(self.password or "").encode()
        return None

    @property
    def target(self) -> str:
        """As in the first line of a request."""
        return (self.path or "/") + (self.query and f"?{self.query}")

    def extended(self, target: str) -> Self:
        """The path of `target` follows ours, and its query's fields join or replace ours."""
        path, _, query = target.partition("?")
        url = self._replace(path=self.path.rstrip("/") + path) if path else self
        if not query:
            return url
        added = dict(parse_qsl(query, keep_blank_values=True))
        kept = [each for each in self.query.split("&") if each.partition("=")[0] not in added]
        return url._replace(query="&".join(filter(None, [*kept, query])))


def _with_login_quoted(text: str) -> str:
    """urlsplit would take a bracket in a password for that of an IPv6 address."""
    return _LOGIN.sub(lambda login: quote(login[0], safe="%:@"), text, count=1)


def is_web_address(url: Origin) -> bool:
    return url.scheme in ("http", "https") and bool(url.host) and 0 <= (url.port or 0) < 1 << 16


def port_of(url: Origin) -> int:
    return url.port or (443 if url.scheme == "https" else 80)
