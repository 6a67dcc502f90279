"""What a job takes from the session that makes it, and what a session's tools may do to jobs."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from snowpea.config.permissions.rules import Mode
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.job import ScheduleJob
from snowpea.supervisor.scheduler.channels import channel_of
from snowpea.supervisor.scheduler.records import Job
from snowpea.supervisor.scheduler.vetting import typed_backend
from snowpea.supervisor.sessions.session import Session
from snowpea.supervisor.turns.intake import COMMAND

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


def inherited(daemon: "Daemon", params: ScheduleJob, session: Session) -> ScheduleJob:
    record, pin = session.record, session.record.pin
    pinned = pin.profile or ":".join(filter(None, (pin.provider, pin.model)))
    denied = (*record.denylist, *(rule for visit in session.visits.values() for rule in visit.deny))
    strict: Mode | None = "plan" if record.mode == "plan" else None
    return replace(
        params,
        workdir=params.workdir or record.workdir,
        mode=params.mode or strict,
        model=params.model or pinned or None,
        agent=params.agent or record.agent,
        channel=params.channel or channel_of(daemon, session.id),
        backend=params.backend or (typed_backend(record.backend) if record.backend else None),
        deny=tuple(dict.fromkeys((*params.deny, *map(str, denied)))),
        env=session.env_for(None) if params.env is None else params.env,
        session_id=session.id,
    )


def confined(params: ScheduleJob, session: Session) -> ScheduleJob:
    """A model's job may do no more than its session."""
    require_writable(session)
    if session.record.kind in ("scheduled", "subagent"):
        raise RpcError("mode_denied", "neither a job's run nor a subagent can schedule jobs")
    if params.mode == "auto" != session.record.mode:
        raise RpcError("mode_denied", "only a session in auto mode can schedule a job in auto mode")
    if COMMAND.match(params.task):
        raise RpcError("mode_denied", "only the user can schedule a slash command")
    return ScheduleJob(params.spec, params.task, params.mode, params.channel)


def require_writable(session: Session) -> None:
    if session.record.mode == "plan":
        raise RpcError("mode_denied", "plan mode does not allow changes to jobs")


def can_see(session: Session, job: Job) -> bool:
    """A named agent has its own jobs, and any other session those of its project."""
    if session.record.kind == "agent":
        return job.is_of(session.record.agent)
    return f"{job.order.workdir}/".startswith(f"{session.root.rstrip('/')}/")
