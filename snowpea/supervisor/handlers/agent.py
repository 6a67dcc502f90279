from collections.abc import Iterator
from typing import TYPE_CHECKING

import trio

from snowpea.config.extensions.agent_writing import write_agent
from snowpea.config.extensions.teams import rosters_of, stages_of
from snowpea.config.projects.project import Project
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import agent as methods
from snowpea.rpc.methods.agent import AgentRow
from snowpea.rpc.methods.sessions import Prompt
from snowpea.rpc.pipe import Converse, RunChild, UserInput
from snowpea.rpc.wire import new_id
from snowpea.supervisor.agents import Catalogue
from snowpea.supervisor.children.running import start_child
from snowpea.supervisor.handlers.sessions import followed
from snowpea.supervisor.named_agents import NamedAgents
from snowpea.supervisor.sessions.session import Session, Turn
from snowpea.supervisor.store.sessions import brief
from snowpea.supervisor.turns.intake import masked, prepare

if TYPE_CHECKING:
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon


async def on_list(
    daemon: "Daemon", caller: "Peer | Session | None", params: methods.ListAgents
) -> methods.AgentList:
    session = _session(daemon, caller, params.session_id)
    workdir, project = await _project(daemon, session, params.workdir)
    env = daemon.configuration.environment(session.first_visit.env if session else None)
    catalogue = await Catalogue.load(daemon.home, env, project.root if project else None, workdir)
    definitions = [
        AgentRow(each.name, each.description, each.source, "definition", each.path)
        for _, each in sorted(catalogue.definitions.items())
    ]
    named = await daemon.part(NamedAgents).rows()
    rows = [*definitions, *_teams(daemon, project), *named, *_subagents(daemon)]
    return methods.AgentList(rows, catalogue.notices)


async def on_spawn(daemon: "Daemon", peer: "Peer", params: methods.Spawn) -> methods.Spawned:
    if not (meant := _session(daemon, peer, params.session_id)):
        raise RpcError("invalid_params", "a subagent needs a session; give a sessionId")
    session = followed(daemon, peer, meant.id)
    if session.child:
        raise RpcError("invalid_params", "that session is a subagent; spawn from its root")
    if len(session.children) >= (most := daemon.settings.agents.max_per_turn):
        message = f"the session has {most} unfinished subagents (agents.maxPerTurn)"
        raise RpcError("overloaded", message)
    await daemon.require_room()
    task = masked(daemon, session, peer, params.task)
    turn = Turn(new_id("t"), "", peer, session.visits[peer])  # gives the terms, and never runs
    await prepare(daemon, session, turn, Converse(UserInput(task)), Prompt(session.id, task))
    order = RunChild(new_id("a"), task, params.name, model=params.model, team_only=True)
    return methods.Spawned((await start_child(daemon, session, turn, order)).id)


async def on_create(
    daemon: "Daemon", caller: "Peer | Session | None", params: methods.CreateAgent
) -> methods.AgentCreated:
    if isinstance(caller, Session) and (params.named or params.workdir):
        raise RpcError("mode_denied", "a session may only define an agent, in its own project")
    if isinstance(caller, Session) and caller.record.mode == "plan":
        raise RpcError("mode_denied", "plan mode does not allow writing an agent's file")
    session = _session(daemon, caller, params.session_id)
    workdir, project = await _project(daemon, session, params.workdir)
    if params.named:
        return await daemon.part(NamedAgents).create(params, workdir)
    folder = f"{project.root}/.snowpea" if project else daemon.home.path
    name, path = await trio.to_thread.run_sync(
        write_agent, folder, params.name, params.description, params.prompt, params.tools
    )
    return methods.AgentCreated(name, path)


def _session(
    daemon: "Daemon", caller: "Peer | Session | None", session_id: str | None
) -> Session | None:
    if isinstance(caller, Session):
        return caller
    if session_id:
        return daemon.sessions.get(session_id)
    return caller.latest_session if caller else None


async def _project(
    daemon: "Daemon", session: Session | None, workdir: str | None
) -> tuple[str | None, Project | None]:
    if workdir:
        return (await daemon.configuration.open_project(workdir))[:2]
    if session:
        return session.top.record.workdir, await daemon.configuration.project_of(session.top)
    await daemon.configuration.reload()
    return None, None


def _teams(daemon: "Daemon", project: Project | None) -> Iterator[AgentRow]:
    rosters = rosters_of(daemon.settings, project or Project("", []))
    for name, members in rosters.teams.items():
        row = AgentRow(name, ", ".join(members), "settings", "team")
        row.active, row.agents, row.stages = name == rosters.active, members, stages_of(members)
        yield row


def _subagents(daemon: "Daemon") -> Iterator[AgentRow]:
    for parent in daemon.sessions.live.values():
        for child in parent.children.values():
            agent = child.setup.agent
            yield AgentRow(
                name=child.name,
                description=child.title,
                source=agent.source if agent else "builtin",
                kind="subagent",
                session_id=child.session_id,
                agent_id=child.id,
                status="running" if child.turn.worker else "queued",
                task=brief(child.order.task),
                parent_session_id=parent.id,
            )
