"""The supervisor's access to settings files: off the event loop, and one change at a time."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import trio
from msgspec.structs import replace

from snowpea.config.environment import login_environment
from snowpea.config.errors import ConfigError
from snowpea.config.projects.file_rules import Change, FileRules
from snowpea.config.projects.folders import existing_directory, find_root
from snowpea.config.projects.project import Project, load_project
from snowpea.config.settings.credentials import VARIABLE_PREFIX
from snowpea.config.settings.snapshot import Snapshot, load_snapshot
from snowpea.rpc.notifications import SettingsChanged
from snowpea.supervisor.sessions.session import Session

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


class Place(NamedTuple):
    root: str
    workdir: str
    user_home: str


class Configuration:
    def __init__(self, daemon: "Daemon", snapshot: Snapshot) -> None:
        self.snapshot = snapshot  # the last that could be read
        self._daemon = daemon
        self._home = daemon.home
        # One thread for reads and writes alike, so that no read sees half of a change.
        self._thread = trio.CapacityLimiter(1)

    def fixed_environment(self) -> dict[str, str]:
        secret = {
            name.removeprefix(VARIABLE_PREFIX): credential.token
            for name, credential in self.snapshot.credentials.items()
            if name.startswith(VARIABLE_PREFIX)
        }
        return login_environment() | self.snapshot.settings.daemon.env | secret

    def environment(self, brought: dict[str, str] | None) -> dict[str, str]:
        return self.fixed_environment() if brought is None else brought

    def user_home(self, env: dict[str, str] | None = None) -> str:
        return (env or self.fixed_environment()).get("HOME", "/")

    async def reload(self) -> list[str]:
        """Returns the top-level keys that changed."""
        return self._adopt(
            await trio.to_thread.run_sync(load_snapshot, self._home, limiter=self._thread)
        )

    async def open_project(
        self, workdir: str, env: dict[str, str] | None = None, root: str | None = None
    ) -> tuple[str, Project, list[str]]:
        """Reload, and give the resolved directory, its project, and notices for the user."""

        def load() -> tuple[Snapshot, str, Project, list[str]]:
            snapshot = load_snapshot(self._home)
            resolved = existing_directory(workdir)
            notices = list(snapshot.notices)
            user_home = self.user_home(env)
            top = root or find_root(resolved, user_home)
            project = load_project(self._home, top, resolved, notices, user_home)
            return snapshot, resolved, project, notices

        snapshot, resolved, project, notices = await trio.to_thread.run_sync(
            load, limiter=self._thread
        )
        self._adopt(snapshot)
        return resolved, project, notices

    async def project_of(self, session: Session) -> Project:
        env = session.first_visit.env
        return (await self.open_project(session.record.workdir, env, session.root))[1]

    async def change(self, edit: Callable[[], None], *meant: Change) -> None:
        """Make a change that the user asked for. Live sessions take its effects, and `meant`."""
        sessions = list(self._daemon.sessions.live.values())

        def apply() -> tuple[dict[Place, FileRules], dict[Place, FileRules]]:
            before = self._rules_of(sessions)
            edit()
            return before, self._rules_of(sessions)

        before, after = await trio.to_thread.run_sync(apply, limiter=self._thread)
        changes = {
            place: now.differences(before.get(place, now)) | {*meant}
            for place, now in after.items()
        }
        for session in sessions:
            if changed := changes.get(place := self._place(session)):
                session.rules = session.rules.tightened(after[place], changed)
                session.share_policy()
        await self.reload()

    async def update_sessions(self) -> None:
        """Live sessions take the files' rules as they are."""
        for session, now in await self._rules_on_disk():
            of_skills = (hook for hook in session.rules.hooks if hook.is_from_front_matter)
            session.rules = replace(now, hooks=(*now.hooks, *of_skills))
            session.share_policy()

    async def update_plugin_hooks(self) -> None:
        """After the user has installed, updated or removed a plugin."""
        for session, now in await self._rules_on_disk():
            files = {hook.source for hook in (*session.rules.hooks, *now.hooks) if hook.plugin}
            session.rules = session.rules.tightened(now, files)
            session.share_policy()

    async def _rules_on_disk(self) -> list[tuple[Session, FileRules]]:
        sessions = list(self._daemon.sessions.live.values())
        rules = await trio.to_thread.run_sync(self._rules_of, sessions, limiter=self._thread)
        return [(each, now) for each in sessions if (now := rules.get(self._place(each)))]

    def _rules_of(self, sessions: list[Session]) -> dict[Place, FileRules]:
        """Where the files cannot be read, a session's next prompt says so."""
        rules = {}
        with contextlib.suppress(ConfigError):
            settings = load_snapshot(self._home).settings
            for place in set(map(self._place, sessions)):
                with contextlib.suppress(ConfigError):
                    project = load_project(
                        self._home, place.root, place.workdir, [], place.user_home
                    )
                    rules[place] = FileRules.of(settings, project)
        return rules

    def _adopt(self, snapshot: Snapshot) -> list[str]:
        old, new = self.snapshot.document, snapshot.document
        is_new = snapshot.credentials != self.snapshot.credentials
        self.snapshot = snapshot
        changed = sorted(key for key in {*old, *new} if old.get(key) != new.get(key))
        if changed:
            self._daemon.pool.apply_settings()
            self._daemon.keep_alive.restart_countdown()
            self._daemon.broadcast(SettingsChanged("global", changed))
        if changed or is_new:
            self._daemon.on_settings_changed()
        return changed

    def _place(self, session: Session) -> Place:
        return Place(session.root, session.record.workdir, self.user_home(session.first_visit.env))
