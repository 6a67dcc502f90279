"""What an agent's definition means for a session: its role, its model and its limits."""

from typing import get_args

import trio
from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.agents import AgentDefinition, load_agents
from snowpea.config.extensions.models import pin_written
from snowpea.config.extensions.places import look_up, search_order
from snowpea.config.home import Home
from snowpea.config.models.choice import Pin
from snowpea.config.models.endpoint import Route, Thinking
from snowpea.config.models.routing import routing_of
from snowpea.config.permissions.tool_names import ToolRule
from snowpea.config.projects.project import Project
from snowpea.config.settings.schema import Settings
from snowpea.config.settings.snapshot import Snapshot
from snowpea.rpc.pipe import Role

LISTED = 40


class Catalogue(Struct, frozen=True):
    definitions: dict[str, AgentDefinition]
    notices: list[str]  # of the files that were skipped

    @classmethod
    async def load(
        cls, home: Home, env: dict[str, str], root: str | None, workdir: str | None
    ) -> "Catalogue":
        def read() -> Catalogue:
            notices: list[str] = []
            places = search_order(home, env.get("HOME", "/"), root, workdir, notices)
            return cls(load_agents(places, notices), notices)

        return await trio.to_thread.run_sync(read)

    def get(self, name: str) -> AgentDefinition | None:
        return look_up(self.definitions, name)

    def require(self, name: str) -> AgentDefinition:
        if found := self.get(name):
            return found
        known = ", ".join(each.name for each in list(self.definitions.values())[-LISTED:])
        causes = (f". {each}" for each in self.notices if name.strip().lower() in each.lower())
        raise ConfigError(
            f"there is no agent {name[:100]!r}; choose one of {known}{next(causes, '')}"
        )


def role_of(agent: AgentDefinition) -> Role:
    only = None if agent.tools is None else our_tools(agent.tools)
    return Role(agent.prompt, only, our_tools(agent.disallowed_tools), agent.skills)


def our_tools(written: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(tool for each in written if (tool := ToolRule.parse(each).tool))


def pin_of(
    agent: AgentDefinition, snapshot: Snapshot, project: Project, env: dict[str, str], usual: Pin
) -> Pin:
    """The profile that is assigned to it, or else the model that its file names, or `usual`."""
    routing = routing_of(snapshot.settings, project)
    assigned = {name.lower(): profile for name, profile in routing.agents.items()}
    wanted = assigned.get(agent.name.lower()) or agent.model
    return pin_written(snapshot, project, env, wanted, agent.effort, usual)


def with_thinking(routes: list[Route], agent: AgentDefinition) -> list[Route]:
    wanted = {"true": "on", "false": "off"}.get(agent.thinking or "", agent.thinking)
    if wanted not in get_args(Thinking):
        return routes
    return [replace(each, endpoint=replace(each.endpoint, thinking=wanted)) for each in routes]


def rounds_of(agent: AgentDefinition | None, settings: Settings) -> int | None:
    given = settings.agents.tool_rounds
    rounds = {"default": given} if isinstance(given, int) else given
    by_name = {name.lower(): count for name, count in rounds.items()}
    own = (by_name.get(agent.name.lower()) or agent.max_rounds) if agent else None
    return own or by_name.get("default")
