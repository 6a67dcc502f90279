"""Tells the model, as a turn starts or after a compaction, what else it can draw on."""

import os

from snowpea.config.layers import MCP_FILE, claude_home, claude_state_file
from snowpea.config.project import folders_down
from snowpea.workers.state import SessionState
from snowpea.workers.tools.finding import ToolSearch

# Every skill, agent, plugin and MCP server that comes from a file lies behind one of these.
_IN_THE_HOME = ("skills", "commands", "agents", "plugins", MCP_FILE)
_IN_A_PROJECT = (".snowpea", ".claude", MCP_FILE)


async def introduce(state: SessionState) -> None:
    can_search = state.prefix.offers(ToolSearch.name)
    if can_search and (categories := state.toolbox.categories()):
        state.tell("kits", f"tool_search finds tools for: {', '.join(categories)}.")
    if _may_have_extensions(state):
        from snowpea.workers.extensions.index import tell_skills
        from snowpea.workers.notes.agents import introduce_agents
        from snowpea.workers.notes.mcp_servers import introduce_servers

        if can_search:
            await introduce_servers(state)
        tell_skills(state)
        await introduce_agents(state)
    for topic, text in state.order.notes.items():
        if topic not in state.history.told:
            state.tell(topic, text)


def _may_have_extensions(state: SessionState) -> bool:
    """Or had some, whose going the model must hear of."""
    home, order, told = state.workspace.home, state.order, state.history.told
    if order.settings.mcp.servers or order.role.skills or "skills" in told or "mcp" in told:
        return True
    if claude_home(home, state.user_home) or claude_state_file(home, state.user_home):
        return True
    folders = folders_down(*state.sites.host_places)
    paths = [f"{folder}/{name}" for folder in folders for name in _IN_A_PROJECT]
    paths += [f"{home.path}/{name}" for name in _IN_THE_HOME]
    return any(os.access(path, os.F_OK) for path in paths)
