"""Finding the daemon of a home, and starting it."""

import json
import time

from snowpea.client.connection import Connection, DaemonError
from snowpea.client.starting import dismiss, is_running, start
from snowpea.config.home import Home

PATIENCE_SEC = 30
POLL_SEC = 0.005


def published(home: Home) -> tuple[int, str, int] | None:
    """The port, token and process id in `daemon.json`, which is only a hint."""
    try:
        with open(home.daemon_json, "rb") as file:
            hint = json.load(file)
        return int(hint["port"]), str(hint["token"]), int(hint["pid"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def find(home: Home, deadline: float | None = None) -> Connection | None:
    """Connect to the daemon if one runs, waiting for one that is starting or stopping."""
    deadline = deadline or time.monotonic() + PATIENCE_SEC
    cause = f"{home.daemon_json} is missing"
    while is_running(home):
        if hint := published(home):
            port, token, _ = hint
            try:
                return Connection.open(port, token, deadline)
            except OSError as error:
                cause = error.strerror or str(error)
        if time.monotonic() > deadline:
            raise TimeoutError(f"it does not answer ({cause}); see {home.daemon_log}")
        time.sleep(POLL_SEC)
    return None


def attach(home: Home, deadline: float | None = None) -> Connection:
    """Connect to the daemon, starting it if need be."""
    deadline = deadline or time.monotonic() + PATIENCE_SEC
    while (connection := find(home, deadline)) is None:
        _start(home, deadline)
    dismiss(home)
    return connection


def _start(home: Home, deadline: float) -> None:
    """Returns when the new daemon is ready, or has left the home to another."""
    if (report := start(home, deadline)) is None:
        raise TimeoutError(f"it did not start in time; see {home.daemon_log}")
    outcome, _, message = report.partition(" ")
    if outcome == "config":
        raise DaemonError("invalid_params", message)
    if outcome != "ok":
        cause = message if outcome == "failed" else f"{outcome} {message}".strip() or "it died"
        raise ConnectionError(f"it could not start: {cause}; see {home.daemon_log}")
