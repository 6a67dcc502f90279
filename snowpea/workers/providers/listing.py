"""Asks a server which models it has, and whether it takes a key."""

from collections.abc import Mapping
from contextlib import aclosing
from urllib.parse import urlencode

import msgspec
import trio
from msgspec import Struct, field

from snowpea.config.models.endpoint import Endpoint
from snowpea.config.network.url import Url
from snowpea.workers.providers.adapter import Adapter
from snowpea.workers.providers.base import ModelInfo
from snowpea.workers.providers.dialects import dialect_of
from snowpea.workers.providers.failures import NO_SUCH_PATH, Failures
from snowpea.workers.providers.http import NETWORK_ERRORS, Connection, Response

DEADLINE_SEC = 10
MAX_PAGES = 20
MAX_PAGE_BYTES = 16 << 20
PAST_THE_KEY = (200, 400, 422, 500)  # what servers answer to an empty request that they let in


class Loaded(Struct):
    n_ctx: int | None = None


class Entry(Struct):
    id: str = ""
    name: str | None = None  # Gemini's id
    methods: list[str] | None = field(default=None, name="supportedGenerationMethods")
    input_token_limit: int | None = field(default=None, name="inputTokenLimit")  # Gemini
    max_input_tokens: int | None = None  # Anthropic
    context_length: int | None = None  # OpenRouter, Kimi
    context_window: int | None = None
    max_model_len: int | None = None  # vLLM
    meta: Loaded | None = None  # llama.cpp

    def info(self) -> ModelInfo:
        windows = (
            self.meta.n_ctx if self.meta else None,
            self.max_model_len,
            self.max_input_tokens,
            self.input_token_limit,
            self.context_length,
            self.context_window,
        )
        name = (self.id or self.name or "").removeprefix("models/")
        return ModelInfo(name, next(filter(None, windows), None))


class Page(Struct):
    data: list[Entry] | msgspec.UnsetType | None = msgspec.UNSET  # an empty Ollama sends null
    models: list[Entry] | None = None
    has_more: bool | None = None
    last_id: str | None = None
    token: str | None = field(default=None, name="nextPageToken")

    def __post_init__(self) -> None:
        if self.data is msgspec.UNSET and self.models is None:
            raise ValueError("not a list of models")

    def chat_models(self) -> list[ModelInfo]:
        entries = self.data or self.models or ()
        return [e.info() for e in entries if e.methods is None or "generateContent" in e.methods]

    def next_query(self) -> str:
        if self.token:
            return urlencode({"pageToken": self.token})
        return urlencode({"after_id": self.last_id}) if self.has_more and self.last_id else ""


class Enquiry:
    """A few small requests to one server, under one deadline."""

    def __init__(self, endpoint: Endpoint, env: Mapping[str, str], adapter: Adapter) -> None:
        self._endpoint = endpoint
        self._adapter = adapter
        self._connection = Connection(endpoint, adapter.headers(endpoint.key), env)
        self._deadline = trio.current_time() + DEADLINE_SEC

    async def list_models(self) -> list[ModelInfo]:
        url = self._connection.base.extended(self._adapter.models_path)
        models: dict[str, ModelInfo] = {}
        async with aclosing(self._connection):
            for _ in range(MAX_PAGES):
                page = await self._page(url)
                models |= {model.id: model for model in page.chat_models() if model.id}
                if not (query := page.next_query()):
                    break
                url = url.extended(f"?{query}")
        return list(models.values())

    async def check_key(self) -> None:
        dialect = dialect_of(self._endpoint)
        async with aclosing(self._connection):
            if not dialect.open_list:
                url = self._connection.base.extended(dialect.key_path or self._adapter.models_path)
                response, text = await self._fetch(url, None)
                if response.is_success and text.lstrip().startswith(b"{"):
                    return
                if response.status not in NO_SUCH_PATH:
                    raise Failures(self._endpoint, url).of_response(response, text, "JSON")
            await self._knock()

    async def _knock(self) -> None:
        """An empty request tests the key and costs no tokens."""
        url = self._connection.base.extended(self._adapter.path(self._endpoint.model))
        response, text = await self._fetch(url, b"{}")
        error = Failures(self._endpoint, url).of_response(response, text)
        if error.code == "auth_expired" or response.status not in PAST_THE_KEY:
            raise error

    async def _page(self, url: Url) -> Page:
        response, text = await self._fetch(url, None)
        try:
            return msgspec.json.decode(text, type=Page)
        except (ValueError, RecursionError):
            raise Failures(self._endpoint, url).of_no_list(response, text) from None

    async def _fetch(self, url: Url, content: bytes | None) -> tuple[Response, bytes]:
        try:
            async with self._connection.request(url, content, self._deadline) as (response, body):
                return response, await body.read(self._deadline, MAX_PAGE_BYTES)
        except (*NETWORK_ERRORS, trio.TooSlowError) as error:
            raise Failures(self._endpoint, url).of_network(error) from None
