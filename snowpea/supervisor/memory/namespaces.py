"""Whose a memory is."""

import os
from typing import TYPE_CHECKING

import apsw
import trio
from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.projects.folders import find_root
from snowpea.config.projects.trust import identity_of
from snowpea.rpc.methods.memory import MemoryScope
from snowpea.supervisor.store.database import Database

if TYPE_CHECKING:
    from snowpea.supervisor.sessions.session import Session

GLOBAL = "default"


class Viewer(Struct, frozen=True):
    """The namespaces, beside the global one, that someone sees."""

    project: str | None
    agent: str | None

    @classmethod
    async def of(cls, database: Database, session: "Session") -> "Viewer":
        """A child sees what its root sees."""
        top = session.top
        project = await trio.to_thread.run_sync(identity_of, top.root)
        agent = await database.read(of_session, top.record.agent, top.record.created_at)
        return cls(f"project:{project}", agent)

    @property
    def own(self) -> str | None:
        return self.agent or self.project

    def namespaces(self, scope: str = "all") -> list[str]:
        seen = {"agent": self.agent, "project": self.project, "global": GLOBAL}
        return [
            namespace for name, namespace in seen.items() if namespace and scope in (name, "all")
        ]


def of_project(directory: str | None, user_home: str) -> str | None:
    """One for all of a repository's worktrees. The directory may be gone."""
    if directory is None:
        return None
    if not os.path.isabs(directory) or "\0" in directory:
        raise ConfigError(f"{directory!r} is not an absolute path")
    return f"project:{identity_of(find_root(os.path.realpath(directory), user_home))}"


def of_agent(name: str | None) -> str | None:
    return f"agent:{name.strip().lower()}" if name and name.strip() else None


def of_session(database: apsw.Connection, agent: str | None, created_at: int) -> str | None:
    """Only a named agent has one. A mere definition serves many projects, which must stay apart."""
    query = "SELECT 1 FROM named_agents WHERE name = ? AND record ->> 'created_at' <= ?"
    is_named = agent and database.execute(query, (agent.strip().lower(), created_at)).get
    return of_agent(agent) if is_named else None


def parse(text: str | None, user_home: str) -> str:
    kind, _, name = (text or GLOBAL).partition(":")
    if kind in (GLOBAL, "global") and not name:
        return GLOBAL
    found = of_project(name, user_home) if kind == "project" else kind == "agent" and of_agent(name)
    if not found:
        raise ConfigError(f"{text!r} is not `default`, `project:DIRECTORY` or `agent:NAME`")
    return found


def describe(namespace: str) -> tuple[MemoryScope, str | None, str | None]:
    """Its scope, project and agent."""
    kind, _, name = namespace.partition(":")
    if kind == "project":
        return "project", name, None
    return ("agent", None, name) if kind == "agent" else ("global", None, None)
