from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, field

from snowpea.config.settings.sections import Section

if TYPE_CHECKING:
    from snowpea.config.settings.schema import Settings


class MemorySettings(Section):
    enabled: bool = True
    top_k: Annotated[int, Meta(ge=1, le=100)] = field(default=8, name="top_k")
    digest_entries: Annotated[int, Meta(ge=0, le=1000)] = 30
    digest_chars: Annotated[int, Meta(ge=0, le=100_000)] = 3000


def why_off(tool: str, settings: "Settings", env: Mapping[str, str]) -> str | None:
    return None if settings.memory.enabled else "memory.enabled is false"
