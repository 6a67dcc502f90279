"""Which adapter speaks which wire format. Each is imported when it is first needed."""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from snowpea.config.models.endpoint import Endpoint, WireFormat
from snowpea.workers.providers.adapter import Adapter
from snowpea.workers.providers.base import ModelInfo, Provider
from snowpea.workers.providers.dialects import wire_of
from snowpea.workers.providers.streaming import StreamingProvider

if TYPE_CHECKING:
    from snowpea.workers.providers.listing import Enquiry


def adapter_for(wire: WireFormat) -> Adapter:
    adapter: Adapter = importlib.import_module(f"{__package__}.{wire.replace('-', '_')}").ADAPTER
    return adapter


def open_provider(endpoint: Endpoint, env: Mapping[str, str]) -> Provider:
    """Connects to nothing yet. `env` is the session's, for its proxy and CA variables.

    Raises ProviderError if the key, the URL or one of those variables cannot be used.
    """
    return StreamingProvider(endpoint, env, adapter_for(wire_of(endpoint)))


async def list_models(endpoint: Endpoint, env: Mapping[str, str]) -> list[ModelInfo]:
    """Raises ProviderError, with the code `auth_expired` for a wrong key."""
    return await _enquiry(endpoint, env).list_models()


async def check_key(endpoint: Endpoint, env: Mapping[str, str]) -> None:
    """Raises ProviderError unless the server answers and takes the key."""
    await _enquiry(endpoint, env).check_key()


def _enquiry(endpoint: Endpoint, env: Mapping[str, str]) -> "Enquiry":
    from snowpea.workers.providers.listing import Enquiry

    return Enquiry(endpoint, env, adapter_for(wire_of(endpoint)))
