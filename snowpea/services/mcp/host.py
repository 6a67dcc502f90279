"""Starts each server on its first call, shares it, and holds back one that keeps failing."""

import logging
from functools import partial

import trio
from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.home import Home
from snowpea.config.mcp.catalogue import Catalogue, keep_catalogue
from snowpea.config.mcp.launch import Launch
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link
from snowpea.rpc.notifications import McpChanged
from snowpea.rpc.services import mcp as calls
from snowpea.services.hosting import Host
from snowpea.services.mcp.connection import Connection, Forgotten
from snowpea.services.mcp.replies import Question, ask

MAX_RUNNING = 32
MAX_PAUSE_SEC = 300


class Setback(Struct, frozen=True):
    part: str
    failure: RpcError
    pause_sec: float
    until: float


class McpHost(Host):
    def __init__(self, home: Home, nursery: trio.Nursery, supervisor: Link) -> None:
        super().__init__(home, nursery, supervisor)
        logging.disable()  # the SDK logs whole URLs and messages, which may hold secrets
        self._current: dict[str, Connection] = {}  # by `Launch.instance`, as are the setbacks
        self._setbacks: dict[str, Setback] = {}
        self._running: set[Connection] = set()

    async def on_ask(self, _: str | None, params: Question) -> calls.Reply:
        try:
            return await self._ask(params)
        except Forgotten:
            return await self._ask(params)

    async def on_inspect(self, _: str | None, params: calls.Inspect) -> Catalogue:
        if params.afresh:
            self._setbacks.pop(params.launch.instance, None)
        try:
            return await _listed(self._connection(params.launch), params.afresh)
        except Forgotten:
            return await _listed(self._connection(params.launch), afresh=False)

    async def on_probe(self, _: str | None, params: calls.Probe) -> Catalogue:
        connection = self._start(params.launch)
        try:
            return await _listed(connection, afresh=False)
        finally:
            connection.retire()

    async def on_states(self, _: str | None, params: calls.States) -> dict[str, calls.State]:
        return {each.launch.identity: each.state for each in self._current.values()}

    async def on_stop(self, _: str | None, params: calls.Stop) -> None:
        parts = set(params.parts)
        self._setbacks = {k: each for k, each in self._setbacks.items() if each.part not in parts}
        for part in parts:
            self.report(part, None)
        ending = [each for each in self._running if each.launch.origin.part in parts]
        self._current = {key: each for key, each in self._current.items() if each not in ending}
        await _end(ending)

    def may_rest(self) -> bool:
        return not self._running

    async def close(self) -> None:
        await _end(list(self._running))

    async def _ask(self, question: Question) -> calls.Reply:
        connection = self._connection(question.launch)
        reply = await connection.use(partial(ask, question=question))
        return replace(reply, text=connection.mask(reply.text))

    def _connection(self, launch: Launch) -> Connection:
        key = launch.instance
        if (connection := self._current.get(key)) and connection.is_usable:
            connection.launch = launch  # its time limits may have changed
            return connection
        if (setback := self._setbacks.get(key)) and trio.current_time() < setback.until:
            raise RpcError(setback.failure.code, setback.failure.message)
        connection = self._current[key] = self._start(launch)
        self._announce(connection)
        return connection

    def _start(self, launch: Launch) -> Connection:
        usable = [each for each in self._running if each.is_usable]
        if len(usable) >= MAX_RUNNING:
            if not (idle := [each for each in usable if not each.users]):
                raise RpcError("overloaded", f"{MAX_RUNNING} MCP servers are busy; try again")
            min(idle, key=lambda each: each.last_used).retire()
        connection = Connection(launch, self._on_change)
        self._running.add(connection)
        self.nursery.start_soon(connection.run)
        return connection

    def _on_change(self, connection: Connection) -> None:
        launch, key = connection.launch, connection.launch.instance
        if connection.state == "ready" and connection.catalogue:
            keep_catalogue(self.home, launch, connection.catalogue)
        if connection.closed.is_set():
            self._running.discard(connection)
        if self._current.get(key) is not connection:
            return
        if connection.closed.is_set():
            del self._current[key]
        if connection.error and not connection.catalogue:
            self._hold_back(connection)
        else:
            self._setbacks.pop(key, None)
        self._announce(connection)

    def _hold_back(self, connection: Connection) -> None:
        """For twice as long each time, and at least as long as the attempt kept callers waiting."""
        key, now = connection.launch.instance, trio.current_time()
        kept = {k: each for k, each in self._setbacks.items() if now < each.until + MAX_PAUSE_SEC}
        doubled = 2 * kept[key].pause_sec if key in kept else 1
        pause = min(max(doubled, now - connection.started_at), MAX_PAUSE_SEC)
        setback = Setback(connection.launch.origin.part, connection.failure(), pause, now + pause)
        self._setbacks = kept | {key: setback}

    def _announce(self, connection: Connection) -> None:
        origin, state, error = connection.launch.origin, connection.state, connection.error
        if not origin.scope:
            return
        if state != "starting":
            self.report(origin.part, error)
        tools = connection.catalogue.tools if connection.catalogue else []
        count = sum(connection.launch.offers(tool.name) for tool in tools)
        self.broadcast(McpChanged(origin.name, origin.scope, state, count, error))


async def _listed(connection: Connection, afresh: bool) -> Catalogue:
    async def known(_: object) -> Catalogue:
        assert connection.catalogue
        return connection.catalogue

    return await connection.use(connection.relist if afresh and connection.catalogue else known)


async def _end(connections: list[Connection]) -> None:
    """One that is still in a call ends after that."""
    for connection in connections:
        connection.retire()
    for connection in connections:
        if not connection.users:
            await connection.closed.wait()
