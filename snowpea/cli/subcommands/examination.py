"""What `snowpea doctor` checks. Only the database and the vendor need the daemon."""

import glob
import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from snowpea.cli.setup.draft import is_listed
from snowpea.cli.subcommands.calling import call, call_with_keys
from snowpea.client.connection import DaemonError
from snowpea.config.errors import ConfigError
from snowpea.config.home import Home
from snowpea.config.models import choice
from snowpea.config.models.endpoint import Route
from snowpea.config.models.routing import routing_of
from snowpea.config.projects.folders import existing_directory, find_root
from snowpea.config.projects.project import Project, load_project
from snowpea.config.settings.snapshot import Snapshot, key_variable_in, load_snapshot

ENOUGH_BYTES = 200 * 2**20
NEEDED_BYTES = 10 * 2**20
PROGRAMS = {
    "bash": "commands run in /bin/sh, though models write for bash",
    "git": "the git tools do not work",
    "rg": "searches are slower",
}
PACKAGES = {"rg": "ripgrep"}


class Check(NamedTuple):
    status: Literal["ok", "warning", "problem", "skipped"]
    name: str
    detail: str
    fix: str | None = None


class Examination:
    def __init__(self, home: Home, workdir: str) -> None:
        self._home = home
        self._workdir = existing_directory(workdir)
        self._snapshot: Snapshot | None = None
        self._project: Project | None = None
        self._has_daemon = False

    def run(self) -> Iterator[Check]:
        """The home comes first, as it is before a starting daemon mends some of it."""
        yield from self._modes()
        yield self._space()
        yield from self._settings()
        yield from self._project_settings()
        yield from self._daemon()
        yield self._database()
        yield from self._vendors()
        yield from self._backend()

    def _modes(self) -> Iterator[Check]:
        home = self._home
        if not os.path.lexists(home.path):
            yield Check("ok", "home", f"{home.path} will be created")
            return
        if not (os.path.isdir(home.path) and os.access(home.path, os.R_OK | os.W_OK | os.X_OK)):
            fix = "make it a directory of your own, or set SNOWPEA_HOME to one"
            yield Check("problem", "home", f"{home.path} is not a writable directory", fix)
            return
        files = (home.credentials, home.token, home.daemon_json, home.database)
        private = {home.path: 0o700} | dict.fromkeys(filter(os.path.exists, files), 0o600)
        exposed = [path for path in private if os.stat(path).st_mode & 0o077]
        for path in exposed:
            mode = stat.S_IMODE(os.stat(path).st_mode)
            # The daemon closes the home itself when it starts.
            yield Check(
                "warning" if path == home.path else "problem",
                "home",
                f"{path} is open to other users (mode {mode:o})",
                f"chmod {private[path]:o} {shlex.quote(path)}",
            )
        if not exposed:
            yield Check("ok", "home", f"{home.path} is private")

    def _space(self) -> Check:
        folder = self._home.path
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        free = shutil.disk_usage(folder).free
        detail = f"{free / 2**20:,.0f} MiB free"
        if free >= ENOUGH_BYTES:
            return Check("ok", "space", detail)
        fix = "free some space; `snowpea session clear --all` deletes the saved sessions"
        return Check("warning" if free >= NEEDED_BYTES else "problem", "space", detail, fix)

    def _settings(self) -> Iterator[Check]:
        try:
            self._snapshot = load_snapshot(self._home)
        except ConfigError as error:
            yield Check("problem", "settings", str(error), "correct that file, or move it away")
            return
        yield from (Check("warning", "settings", notice) for notice in self._snapshot.notices)
        if not self._snapshot.notices:
            exists = os.path.exists(self._home.settings)
            yield Check("ok", "settings", self._home.settings if exists else "the defaults")

    def _project_settings(self) -> Iterator[Check]:
        notices: list[str] = []
        root = find_root(self._workdir, os.environ.get("HOME", "/"))
        try:
            project = load_project(self._home, root, self._workdir, notices)
            if self._snapshot:
                routing_of(self._snapshot.settings, project)
        except ConfigError as error:
            yield Check("problem", "project", str(error), "correct that file, or move it away")
            return
        self._project = project
        notices += project.skipped()
        yield from (Check("warning", "project", notice) for notice in notices)
        if not notices:
            files = ", ".join(layer.path for layer in project.layers)
            yield Check("ok", "project", files or f"{root} has no settings of its own")

    def _daemon(self) -> Iterator[Check]:
        if not self._snapshot:
            yield Check("skipped", "daemon", "it cannot work until the settings are mended")
            return
        log = "`snowpea daemon logs` may say more"
        try:
            info = call(self._home, "system.info")
            call(self._home, "tool.list")  # which takes a worker
        except (DaemonError, OSError) as error:
            yield Check("problem", "daemon", str(error), f"mend that, and try again; {log}")
            return
        self._has_daemon = True
        restart = "snowpea daemon restart"
        for part, cause in info["failedParts"].items():
            yield Check("problem", "daemon", f"{part}: {cause}", f"{log}; then `{restart}`")
        if info["restartRequired"]:
            yield Check("warning", "daemon", "snowpea was reinstalled after it started", restart)
        elif not info["failedParts"]:
            yield Check("ok", "daemon", f"version {info['version']}, pid {info['pid']}")

    def _database(self) -> Check:
        path = self._home.database
        if not self._has_daemon:
            return Check("skipped", "database", "only the daemon opens it")
        try:
            faults = call(self._home, "system.checkDatabase")["faults"]
        except (DaemonError, OSError) as error:
            return Check("warning", "database", f"it could not be checked: {error}")
        if faults:
            fix = f"`snowpea daemon stop`, then move {path}* away; its sessions are lost"
            return Check("problem", "database", f"{path} is damaged: {faults[0]}", fix)
        if damaged := glob.glob(f"{glob.escape(path)}.damaged-*"):
            detail = f"a damaged one was set aside as {min(damaged)}"
            return Check("warning", "database", detail, "delete that, unless you want to rescue it")
        return Check("ok", "database", f"{path} is intact")

    def _vendors(self) -> Iterator[Check]:
        if not (self._snapshot and self._project):
            yield Check("skipped", "vendor", "it cannot be chosen until the settings are mended")
            return
        try:
            chosen = choice.choose(self._snapshot, self._project, os.environ, choice.Pin(), None)
        except ConfigError as error:
            yield Check("problem", "vendor", str(error), "snowpea setup")
            return
        first, *fallbacks = chosen.routes
        yield from self._vendor(first)
        for route in fallbacks:
            for check in self._vendor(route):
                status = "warning" if check.status == "problem" else check.status
                yield check._replace(status=status, name="fallback")
        yield from (Check("warning", "fallback", notice) for notice in chosen.notices)

    def _vendor(self, route: Route) -> Iterator[Check]:
        endpoint, vendor = route.endpoint, route.endpoint.vendor
        if not self._has_daemon:
            yield Check("skipped", "vendor", f"only the daemon can try {vendor.id}")
            return
        setup = f"snowpea setup --vendor {vendor.id}"
        try:
            findings = call_with_keys(self._home, "provider.check", vendor=vendor.id)
        except (DaemonError, OSError) as error:
            findings = {"status": "failed", "message": str(error)}
        variable = key_variable_in(os.environ, vendor)
        if findings["status"] == "refused":
            fix = f"correct {variable}" if variable else f"{setup} --key -"
            yield Check("problem", "vendor", findings["message"], fix)
            return
        if findings["status"] == "failed":
            fix = f"start the server or mend the network; else `{setup} --base-url URL`"
            yield Check("problem", "vendor", findings["message"], fix)
            return
        key = f"takes the key in {variable or 'credentials.json'}" if endpoint.key else "answers"
        yield Check("ok", "vendor", f"{vendor.id} at {endpoint.base_url} {key}")
        if is_listed(endpoint.model, findings["models"]):
            yield Check("ok", "model", endpoint.model)
        elif findings["message"]:
            yield Check(
                "skipped", "model", f"{vendor.id} gives no list to find {endpoint.model} in"
            )
        else:
            fix = f"choose from `snowpea provider models {vendor.id}`, then `{setup} --model NAME`"
            yield Check("problem", "model", f"{vendor.id} does not list {endpoint.model}", fix)

    def _backend(self) -> Iterator[Check]:
        try:
            default = self._project and self._project.default_backend(trust=False)
        except ConfigError as error:
            yield Check("problem", "backend", str(error), "trust that file, or mend its `backend`")
            return
        if default:
            yield self._remote_backend(default)
            return
        missing = [name for name in PROGRAMS if not shutil.which(name)]
        for name in missing:
            detail = f"{name} is not on the PATH, so {PROGRAMS[name]}"
            yield Check("warning", "backend", detail, f"install {PACKAGES.get(name, name)}")
        if not missing:
            yield Check("ok", "backend", f"local, with {', '.join(PROGRAMS)}")

    def _remote_backend(self, backend: dict[str, Any]) -> Check:
        if not self._has_daemon:
            return Check("skipped", "backend", f"{backend['kind']} needs the daemon")
        try:
            opened = call_with_keys(
                self._home, "backend.check", backend=backend, workdir=self._workdir
            )
        except (DaemonError, OSError) as error:
            fix = "mend that, or choose another with `snowpea setup backend`"
            return Check("problem", "backend", f"{backend['kind']}: {error}", fix)
        return Check("ok", "backend", opened["description"])
