"""What `daemon status` shows: the keep-alive reasons and the workers."""

from __future__ import annotations

from snowpea.cli.terminal import RED, stdout
from snowpea.client.launch import find
from snowpea.config.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from snowpea.client.connection import Json

MAX_REASONS = 20  # of each kind


def read_status(home: Home) -> Json:
    if (connection := find(home)) is None:
        return {"running": False, "home": home.path}
    try:
        return {
            "running": True,
            **connection.call("system.info"),
            **connection.call("system.workers"),
        }
    finally:
        connection.close()


def show_status(status: Json, table: list[tuple[str, ...]] | None = None) -> None:
    """`table` takes the place of the keep-alive reasons."""
    if not status["running"]:
        stdout.line(f"No daemon is running for {status['home']}.")
        return
    stdout.line(f"snowpea {status['version']}, pid {status['pid']}, port {status['port']}")
    stdout.line(f"Home: {status['home']}")
    stdout.line(f"Up since {_minute(status['startedAt'])}; {status['lifecycle']['summary']}")
    if status["restartRequired"]:
        stdout.line("snowpea has been reinstalled since; run `snowpea daemon restart`.", RED)
    for part, cause in status["failedParts"].items():
        stdout.line(f"Failed: {part}: {cause}", RED)
    if rows := table or _reasons_table(status["lifecycle"]["keepAlive"]):
        stdout.line()
        stdout.table(rows)
    stdout.line()
    stdout.line(f"At most {status['maxWorkers']} turns at once; {status['queuedTurns']} queued")
    header = ("WORKER PID", "SESSION", "STATE", "CPU", "CPU TIME", "MEMORY")
    stdout.table([header, *map(_worker_row, status["workers"])])


def _reasons_table(reasons: list[Json]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for kind in dict.fromkeys(row["kind"] for row in reasons):
        its = [row for row in reasons if row["kind"] == kind]
        rows += [
            (kind, row["id"], _minute(row["since"]), row["label"]) for row in its[:MAX_REASONS]
        ]
        if len(its) > MAX_REASONS:
            rows.append((kind, "…", "", f"and {len(its) - MAX_REASONS:,} more"))
    return [("KEPT ALIVE BY", "ID", "SINCE", "LABEL"), *rows] if rows else []


def _worker_row(worker: Json) -> tuple[str, ...]:
    return (
        str(worker["pid"]),
        worker["sessionId"] or "-",
        worker["state"],
        f"{worker['cpuPercent']:.0f}%",
        f"{worker['cpuSeconds']:.2f} s",
        f"{worker['memoryBytes'] / 2**20:.1f} MiB",
    )


def _minute(iso_time: str) -> str:
    return f"{iso_time[:10]} {iso_time[11:16]} UTC"
