"""The supervisor: its parts, its start and its stop."""

import contextlib
import gc
import os
import secrets
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar, TypeVarTuple, cast
from weakref import WeakSet

import trio

from snowpea import PROTOCOL_VERSION, __version__
from snowpea.config.build import build_id
from snowpea.config.errors import ConfigError
from snowpea.config.files import write_atomically, write_document
from snowpea.config.home import MARKER_VARIABLE, Home
from snowpea.config.settings.schema import Settings
from snowpea.config.settings.snapshot import Snapshot, load_snapshot
from snowpea.rpc.errors import RpcError
from snowpea.rpc.notifications import Notification
from snowpea.rpc.wire import iso_time, now_ms
from snowpea.supervisor import residents
from snowpea.supervisor.clients.front_door import FrontDoor
from snowpea.supervisor.clients.peer import Peer, notification_frame
from snowpea.supervisor.configuration import Configuration
from snowpea.supervisor.handlers import dispatch
from snowpea.supervisor.keep_alive import KeepAlive
from snowpea.supervisor.log import Log
from snowpea.supervisor.parts import Part
from snowpea.supervisor.processes.pool import REINSTALLED, Pool
from snowpea.supervisor.processes.sweeper import Sweeper
from snowpea.supervisor.processes.template import Template, TemplateProcess
from snowpea.supervisor.processes.utility import Utility
from snowpea.supervisor.processes.vitals import Vitals
from snowpea.supervisor.sessions import session_files
from snowpea.supervisor.sessions.session_host import SessionHost
from snowpea.supervisor.sessions.sessions import Sessions
from snowpea.supervisor.store import sessions as stored
from snowpea.supervisor.store.database import Database
from snowpea.supervisor.store.schema import Opened, open_database
from snowpea.supervisor.turns.asking import Asking
from snowpea.supervisor.turns.turns import Turns

if TYPE_CHECKING:
    from snowpea.supervisor.gateways.hub import Gateways
    from snowpea.supervisor.processes.backends import Backends
    from snowpea.supervisor.processes.services import Services

Arguments = TypeVarTuple("Arguments")
SomePart = TypeVar("SomePart", bound=Part)

HOME_CHECK_SEC = 2
FIRST_UPDATE_CHECK_SEC = 600
UPDATE_CHECK_SEC = 6 * 3600  # the answer itself is kept for a day
CLOSE_SEC = 7
FAREWELL_SEC = 1


def run(home: Home, template: TemplateProcess, on_ready: Callable[[], None]) -> None:
    snapshot = load_snapshot(home)
    opened = open_database(home.database)
    if opened.unclean:
        session_files.tidy(home)
    token = _token(home)
    sys.setswitchinterval(0.001)  # how long the writer's thread may wait for each of its steps
    gc.freeze()
    gc.enable()

    async def serve() -> None:
        async with trio.open_nursery() as nursery:
            daemon = Daemon(home, token, snapshot, opened, template, nursery)
            await daemon.serve(on_ready)
            nursery.cancel_scope.cancel()
        daemon.database.close()
        daemon.log.write()

    trio.run(serve)


