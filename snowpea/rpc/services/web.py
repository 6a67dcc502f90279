"""What the web service does for workers, with libraries too heavy for them."""

from typing import Literal

from snowpea.rpc.methods.base import ServiceCall
from snowpea.rpc.wire import Wire


class Hit(Wire):
    title: str
    url: str
    snippet: str


class SearchEngines(ServiceCall[list[Hit]]):
    """Through ddgs."""

    service = "web"
    query: str
    limit: int
    engines: list[str]
    proxy: str | None
    authorities: str | None  # a file of certificates
    patience_sec: float


class Reading(Wire):
    text: str
    cut: str = ""  # why it is not whole


class ReadDocument(ServiceCall[Reading]):
    """The main text of a downloaded file, as Markdown."""

    service = "web"
    path: str
    kind: Literal["html", "pdf"]
    url: str
    charset: str | None
    patience_sec: float
