from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from snowpea.config.permissions.rules import Mode
from snowpea.rpc.methods.base import Method, Ok
from snowpea.rpc.methods.sessions import Name
from snowpea.rpc.wire import Wire

Task = Annotated[str, Meta(max_length=100_000)]
Seconds = Annotated[float, Meta(gt=0, le=10**7)]
Dollars = Annotated[float, Meta(gt=0, le=10**9)]
Rules = Annotated[tuple[str, ...], Meta(max_length=200)]

JobKind = Literal["cron", "once", "interval"]
JobState = Literal["scheduled", "running", "paused", "finished", "cancelled"]
RunStatus = Literal[
    "running",
    "ok",
    "error",
    "denied",
    "denied_by_timeout",
    "timeout",
    "budget",
    "interrupted",
    "missed",
]
Delivery = Literal["pending", "delivered", "failed"]


class JobRow(Wire):
    """`nextRunAt` is in UTC; `timeZone` is the zone in which `spec` is read."""

    job_id: str
    spec: str
    task: str
    kind: JobKind
    state: JobState
    enabled: bool
    time_zone: str
    workdir: str
    mode: Mode
    channel: str | None
    agent: str | None
    model: str | None
    backend: str | None
    allow: tuple[str, ...]
    deny: tuple[str, ...]
    timeout_sec: float | None
    max_cost: float | None
    origin_session_id: str | None
    created_at: str
    next_run_at: str | None
    last_run_at: str | None
    last_status: RunStatus | None


class Scheduled(Wire):
    """`nextRuns` holds the next few times, with the offsets of the job's zone."""

    job_id: str
    next_run_at: str | None
    next_runs: list[str]
    time_zone: str
    notices: list[str]


class ScheduleJob(Method[Scheduled]):
    """Run `task` in a session of its own at the times of `spec`: cron, or everyday English.

    `workdir`, the model and the backend default to those of `sessionId`, which is told of each
    run, or else of the caller's latest session. `env` is read for the time zone and the vendor,
    and is not kept. If only it holds the vendor's key, the call fails as `key_not_saved`, unless
    `saveKey` allows storing that.
    """

    method = "job.schedule"
    alias = "schedule.create"
    callers = "both"
    spec: Name
    task: Task
    mode: Mode | None = None
    channel: Name | None = None
    agent: Name | None = None
    workdir: str | None = None
    time_zone: Name | None = None
    model: Name | None = None
    backend: str | None = None
    allow: Rules = ()
    deny: Rules = ()
    timeout_sec: Seconds | None = None
    max_cost: Dollars | None = None
    session_id: str | None = None
    env: dict[str, str] | None = None
    save_key: bool = False


class EditJob(Method[Scheduled]):
    """Change the fields that are given, from the next run on. Null clears one."""

    method = "job.edit"
    job_id: Name
    spec: Name | UnsetType = UNSET
    task: Task | UnsetType = UNSET
    mode: Mode | UnsetType = UNSET
    channel: Name | UnsetType | None = UNSET
    agent: Name | UnsetType | None = UNSET
    workdir: str | UnsetType = UNSET
    time_zone: Name | UnsetType = UNSET
    model: Name | UnsetType | None = UNSET
    backend: str | UnsetType | None = UNSET
    allow: Rules | UnsetType = UNSET
    deny: Rules | UnsetType = UNSET
    timeout_sec: Seconds | UnsetType | None = UNSET
    max_cost: Dollars | UnsetType | None = UNSET
    env: dict[str, str] | None = None
    save_key: bool = False


class JobList(Wire):
    jobs: list[JobRow]


class ListJobs(Method[JobList]):
    """Every job, oldest first, or those that match."""

    method = "job.list"
    alias = "schedule.list"
    callers = "both"
    job_id: Name | None = None
    agent: Name | None = None


class CancelJob(Method[Ok]):
    """End a job, and the run that it has under way. It stays listed, disabled."""

    method = "job.cancel"
    alias = "schedule.cancel"
    callers = "both"
    job_id: Name


class PauseJob(Method[Ok]):
    """Start no run until `job.resume`. A paused job does not keep the daemon alive."""

    method = "job.pause"
    job_id: Name


class ResumeJob(Method[Scheduled]):
    """Enable a paused or cancelled job, from its next time on."""

    method = "job.resume"
    job_id: Name


class DeleteJob(Method[Ok]):
    """Cancel a job, and forget it and its runs. Their sessions stay saved."""

    method = "job.delete"
    job_id: Name


class RunRow(Wire):
    """`text` is the answer, or why there is none. `delivery` is that of the report."""

    run_id: str
    job_id: str
    due_at: str
    started_at: str | None
    ended_at: str | None
    status: RunStatus
    session_id: str | None
    text: str
    cost: float | None
    delivery: Delivery | None
    delivery_error: str | None


class Ran(Wire):
    run: RunRow
    ok: bool = True


class RunJobNow(Method[Ran]):
    """Run a job once more, and answer when that has ended. Its times stay as they are."""

    method = "job.runNow"
    alias = "schedule.runNow"
    job_id: Name


class RunList(Wire):
    runs: list[RunRow]


class ListRuns(Method[RunList]):
    """The last runs of one job or of all, newest first."""

    method = "job.runs"
    job_id: Name | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20
