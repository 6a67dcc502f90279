from typing import Annotated

from msgspec import Meta

from snowpea.config.integrations.search import Destination
from snowpea.config.settings.schema import Settings
from snowpea.rpc.methods.base import Method
from snowpea.rpc.services.web import Hit
from snowpea.rpc.wire import Wire

Query = Annotated[str, Meta(min_length=1, max_length=1000)]
Limit = Annotated[int, Meta(ge=1, le=20)]


class WebResults(Wire):
    provider: str
    hits: list[Hit]


class SearchWeb(Method[WebResults]):
    """Search the web with `search.provider`, or with `provider`, whose key may be in `env`."""

    method = "search.query"
    callers = "both"
    query: Query
    limit: Limit = 8
    provider: str | None = None
    env: dict[str, str] | None = None


class AskProvider(Method[list[Hit]]):
    method = "search.ask"
    callers = "commands"
    destination: Destination
    query: str
    limit: int
    env: dict[str, str]
    settings: Settings
