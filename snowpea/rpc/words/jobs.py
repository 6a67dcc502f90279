"""How the command line, `/schedule` and the tools put jobs into words."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from snowpea.config.text import in_columns, one_line
from snowpea.rpc.methods.job import JobRow, Scheduled

TASK_WIDTH = 50
HEADER = ("JOB", "STATE", "SCHEDULE", "NEXT RUN", "LAST RUN", "TASK")


def when(iso_time: str | None, zone: str) -> str:
    if iso_time is None:
        return "-"
    moment = datetime.fromisoformat(iso_time).astimezone(ZoneInfo(zone))
    return f"{moment:%a %Y-%m-%d %H:%M:%S %Z}".replace(":00 ", " ")


def confirmation(scheduled: Scheduled) -> Iterator[str]:
    if not scheduled.next_runs:
        yield f"{scheduled.job_id} has no run to come."
        return
    yield f"{scheduled.job_id} runs next, in {scheduled.time_zone}:"
    yield from (f"  {when(each, scheduled.time_zone)}" for each in scheduled.next_runs)


def cells(job: JobRow) -> tuple[str, ...]:
    return (
        job.job_id,
        job.state,
        " ".join(job.spec.split()),
        when(job.next_run_at, job.time_zone),
        job.last_status or "-",
        one_line(job.task, TASK_WIDTH),
    )


def account(scheduled: Scheduled) -> str:
    return "\n".join((*confirmation(scheduled), *(f"Note: {each}" for each in scheduled.notices)))


def listing(jobs: list[JobRow], limit: int = 100) -> str:
    """The newest, with the enabled ones first."""
    shown = sorted(jobs, key=lambda job: (job.enabled, job.created_at), reverse=True)[:limit]
    lines = in_columns([HEADER, *map(cells, shown)])
    if len(jobs) > limit:
        lines.append(f"… and {len(jobs) - limit} more; `snowpea job list` shows all")
    return "\n".join(lines) if jobs else "There are no jobs."
