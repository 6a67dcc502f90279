"""Whether a turn may have the subagent that it asks for, and on what terms."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.agents import AgentDefinition
from snowpea.config.extensions.models import pin_written
from snowpea.config.extensions.teams import active_team
from snowpea.config.limits import MAX_PROMPT_CHARS
from snowpea.config.models.choice import Pin
from snowpea.config.permissions.tool_names import names_tool
from snowpea.rpc.errors import RpcError
from snowpea.rpc.pipe import NEEDS_WORKTREE, Converse, Role, RunChild
from snowpea.rpc.wire import new_id
from snowpea.supervisor import agents
from snowpea.supervisor.children.child import DELEGATE, Child
from snowpea.supervisor.sessions.session import Session, Setup, Turn

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

CLAUDE_AGENTS = {"general-purpose": "", "plan": "architect"}  # its built-in ones, and ours


async def make_child(daemon: "Daemon", parent: Session, turn: Turn, order: RunChild) -> Child:
    """Raises ConfigError if it may not have it."""
    assert turn.setup
    setup, limits = turn.setup, turn.setup.snapshot.settings.agents
    depth = parent.child.depth + 1 if parent.child else 1
    if not order.task.strip():
        raise ConfigError("the task is empty")
    if len(order.task) > MAX_PROMPT_CHARS:
        raise ConfigError(f"the task is longer than {MAX_PROMPT_CHARS} characters")
    if depth > limits.max_depth:
        raise ConfigError(f"subagents nest at most {limits.max_depth} deep (agents.maxDepth)")
    top_turn = parent.child.top_turn if parent.child else turn
    agent = await _definition(daemon, parent.top, top_turn, order)
    if top_turn.descendants >= limits.max_per_turn:
        raise ConfigError(f"a turn has at most {limits.max_per_turn} subagents (agents.maxPerTurn)")
    role = _role(agent, order, setup.role, may_delegate=depth < limits.max_depth)
    pin = _pin(agent, order, setup, parent.record.pin)
    if agent and agent.isolation and not (order.in_place or order.workdir):
        _require_worktree(agent, parent, turn)
    top_turn.descendants += 1
    visit = replace(turn.visit, deny=(*turn.visit.deny, *order.deny))
    own_turn = Turn(new_id("t"), order.task, turn.peer, visit)
    return Child(order, parent, turn, own_turn, replace(setup, agent=agent, role=role), pin, depth)


def concurrency_of(child: Child) -> int:
    """How many may run at once, of it and its siblings."""
    setup = child.setup
    sections = (layer.settings.agents for layer in reversed(setup.project.layers))
    given = (each.max_concurrent for each in sections if each and each.max_concurrent)
    usual = next(given, setup.snapshot.settings.agents.max_concurrent)
    return child.parent.top.record.max_concurrent or usual


def rounds_for(child: Child) -> int:
    settings, job = child.setup.snapshot.settings, child.top_turn.job
    own = agents.rounds_of(child.setup.agent, settings) or settings.agent.max_tool_rounds
    return min(own, job.max_rounds or own) if isinstance(job, Converse) else own


async def _definition(
    daemon: "Daemon", top: Session, turn: Turn, order: RunChild
) -> AgentDefinition | None:
    assert turn.setup
    setup, name = turn.setup, (order.agent or "").strip()
    team = active_team(setup.snapshot.settings, setup.project) if order.team_only else None
    async with turn.reading:  # even with nothing to read, so that no call overtakes another
        if not (name or team):
            return None
        turn.catalogue = catalogue = turn.catalogue or await agents.Catalogue.load(
            daemon.home, setup.env, top.root, top.record.workdir
        )
    if not catalogue.get(name):
        name = CLAUDE_AGENTS.get(name.lower(), name)
    agent = catalogue.require(name) if name else None
    if team and not (agent and agent in map(catalogue.get, team[1])):
        members = ", ".join(team[1])
        raise ConfigError(f"the team {team[0]} is active, so the agent must be one of {members}")
    return agent


def _require_worktree(agent: AgentDefinition, parent: Session, turn: Turn) -> None:
    """The parent's worker makes it, since git must run on its backend and pass its gate."""
    if agent.isolation != "worktree":
        raise ConfigError(f"{agent.path}: `isolation` can only be `worktree`")
    if "plan" in (parent.record.mode, agent.mode):
        return
    if turn.worker is None:
        raise ConfigError(f"{agent.name} needs a worktree, so give it its task with /delegate")
    raise RpcError(NEEDS_WORKTREE, agent.name)


def _role(
    agent: AgentDefinition | None, order: RunChild, parents: Role, may_delegate: bool
) -> Role:
    role = agents.role_of(agent) if agent else Role()
    only = role.only
    if order.tools is not None:  # it narrows the agent's own choice, and never widens that
        asked = agents.our_tools(order.tools)
        covered = (own for own in only or () if any(names_tool(each, own) for each in asked))
        only = (*filter(role.allows, asked), *covered)
    without = (*role.without, *parents.without, *([] if may_delegate else [DELEGATE]))
    return replace(role, only=only, without=without)


def _pin(agent: AgentDefinition | None, order: RunChild, setup: Setup, parents: Pin) -> Pin:
    snapshot, project, env = setup.snapshot, setup.project, setup.env
    usual = agents.pin_of(agent, snapshot, project, env, parents) if agent else parents
    return pin_written(snapshot, project, env, (order.model or "").strip(), None, usual)
