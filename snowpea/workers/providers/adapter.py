"""What a wire format supplies: paths, headers, a writer of requests and a reader of replies."""

from collections.abc import Callable
from typing import Any, NamedTuple

from snowpea.config.models.endpoint import Endpoint
from snowpea.workers.providers.reading import ReplyReader
from snowpea.workers.providers.terms import Fields
from snowpea.workers.providers.writing import RequestWriter


class Adapter(NamedTuple):
    path: Callable[[str], str]  # from the model; it follows the base URL
    models_path: str
    headers: Callable[[str | None], dict[str, str]]  # from the key
    fields: Callable[[Endpoint], Fields]
    writer: type[RequestWriter]
    reader: type[ReplyReader[Any]]
