"""Tells the model, as a turn starts or after a compaction, what else it can draw on."""

from snowpea.workers.extensions.presence import may_have_extensions
from snowpea.workers.state import SessionState
from snowpea.workers.tools.finding import ToolSearch


async def introduce(state: SessionState) -> None:
    can_search = state.prefix.offers(ToolSearch.name)
    if can_search and (categories := state.toolbox.categories()):
        state.tell("kits", f"tool_search finds tools for: {', '.join(categories)}.")
    if may_have_extensions(state):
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
