"""Lasting agents. Each has a definition, one session, a memory, and its jobs and channels."""

import contextlib
import os
from collections import defaultdict
from typing import TYPE_CHECKING

import apsw
import msgspec
import trio
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.agent_writing import write_agent
from snowpea.config.permissions.rules import Mode
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.agent import AgentCreated, AgentRow, CreateAgent
from snowpea.rpc.methods.sessions import Create
from snowpea.rpc.methods.system import KeepAliveReason
from snowpea.rpc.wire import iso_time, now_ms
from snowpea.supervisor.agents import Catalogue
from snowpea.supervisor.clients.local_peer import local_peer
from snowpea.supervisor.memory import conversations, entries, namespaces
from snowpea.supervisor.memory.memory import Memory
from snowpea.supervisor.parts import Part
from snowpea.supervisor.store import sessions as stored

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon
    from snowpea.supervisor.gateways.bindings import Binding
    from snowpea.supervisor.scheduler.scheduler import Scheduler

MAX_AGENTS = 1000


class NamedAgent(msgspec.Struct, frozen=True):
    name: str
    description: str
    path: str | None  # of its definition
    owns_file: bool  # that was written for it
    workdir: str
    mode: Mode | None
    created_at: int
    session_id: str = ""


class NamedAgents(Part):
    def __init__(self, daemon: "Daemon") -> None:
        super().__init__(daemon)
        self._agents: dict[str, NamedAgent] = {}  # by name, in lower case
        self._loaded = trio.Event()
        self._changing = trio.Lock()
        daemon.start(self._load)

    async def get(self, name: str) -> NamedAgent:
        await self._loaded.wait()
        if agent := self._agents.get(name.strip().lower()):
            return agent
        known = ", ".join(each.name for each in list(self._agents.values())[:20])
        advice = f"choose from {known}" if known else "`snowpea agent create` makes one"
        raise RpcError("not_found", f"there is no named agent {name[:100]!r}; {advice}")

    async def mode_of(self, name: str) -> Mode | None:
        """None for a mere definition, too."""
        await self._loaded.wait()
        agent = self._agents.get(name.strip().lower())
        return agent.mode if agent else None

    async def create(self, params: CreateAgent, workdir: str | None) -> AgentCreated:
        """With no description, the definition of that name becomes a named agent."""
        if workdir is None:
            raise ConfigError("a named agent needs a directory to work in; give a workdir")
        await self._loaded.wait()
        await self._daemon.require_room()
        async with self._changing:
            if len(self._agents) >= MAX_AGENTS:
                raise RpcError("overloaded", f"there are {MAX_AGENTS} named agents already")
            self._require_free(params.name or "")
            agent = await self._define(params, workdir)
            try:
                self._require_free(agent.name)
                agent = await self._with_new_session(agent)
            except Exception:
                await trio.to_thread.run_sync(_remove_own_file, agent)
                raise
        return AgentCreated(agent.name, agent.path, agent.session_id)

    async def session_of(self, name: str) -> str:
        """A new one, if the last has been deleted."""
        async with self._changing:
            agent = await self.get(name)
            if agent.session_id in self._daemon.sessions.live:
                return agent.session_id
            if not await self._daemon.database.read(stored.find, agent.session_id, None):
                agent = await self._with_new_session(agent)
        return agent.session_id

    async def renew(self, name: str) -> str:
        async with self._changing:
            old = await self.get(name)
            new = await self._with_new_session(old)
        await self._close(old)
        return new.session_id

    async def delete(self, name: str, *, keep_memories: bool) -> None:
        daemon = self._daemon
        async with self._changing:
            agent = await self.get(name)
            for binding in (await self._bindings())[agent.name]:
                await self._daemon.gateways.unbind(binding)
            await self._scheduler().cancel_those_of(agent.name)
            del self._agents[agent.name.lower()]
            async with daemon.part(Memory).indexing:
                daemon.database.write(_delete, agent.name, keep_memories)
                await daemon.database.flush()
            await trio.to_thread.run_sync(_remove_own_file, agent)
            daemon.keep_alive.remove("agent", agent.name)
        await self._close(agent)

    async def rows(self) -> list[AgentRow]:
        await self._loaded.wait()
        if not self._agents:
            return []
        bindings, jobs = await self._bindings(), defaultdict[str, list[str]](list)
        for job in await self._scheduler().jobs():
            jobs[(job.order.agent or "").strip().lower()].append(job.id)
        agents = list(self._agents.items())
        return [await self._row(agent, bindings[agent.name], jobs[key]) for key, agent in agents]

    async def _row(self, agent: NamedAgent, bindings: list["Binding"], jobs: list[str]) -> AgentRow:
        channels, session_id = [each.source_name for each in bindings], None
        with contextlib.suppress(ConfigError, RpcError):  # as when its directory is gone too
            session_id = await self.session_of(agent.name)
        return AgentRow(
            name=agent.name,
            description=agent.description,
            source="daemon",
            kind="named",
            path=agent.path,
            session_id=session_id,
            namespace=namespaces.of_agent(agent.name),
            workdir=agent.workdir,
            channel=next(iter(channels), None),
            channels=channels,
            bindings=[each.id for each in bindings],
            jobs=jobs,
        )

    async def _define(self, params: CreateAgent, workdir: str) -> NamedAgent:
        daemon, is_new = self._daemon, bool(params.description.strip() or not params.name)
        name = params.name or ""
        env = daemon.configuration.fixed_environment()
        root = (await daemon.configuration.open_project(workdir))[1].root
        if is_new:
            if (await Catalogue.load(daemon.home, env, root, workdir)).get(name):
                raise ConfigError(f"{name} has a definition; give no description to use that one")
            # In the home, so that its jobs find it from any directory.
            fields = (params.name, params.description, params.prompt, params.tools)
            name, _ = await trio.to_thread.run_sync(write_agent, daemon.home.path, *fields)
        found = (await Catalogue.load(daemon.home, env, root, workdir)).require(name)
        owns_file = is_new and found.path == f"{daemon.home.path}/agents/{name}.md"
        return NamedAgent(
            found.name, found.description, found.path, owns_file, workdir, params.mode, now_ms()
        )

    def _require_free(self, name: str) -> None:
        if name.strip().lower() in self._agents:
            raise ConfigError(f"there is a named agent {name!r} already")

    async def _with_new_session(self, agent: NamedAgent) -> NamedAgent:
        params = Create(workdir=agent.workdir, mode=agent.mode, kind="agent", agent=agent.name)
        async with local_peer(self._daemon) as peer:
            agent = replace(agent, session_id=(await peer.call(params)).session_id)
        self._daemon.database.write(_save, agent)
        self._keep(agent)
        await self._daemon.database.flush()
        return agent

    async def _close(self, agent: NamedAgent) -> None:
        if session := self._daemon.sessions.live.get(agent.session_id):
            await self._daemon.sessions.close(session)

    async def _load(self) -> None:
        try:
            for agent in await self._daemon.database.read(_all):
                self._keep(agent)
        finally:
            self._loaded.set()

    def _keep(self, agent: NamedAgent) -> None:
        self._agents[agent.name.lower()] = agent
        reason = KeepAliveReason("agent", agent.name, agent.workdir, iso_time(agent.created_at))
        self._daemon.keep_alive.add(reason)

    async def _bindings(self) -> defaultdict[str | None, list["Binding"]]:
        """By the name of their agent."""
        grouped = defaultdict[str | None, list["Binding"]](list)
        for binding in (await self._daemon.gateways.loaded()).bindings.values():
            grouped[binding.target.agent].append(binding)
        return grouped

    def _scheduler(self) -> "Scheduler":
        from snowpea.supervisor.scheduler.scheduler import Scheduler

        return self._daemon.part(Scheduler)


def _remove_own_file(agent: NamedAgent) -> None:
    if agent.owns_file and agent.path:
        with contextlib.suppress(OSError):
            os.unlink(agent.path)


def _all(database: apsw.Connection) -> list[NamedAgent]:
    rows = database.execute("SELECT record FROM named_agents ORDER BY name")
    return [msgspec.json.decode(record, type=NamedAgent) for (record,) in rows]


def _save(database: apsw.Connection, agent: NamedAgent) -> None:
    record = msgspec.json.encode(agent).decode()
    database.execute("REPLACE INTO named_agents VALUES (?, ?)", (agent.name.lower(), record))


def _delete(database: apsw.Connection, name: str, keep_memories: bool) -> None:
    namespace = namespaces.of_agent(name) or ""
    conversations.withdraw(database, namespace)
    if not keep_memories:
        entries.delete_namespace(database, namespace)
    database.execute("DELETE FROM named_agents WHERE name = ?", (name.lower(),))
