"""Whether a session has any extension, told without loading the code that reads them."""

import os

from snowpea.config.projects.folders import (
    MCP_FILE,
    claude_state_file,
    folders_down,
    personal_folders,
)
from snowpea.workers.state import SessionState

SKILLS_TOPIC, MCP_TOPIC = "skills", "mcp"
SKILL_PROBLEMS = "skill problems"  # a fact: the mark of those that the user was warned of

_KINDS = ("skills", "commands", "agents", "plugins")


def may_have_extensions(state: SessionState) -> bool:
    """False only if there is no skill, agent, plugin or MCP server, nor one to take back."""
    order, history, home = state.order, state.history, state.workspace.home
    if order.role.skills or order.settings.mcp.servers:
        return True
    if history.told.keys() & {SKILLS_TOPIC, MCP_TOPIC} or history.memory.facts.get(SKILL_PROBLEMS):
        return True
    user_home, project = state.user_home, folders_down(*state.sites.host_places)
    places = personal_folders(home, user_home)
    places += [f"{folder}/{name}" for folder in project for name in (".claude", ".snowpea")]
    paths = [f"{place}/{kind}" for place in places for kind in _KINDS]
    paths += [f"{folder}/{MCP_FILE}" for folder in (home.path, *project)]
    is_found = any(os.access(path, os.F_OK) for path in paths)
    return is_found or bool(claude_state_file(home, user_home))
