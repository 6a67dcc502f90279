import contextlib
import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from snowpea.cli import exits
from snowpea.cli.subcommands.common import Command, HomeOption, JsonOption, report
from snowpea.cli.terminal import YELLOW, complain, print_json, stdout
from snowpea.client.launch import POLL_SEC, attach, find
from snowpea.client.starting import is_running
from snowpea.config.home import Home

STOP_SEC = 15
FOLLOW_SEC = 0.2
MAX_NAMED = 30

Reason = dict[str, str]

_NOT_NEGATIVE = validators.Number(gte=0, lt=10**9)

Drain = Annotated[
    float, Parameter(help="give running turns this many seconds to finish", validator=_NOT_NEGATIVE)
]


def start(*, json: JsonOption = False, home: HomeOption = None) -> None:
    """Start the daemon, unless it is running."""
    info = attach(Home(home)).call("system.info")
    report(info, f"The daemon is running: pid {info['pid']}, port {info['port']}.", json)


def stop(*, drain: Drain = 0, json: JsonOption = False, home: HomeOption = None) -> int:
    """Stop the daemon, and return when all its processes are gone."""
    was_running = is_running(Home(home))
    suspended: list[Reason] = []
    if not stop_daemon(Home(home), drain, suspended):
        return exits.FAILED
    if json:
        print_json({"stopped": was_running} | ({"suspended": suspended} if suspended else {}))
        return exits.OK
    stdout.line("The daemon has stopped." if was_running else "No daemon is running.")
    if suspended:
        stdout.line("Suspended until `snowpea daemon start` or the next client:")
        stdout.table([("", row["kind"], row["id"], row["label"]) for row in suspended[:MAX_NAMED]])
    if len(suspended) > MAX_NAMED:
        stdout.line(f"  and {len(suspended) - MAX_NAMED:,} more")
    return exits.OK


def restart(*, drain: Drain = 0, json: JsonOption = False, home: HomeOption = None) -> int:
    """Stop the daemon and start a new one."""
    if not stop_daemon(Home(home), drain):
        return exits.FAILED
    start(json=json, home=home)
    return exits.OK


def logs(
    *,
    follow: Annotated[bool, Parameter(name=("--follow", "-f"), help="wait for more")] = False,
    lines: Annotated[
        int,
        Parameter(name=("--lines", "-n"), help="how many (default: 50)", validator=_NOT_NEGATIVE),
    ] = 50,
    home: HomeOption = None,
) -> None:
    """Print the end of the daemon's log. Starts nothing."""
    path = Path(Home(home).daemon_log)
    text, position = _lines_from(path, 0)
    stdout.write("".join(text.splitlines(keepends=True)[-lines:] if lines else []))
    if not (path.exists() or follow):
        complain(f"there is no log yet at {path}", YELLOW)
    while follow:
        stdout.flush()
        time.sleep(FOLLOW_SEC)
        text, position = _lines_from(path, position)
        stdout.write(text)


def _lines_from(path: Path, position: int) -> tuple[str, int]:
    """The whole lines after a position, or from the start once the log has been rotated."""
    try:
        with path.open("rb") as file:
            start = file.seek(position if position <= path.stat().st_size else 0)
            data = file.read()
    except FileNotFoundError:
        return "", 0
    end = data.rfind(b"\n") + 1
    return data[:end].decode(errors="replace"), start + end


def stop_daemon(home: Home, drain: float = 0, suspended: list[Reason] | None = None) -> bool:
    """`suspended` receives the jobs, bindings and agents that kept the daemon alive."""
    import psutil  # which the other commands do without

    deadline = time.monotonic() + drain + STOP_SEC
    try:
        if (connection := find(home, time.monotonic() + STOP_SEC)) is None:
            with contextlib.suppress(OSError):  # a service would take it for a crash to mend
                Path(home.daemon_json).unlink()
            return True
        with contextlib.closing(connection):
            info = connection.call("system.info")
            process = psutil.Process(info["pid"])
            if suspended is not None:
                lasting = (
                    row for row in info["lifecycle"]["keepAlive"] if row["kind"] != "session"
                )
                suspended += sorted(lasting, key=lambda row: row["kind"])
            connection.call("system.shutdown", drainSec=drain)
    except (ConnectionError, psutil.NoSuchProcess):
        return stop_daemon(home, drain)  # it was stopping already
    except TimeoutError as error:
        complain(f"cannot stop the daemon: {error}")
        return False
    # The supervisor is the last to go, after it has closed the database.
    with contextlib.suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            if time.monotonic() > deadline:
                complain(f"the daemon (pid {process.pid}) is still running; see {home.daemon_log}")
                return False
            time.sleep(POLL_SEC)
    return True


COMMANDS: dict[str, Command] = {"start": start, "stop": stop, "restart": restart, "logs": logs}
