"""What the system service runs. It starts the daemon, and does so again only after a crash.

Any client may start a daemon, so this watches the home and not a child of its own.
"""

import contextlib
import os
import signal
import sys
import time
from typing import NoReturn

from snowpea.client.connection import DaemonError
from snowpea.client.launch import POLL_SEC, attach, find
from snowpea.client.starting import is_running
from snowpea.config.home import Home

LOOK_SEC = 2
RETRY_SEC = 60


def main(home_path: str, definition: str) -> NoReturn:
    """`definition` is the service's own file. Once that is gone, the daemon is left in peace."""
    home = Home(home_path)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        while True:
            _start(home)
            while not _has_crashed(home):
                time.sleep(LOOK_SEC)
    except SystemExit:
        if os.path.exists(definition):
            _stop(home)
        raise


def _has_crashed(home: Home) -> bool:
    """A daemon that stops takes its hint away before it lets go of the lock."""
    return not is_running(home) and os.path.exists(home.daemon_json)


def _start(home: Home) -> None:
    while True:
        try:
            return attach(home).close()
        except (DaemonError, OSError) as error:
            print(f"cannot start the daemon: {error}", file=sys.stderr, flush=True)
        time.sleep(RETRY_SEC)


def _stop(home: Home) -> None:
    with contextlib.suppress(DaemonError, OSError):
        if connection := find(home):
            connection.call("system.shutdown")
    while is_running(home):  # the service manager has a deadline for this
        time.sleep(POLL_SEC)
