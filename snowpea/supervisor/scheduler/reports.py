"""Tells everyone how a run ended. Its delivery is recorded, and tried again, on its own."""

from typing import TYPE_CHECKING, Literal

import msgspec
import trio

from snowpea.config.text import one_line
from snowpea.rpc.events import JobDone, JobFailed
from snowpea.rpc.methods.job import RunStatus
from snowpea.rpc.notifications import JobEvent
from snowpea.supervisor.scheduler import clock
from snowpea.supervisor.scheduler.channels import send
from snowpea.supervisor.scheduler.records import Job, Run
from snowpea.supervisor.scheduler.store import Store
from snowpea.supervisor.scheduler.timetable import COUNTED_SLOTS
from snowpea.supervisor.scheduler.zones import shown

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

RETRY_SEC = (5, 30, 120, 600, 1800)
LABEL_WIDTH = 60

_Kind = Literal["started", "finished", "failed", "denied", "missed"]
_ACCOUNTS: dict[RunStatus, tuple[_Kind, str]] = {
    "running": ("started", "is running"),
    "ok": ("finished", "ran"),
    "error": ("failed", "failed"),
    "timeout": ("failed", "timed out"),
    "budget": ("failed", "reached its limit"),
    "interrupted": ("failed", "was interrupted"),
    "denied": ("denied", "was denied"),
    "denied_by_timeout": ("denied", "was denied"),
    "missed": ("missed", "was missed"),
}


def label(job: Job) -> str:
    return one_line(f"{job.order.spec}: {job.order.task}", LABEL_WIDTH)


def missed_run(job: Job, slots: list[int], cause: str) -> Run:
    first, count = shown(slots[0], job.order.time_zone), len(slots)
    if count == 1:
        which = f"The run of {first} was"
    else:
        which = f"{count}{' or more' * (count == COUNTED_SLOTS)} runs from {first} on were"
    return Run(job.id, slots[0], status="missed", text=f"{which} skipped: {cause}.")


def announce(daemon: "Daemon", job: Job, run: Run) -> None:
    """To every client, and to the session that made the job."""
    daemon.broadcast(JobEvent(job.id, _ACCOUNTS[run.status][0], msgspec.to_builtins(run.row())))
    origin = daemon.sessions.live.get(job.origin_session_id or "")
    if origin and not origin.is_closing and run.status != "running":
        event = JobDone if run.status == "ok" else JobFailed
        origin.journal.emit(event(job.id, run.session_id, run.status, run.text))


async def deliver(
    daemon: "Daemon", store: Store, job: Job, run: Run, retrying: trio.CancelScope
) -> None:
    """What has not reached its chat when `retrying` ends goes to the log."""
    text = f"Job {job.id} ({label(job)}) {_ACCOUNTS[run.status][1]}.\n\n{run.text}".strip()
    run.delivery_error = await _attempt(daemon, job.order.channel, text)
    with retrying:
        for pause in RETRY_SEC:
            if run.delivery_error:
                store.update_run(run)
                await clock.sleep_until(clock.now() + pause * 1000)
                run.delivery_error = await _attempt(daemon, job.order.channel, text)
    if run.delivery_error:
        await _attempt(daemon, None, text)
    run.delivery = "failed" if run.delivery_error else "delivered"
    store.update_run(run)
    daemon.broadcast(JobEvent(job.id, "changed", msgspec.to_builtins(run.row())))


async def _attempt(daemon: "Daemon", channel: str | None, text: str) -> str | None:
    """Why it failed, if it did."""
    try:
        await send(daemon, channel, text)
    except Exception as error:
        return daemon.as_rpc_error(error).message
    return None
