"""The tools that one turn may call: those of its requests, of the kits, and of MCP servers."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from snowpea.config.permissions.tool_names import MCP_PREFIX
from snowpea.rpc.pipe import Converse, Role
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.finding import ToolSearch, ToolUse
from snowpea.workers.tools.kits import KIT_OF, KITS, Kit
from snowpea.workers.tools.offers import Offer, offer_of
from snowpea.workers.tools.registry import TOOLS

if TYPE_CHECKING:
    from snowpea.workers.state import SessionState


def is_known(name: str) -> bool:
    return name in TOOLS or name in KIT_OF or name.startswith(MCP_PREFIX)


class Toolbox:
    def __init__(self, state: "SessionState") -> None:
        self._state = state
        self._order = state.order
        job = state.order.job
        self._of_the_turn = Role(only=job.tools if isinstance(job, Converse) else None)

    def allows(self, name: str) -> bool:
        """A skill or an agent's definition may narrow the choice."""
        if name in (ToolSearch.name, ToolUse.name):
            return True
        return self._order.role.allows(name) and self._of_the_turn.allows(name)

    def categories(self) -> list[str]:
        """Of the kits that have a tool to offer. Loads none of them."""
        return [kit.category for kit in KITS if any(self._active_in(kit))]

    async def on_demand(self, query: str) -> tuple[list[Offer], list[str]]:
        """With remarks on the MCP servers, such as why one offers nothing."""
        from snowpea.workers.notes.mcp_servers import may_have_servers

        offers = [
            offer
            for kit in KITS
            if (names := set(self._active_in(kit)))
            for offer in kit.offers()
            if offer.spec.name in names
        ]
        if not may_have_servers(self._state):
            return offers, []
        from snowpea.workers.kits import mcp

        theirs, remarks = await mcp.search(self._state, query)
        return offers + [each for each in theirs if self.allows(each.spec.name)], remarks

    async def find(self, name: str) -> Offer:
        listed = [spec.name for spec in self._state.prefix.tools]
        if name in listed and self._is_usual(name):
            return offer_of(TOOLS[name])
        settings = self._order.settings
        if (kit := KIT_OF.get(name)) and self.allows(name):
            if reason := kit.why_inactive(name, settings, self._order.env):
                raise ToolError(f"tool_inactive: {reason}")
            return next(each for each in kit.offers() if each.spec.name == name)
        if name.startswith(MCP_PREFIX) and self.allows(name) and settings.tools.enables("mcp"):
            from snowpea.workers.kits import mcp

            return await mcp.find(self._state, name)
        usual = ", ".join(filter(self._is_usual, listed))
        raise ToolError(f"there is no such tool; the tools are {usual}")

    def _is_usual(self, name: str) -> bool:
        enables = self._order.settings.tools.enables
        return name in TOOLS and enables(TOOLS[name].category) and self.allows(name)

    def _active_in(self, kit: Kit) -> Iterator[str]:
        settings, env = self._order.settings, self._order.env
        allowed = filter(self.allows, kit.names)
        return (name for name in allowed if not kit.why_inactive(name, settings, env))
