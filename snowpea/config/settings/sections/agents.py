from typing import Annotated

from msgspec import Meta, field

from snowpea.config.settings.sections import Count, Seconds, Section


class AgentsSettings(Section):
    models: dict[str, str] = {}  # a profile for each agent
    max_concurrent: Count = field(default=8, name="max_concurrent")  # children of one parent
    max_depth: Annotated[int, Meta(ge=1, le=20)] = 3
    max_per_turn: Count = 256  # in the whole tree
    timeout_sec: Seconds = 3600
    tool_rounds: Count | dict[str, Count] = {}  # by agent, or "default"
    teams: dict[str, list[str]] = {}
    default_team: str | None = field(default=None, name="default_team")


class ProjectAgents(Section):
    max_concurrent: Count | None = field(default=None, name="max_concurrent")
    teams: dict[str, list[str]] = {}
    active_team: str | None = None
