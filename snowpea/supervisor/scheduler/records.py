"""A job and its runs, as they are stored and as clients see them."""

from typing import Literal

from msgspec import Struct, field, structs

from snowpea.config.permissions.rules import Mode
from snowpea.rpc.methods.job import Delivery, JobRow, RunRow, RunStatus
from snowpea.rpc.wire import iso_time, new_id
from snowpea.supervisor.scheduler.timetable import Timetable


class Order(Struct, frozen=True, omit_defaults=True):
    """What the user asked for, and may edit."""

    spec: str
    time_zone: str
    task: str
    workdir: str
    mode: Mode
    channel: str | None = None  # None for the log
    agent: str | None = None
    model: str | None = None
    backend: str | None = None  # as `/backend` takes it; None for the project's
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    timeout_sec: float | None = None
    max_cost: float | None = None


class Job(Struct, eq=False):
    id: str
    order: Order
    timetable: Timetable
    created_at: int
    origin_session_id: str | None
    next_at: int | None = None  # None unless it is enabled
    halted: Literal["paused", "cancelled"] | None = None
    settled_until: int = 0  # no slot up to this one fires again, whatever the clock does
    last_run_at: int | None = None
    last_status: RunStatus | None = None

    def is_of(self, agent: str | None) -> bool:
        """Agents' names ignore letter case."""
        return (self.order.agent or "").strip().lower() == (agent or "").strip().lower()

    def row(self, is_running: bool) -> JobRow:
        resting = self.halted or ("finished" if self.next_at is None else "scheduled")
        return JobRow(
            job_id=self.id,
            kind=self.timetable.kind,
            state="running" if is_running and not self.halted else resting,
            enabled=self.next_at is not None,
            origin_session_id=self.origin_session_id,
            created_at=iso_time(self.created_at),
            next_run_at=iso_or_none(self.next_at),
            last_run_at=iso_or_none(self.last_run_at),
            last_status=self.last_status,
            **structs.asdict(self.order),
        )


class Run(Struct, eq=False):
    job_id: str
    due_at: int
    id: str = field(default_factory=lambda: new_id("r"))
    status: RunStatus = "running"
    text: str = ""
    started_at: int | None = None
    ended_at: int | None = None
    session_id: str | None = None
    cost: float | None = None
    delivery: Delivery | None = None
    delivery_error: str | None = None

    def row(self) -> RunRow:
        return RunRow(
            run_id=self.id,
            job_id=self.job_id,
            due_at=iso_time(self.due_at),
            started_at=iso_or_none(self.started_at),
            ended_at=iso_or_none(self.ended_at),
            status=self.status,
            session_id=self.session_id,
            text=self.text,
            cost=self.cost,
            delivery=self.delivery,
            delivery_error=self.delivery_error,
        )


def iso_or_none(moment: int | None) -> str | None:
    return None if moment is None else iso_time(moment)
