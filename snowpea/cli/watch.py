"""`daemon status --watch`: a live table of sessions, workers and the queue."""

import contextlib
import json
import time
from typing import Any, NoReturn

from snowpea.cli.status import read_status, show_status
from snowpea.cli.terminal import stdout
from snowpea.client.launch import find
from snowpea.config.home import Home
from snowpea.config.text import one_line

REFRESH_SEC = 1
MAX_SESSIONS = 12


def watch(home: Home, as_json: bool) -> NoReturn:
    while True:
        with contextlib.suppress(ConnectionError):  # it is stopping, which the next look shows
            status = read_status(home) | {"sessions": _sessions(home)}
            if as_json:
                stdout.line(json.dumps(status))
            else:
                _draw(status)
        stdout.flush()
        time.sleep(REFRESH_SEC)


def _sessions(home: Home) -> list[Any]:
    if (connection := find(home)) is None:
        return []
    with contextlib.closing(connection):
        return list(connection.call("session.list")["sessions"])


def _draw(status: dict[str, Any]) -> None:
    stdout.clear()
    states = {row["sessionId"]: row["state"] for row in status.get("workers", [])}
    sessions = sorted(status["sessions"], key=lambda row: not row["running"])
    rows = [
        (
            row["sessionId"],
            states.get(row["sessionId"], "queued" if row["running"] else "hibernating"),
            row["mode"],
            one_line(row["lastPrompt"] or "", 36),
        )
        for row in sessions[:MAX_SESSIONS]
    ]
    show_status(status, [("SESSION", "STATE", "MODE", "PROMPT"), *rows] if rows else None)
    stdout.fit()