class Daemon:
    def __init__(
        self,
        home: Home,
        token: str,
        snapshot: Snapshot,
        opened: Opened,
        template: TemplateProcess,
        nursery: trio.Nursery,
    ) -> None:
        self.home = home
        self.token = token
        self._nursery = nursery
        self.build = build_id()
        self.started_at = iso_time(now_ms())
        self.peers: set[Peer] = set()
        self.is_cutting_off = False
        self.writers: WeakSet[SessionHost] = WeakSet()  # whose tools may be changing files now
        self._may_return = True
        self._held = {path: os.stat(path) for path in (home.lock, home.database)}
        self._opened = opened
        self.parts: dict[type, Part] = {}
        self._stop_requested = trio.Event()
        self._draining = trio.CancelScope()

        self.log = Log(home.daemon_log, self.secrets)
        self.configuration = Configuration(self, snapshot)
        self.database = Database(home.database, opened, self._on_full)
        self.keep_alive = KeepAlive(
            lambda: self.settings.daemon.idle_timeout_sec,
            lambda: self.stop("idle", may_return=True),
        )
        self.sessions = Sessions(
            self, stored.last_key(opened.reader), stored.count_crashes(opened.reader)
        )
        self.sweeper = Sweeper(home, self._is_live)
        self.pool = Pool(self, Template(home, template, nursery, self.log))
        self.vitals = Vitals(self)
        self.utility = Utility(self)
        self.turns = Turns(self)
        self.asking = Asking(self)
        self.front_door = FrontDoor(self)

    @property
    def settings(self) -> Settings:
        return self.configuration.snapshot.settings

    @property
    def backends(self) -> "Backends":
        from snowpea.supervisor.processes.backends import Backends

        return self.part(Backends)

    @property
    def services(self) -> "Services":
        from snowpea.supervisor.processes.services import Services

        return self.part(Services)

    @property
    def gateways(self) -> "Gateways":
        from snowpea.supervisor.gateways.hub import Gateways

        return self.part(Gateways)

    def part(self, kind: type[SomePart]) -> SomePart:
        if kind not in self.parts:
            self.parts[kind] = kind(self)
        return cast(SomePart, self.parts[kind])

    def start(
        self, task: Callable[[*Arguments], Awaitable[object]], *arguments: *Arguments
    ) -> None:
        """Run a task whose failure is its own."""

        async def guarded() -> None:
            try:
                await task(*arguments)
            except Exception as error:
                self.log.error("a task failed", exc_info=error)

        self._nursery.start_soon(guarded)

    def secrets(self) -> list[str]:
        credentials = self.configuration.snapshot.credentials.values()
        return [self.token, *(secret for each in credentials for secret in each.secrets)]

    def broadcast(self, notification: Notification, skip: Peer | None = None) -> None:
        frame = notification_frame(notification)
        for peer in self.peers:
            if peer is not skip:
                peer.outbox.put(frame)

    def on_settings_changed(self) -> None:
        """Or the credentials."""
        for part in list(self.parts.values()):
            part.on_settings_changed()
        residents.wake_for_settings(self)

    def failed_parts(self) -> dict[str, str]:
        parts = {"workers": self.pool.boot_failure}
        for loaded in self.parts.values():
            parts |= loaded.failures()
        if self.database.is_full:
            parts["storage"] = self._storage_full().message
        elif self._opened.set_aside:
            parts["storage"] = f"state.db was damaged; it is now {self._opened.set_aside}"
        return {part: cause for part, cause in parts.items() if cause}

    def internal_error(self, error: BaseException) -> RpcError:
        self.log.error("internal error", exc_info=error)
        return RpcError("internal", f"{type(error).__name__}; see {self.home.daemon_log}")

    def as_rpc_error(self, error: Exception) -> RpcError:
        return error if isinstance(error, RpcError) else self.internal_error(error)

    def require_open(self) -> None:
        """New work must not mix the code that is loaded with another that is now on disk."""
        if build_id() != self.build:
            busy = any(session.current for session in self.sessions.live.values())
            if busy or any(worker.state == "background" for worker in self.pool.workers):
                raise RpcError("worker_failed", REINSTALLED)
            self.stop("snowpea was reinstalled", may_return=True)
        if self._stop_requested.is_set():
            code = "restarting" if self._may_return else "stopping"
            raise RpcError(code, "the daemon is stopping")

    async def require_room(self) -> None:
        if not await self.database.has_room():
            raise self._storage_full()

    def stop(self, cause: str, drain_sec: float = 0, *, may_return: bool = False) -> None:
        """With `may_return`, a client that arrives meanwhile may start another daemon."""
        self._may_return &= may_return
        self.log.info("stopping", cause=cause, drain_sec=drain_sec)
        self._draining.deadline = min(self._draining.deadline, trio.current_time() + drain_sec)
        self._stop_requested.set()

    async def serve(self, on_ready: Callable[[], None]) -> None:
        alarms = (self.keep_alive.alarm, self.pool.refill, self.sessions.alarm)
        for part in (self.database, self.front_door, self.sweeper, *alarms):
            self._nursery.start_soon(part.run)
        for run in (self.vitals.run, self.log.run):
            self._nursery.start_soon(self._run_despite_shortages, run)
        await self._nursery.start(self._watch_signals)
        residents.wake_at_start(self, self._opened.reader)
        self.keep_alive.restart_countdown()
        self.pool.keep_spares(1)  # for the turn that most likely started us
        if self._opened.unclean:
            self.sweeper.request()
        self._publish()
        on_ready()
        self._nursery.start_soon(self._watch_home)
        self.start(self._check_for_updates)
        self.log.info("started", pid=os.getpid(), version=__version__, **self.failed_parts())
        await self._stop_requested.wait()
        await self._wind_down()

    async def _run_despite_shortages(self, run: Callable[[], Awaitable[None]]) -> None:
        """For parts that import late, which fails while no descriptor is free."""
        while True:
            try:
                await run()
            except OSError as error:
                self.log.error("a part will start again", cause=str(error))

    async def _wind_down(self) -> None:
        for part in list(self.parts.values()):
            part.on_stopping()
        with self._draining:
            for session in list(self.sessions.live.values()):
                async with session.admission:
                    settled = session.settled
                await settled.wait()
        self.is_cutting_off = True
        self.front_door.close()
        if self._has_home():
            with contextlib.suppress(OSError):
                os.unlink(self.home.daemon_json)
        with trio.move_on_after(CLOSE_SEC):
            async with trio.open_nursery() as closing:
                for session in self.sessions.live.values():
                    closing.start_soon(self.sessions.close, session)
            await self.database.flush()
        await self.pool.stop()
        async with trio.open_nursery() as stopping:
            for part in self.parts.values():
                stopping.start_soon(part.stop)
        if self.sessions.live:  # closing ran out of time
            self.sessions.live.clear()
            self.sweeper.request()
        await self.sweeper.catch_up()
        with trio.move_on_after(FAREWELL_SEC):
            for peer in list(self.peers):
                if peer.connected:
                    await peer.outbox.wait_until_sent()

    def _is_live(self, marker_name: str) -> bool:
        if marker_name.startswith("daemon-"):  # a later one is waiting to take over
            return self.home.marker(marker_name) >= os.environ[MARKER_VARIABLE]
        session = self.sessions.live.get(marker_name.partition(".")[0])
        return session is not None and session.marker_name == marker_name

    def _publish(self) -> None:
        hint = {
            "port": self.front_door.port,
            "pid": os.getpid(),
            "token": self.token,
            "startedAt": self.started_at,
            "protocolVersion": PROTOCOL_VERSION,
            "version": __version__,
        }
        write_document(self.home.daemon_json, hint, sync=False)

    def _republish(self) -> None:
        if not (self.is_cutting_off or os.path.exists(self.home.daemon_json)):
            with contextlib.suppress(ConfigError):
                self._publish()

    def _storage_full(self) -> RpcError:
        return RpcError("storage_full", f"cannot write {self.home.database}: is the disk full?")

    def _on_full(self) -> None:
        self.log.error("cannot write the database")
        self.turns.fail_all(self._storage_full())

    def _has_home(self) -> bool:
        try:
            return all(os.path.samestat(os.stat(path), held) for path, held in self._held.items())
        except OSError:
            return False

    async def _watch_home(self) -> None:
        while self._has_home():
            self._republish()
            await trio.sleep(HOME_CHECK_SEC)
        self.stop("its home or database was deleted")

    async def _check_for_updates(self) -> None:
        await trio.sleep(FIRST_UPDATE_CHECK_SEC)  # a daemon of one CI step never gets to it
        while True:
            with contextlib.suppress(RpcError):
                await dispatch(self, None, "system.checkUpdate", b'{"unasked": true}')
            await trio.sleep(UPDATE_CHECK_SEC)

    async def _watch_signals(self, task_status: trio.TaskStatus[None]) -> None:
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
            task_status.started()
            async for number in signals:
                self.stop(signal.Signals(number).name)


def _token(home: Home) -> str:
    """Kept across restarts, so that clients can reconnect."""
    with contextlib.suppress(FileNotFoundError), open(home.token, errors="replace") as file:
        if len(token := file.read().strip()) >= 32:
            os.chmod(home.token, 0o600)
            return token
    token = secrets.token_urlsafe(32)
    write_atomically(home.token, token, sync=False)
    return token
