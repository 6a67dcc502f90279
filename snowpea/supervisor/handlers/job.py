"""Scheduled jobs."""

from itertools import islice
from typing import TYPE_CHECKING

import trio
from msgspec import UNSET, structs

from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import job as methods
from snowpea.rpc.methods.base import Ok
from snowpea.rpc.wire import new_id
from snowpea.supervisor.clients.peer import Peer
from snowpea.supervisor.named_agents import NamedAgents
from snowpea.supervisor.scheduler import clock, origin
from snowpea.supervisor.scheduler.records import Job, Order, iso_or_none
from snowpea.supervisor.scheduler.scheduler import Scheduler
from snowpea.supervisor.scheduler.specs import parse_spec
from snowpea.supervisor.scheduler.timetable import slots_from
from snowpea.supervisor.scheduler.vetting import vetted, zone_for
from snowpea.supervisor.scheduler.zones import local
from snowpea.supervisor.sessions.session import Session

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

Caller = Peer | Session | None

RUNS_FORETOLD = 3


async def on_schedule(
    daemon: "Daemon", caller: Caller, params: methods.ScheduleJob
) -> methods.Scheduled:
    if isinstance(caller, Session):
        params = origin.inherited(daemon, origin.confined(params, caller), caller)
    elif params.session_id:
        params = origin.inherited(daemon, params, daemon.sessions.get(params.session_id))
    elif caller and caller.latest_session and not params.workdir:
        params = origin.inherited(daemon, params, caller.latest_session)
    if not params.workdir:
        raise RpcError("invalid_params", "a job needs a workdir, or a session to take one from")
    zone, now = await zone_for(daemon, params.time_zone, params.env), clock.now()
    timetable = parse_spec(params.spec, zone, now)
    _, project, _ = await daemon.configuration.open_project(params.workdir, params.env)
    agents_mode = await daemon.part(NamedAgents).mode_of(params.agent) if params.agent else None
    is_planning = "plan" in (agents_mode, project.default_mode(trust=False))
    mode = params.mode or ("plan" if is_planning else "accept")
    given = {name: getattr(params, name) for name in Order.__struct_fields__}
    order = structs.replace(Order(**given), time_zone=zone, mode=mode)
    order, notices = await vetted(daemon, order, params.env, save_key=params.save_key)
    job = Job(new_id("j"), order, timetable, now, params.session_id, timetable.after(now))
    scheduled = _scheduled(job, notices)
    await daemon.part(Scheduler).add(job)
    return scheduled


async def on_edit(daemon: "Daemon", _: object, params: methods.EditJob) -> methods.Scheduled:
    scheduler = daemon.part(Scheduler)
    given = {name: getattr(params, name) for name in Order.__struct_fields__}
    changes = {name: value for name, value in given.items() if value is not UNSET}
    if "time_zone" in changes:
        changes["time_zone"] = await zone_for(daemon, changes["time_zone"], None)
    async with scheduler.editing:
        job = await scheduler.get(params.job_id)
        order, timetable = structs.replace(job.order, **changes), None
        if "spec" in changes or order.time_zone != job.order.time_zone:
            timetable = parse_spec(order.spec, order.time_zone, clock.now())
        keeps_model = "model" not in changes and not params.save_key
        job.order, notices = await vetted(
            daemon, order, params.env, save_key=params.save_key, keeps_model=keeps_model
        )
        if timetable:
            job.timetable = timetable
            job.next_at = None if job.halted else _next_slot(job)
        await scheduler.commit(job)
    return _scheduled(job, notices)


async def on_list(daemon: "Daemon", caller: Caller, params: methods.ListJobs) -> methods.JobList:
    scheduler = daemon.part(Scheduler)
    if params.job_id is None:
        jobs = await scheduler.jobs(params.agent)
    else:
        jobs = [await scheduler.get(params.job_id)]
    rows = (scheduler.row(job) for job in jobs if _can_see(caller, job))
    return methods.JobList(await trio.to_thread.run_sync(list, rows))


async def on_cancel(daemon: "Daemon", caller: Caller, params: methods.CancelJob) -> Ok:
    scheduler = daemon.part(Scheduler)
    job = await scheduler.get(params.job_id)
    if not _can_see(caller, job):
        raise RpcError("not_found", f"{job.id} is no job of this project")
    if isinstance(caller, Session):
        origin.require_writable(caller)
        await scheduler.halt(job, "cancelled")  # the caller may be its run, with an answer to give
    else:
        await scheduler.cancel(job)
    return Ok()


async def on_pause(daemon: "Daemon", _: object, params: methods.PauseJob) -> Ok:
    scheduler = daemon.part(Scheduler)
    job = await scheduler.get(params.job_id)
    if job.next_at is None and job.halted != "paused":
        raise RpcError("invalid_params", f"{job.id} is {job.halted or 'finished'}")
    await scheduler.halt(job, "paused")
    return Ok()


async def on_resume(daemon: "Daemon", _: object, params: methods.ResumeJob) -> methods.Scheduled:
    scheduler = daemon.part(Scheduler)
    job = await scheduler.get(params.job_id)
    if (next_at := job.next_at or _next_slot(job)) is None:
        raise RpcError("invalid_params", f"the time of {job.id} has passed; edit its schedule")
    job.halted, job.next_at = None, next_at
    await scheduler.commit(job)
    return _scheduled(job, [])


async def on_delete(daemon: "Daemon", _: object, params: methods.DeleteJob) -> Ok:
    scheduler = daemon.part(Scheduler)
    async with scheduler.editing:
        await scheduler.delete(await scheduler.get(params.job_id))
    return Ok()


async def on_run_now(daemon: "Daemon", _: object, params: methods.RunJobNow) -> methods.Ran:
    scheduler = daemon.part(Scheduler)
    return methods.Ran((await scheduler.run_now(await scheduler.get(params.job_id))).row())


async def on_list_runs(daemon: "Daemon", _: object, params: methods.ListRuns) -> methods.RunList:
    scheduler = daemon.part(Scheduler)
    if params.job_id is not None:
        await scheduler.get(params.job_id)
    runs = await scheduler.store.last_runs(params.job_id, params.limit)
    return methods.RunList([run.row() for run in runs])


def _can_see(caller: Caller, job: Job) -> bool:
    return not isinstance(caller, Session) or origin.can_see(caller, job)


def _next_slot(job: Job) -> int | None:
    return job.timetable.after(max(clock.now(), job.settled_until))


def _scheduled(job: Job, notices: list[str]) -> methods.Scheduled:
    zone, slots = job.order.time_zone, islice(slots_from(job.timetable, job.next_at), RUNS_FORETOLD)
    next_runs = [local(slot, zone).isoformat() for slot in slots]
    return methods.Scheduled(job.id, iso_or_none(job.next_at), next_runs, zone, notices)
