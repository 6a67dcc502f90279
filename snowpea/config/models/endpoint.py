"""A model and how to reach it."""

from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.models.prices import Price

WireFormat = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]
Effort = Literal["low", "medium", "high", "max"]
Thinking = Literal["auto", "on", "off"]

LOCAL_SERVERS = {
    "ollama": "http://localhost:11434/v1",
    "vllm": "http://localhost:8000/v1",
    "lmstudio": "http://localhost:1234/v1",
    "llamacpp": "http://localhost:8080/v1",
}


class Vendor(Struct, frozen=True):
    id: str
    label: str
    wire: WireFormat  # unless the model needs another
    dialect: str  # whose ways it follows within that format; a copy under another id keeps this
    base_url: str
    default_model: str
    key_variables: tuple[str, ...]
    url_variable: str
    models: tuple[str, ...] = ()  # a few current ones, to choose from
    supports_effort: bool = True
    self_hosted: bool = False  # needs no key, and may take minutes over a prompt
    international_url: str = ""  # for keys from outside China

    @property
    def key_variable(self) -> str:
        return self.key_variables[0]


class Endpoint(Struct, frozen=True):
    vendor: Vendor
    base_url: str  # no trailing slash
    model: str
    key: str | None
    max_tokens: int
    first_byte_timeout: float
    idle_timeout: float
    context_window: int | None = None
    effort: Effort | None = None  # None leaves it to the vendor
    thinking: Thinking = "auto"
    cache_key: str = ""  # the same for the requests of one conversation
    wire: WireFormat | None = None  # None chooses by vendor, URL and model


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = parts.hostname and "$" not in parts.hostname  # as in an unset ${NAME}
        return bool(has_host) and parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        return False


class Route(Struct, frozen=True):
    endpoint: Endpoint
    price: Price | None
    vision: bool | None = None  # whether it takes images, where the settings say

    def cached_as(self, key: str) -> "Route":
        return replace(self, endpoint=replace(self.endpoint, cache_key=key))
