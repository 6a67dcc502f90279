"""Holds the jobs, and starts each when its time comes."""

from itertools import islice
from typing import TYPE_CHECKING, Literal

import trio

from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.job import JobRow
from snowpea.rpc.methods.system import KeepAliveReason
from snowpea.rpc.notifications import JobEvent
from snowpea.rpc.wire import iso_time
from snowpea.supervisor.parts import Part
from snowpea.supervisor.scheduler import clock, reports
from snowpea.supervisor.scheduler.agenda import Agenda
from snowpea.supervisor.scheduler.pruning import prune
from snowpea.supervisor.scheduler.records import Job, Run
from snowpea.supervisor.scheduler.running import CUT_OFF, Underway, carry_out
from snowpea.supervisor.scheduler.store import Store
from snowpea.supervisor.scheduler.succession import makes_way
from snowpea.supervisor.scheduler.timetable import arrears

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

MAX_JOBS = 50_000
PUNCTUAL_SEC = 5  # a run that is no later is never a missed one
RECORDING_SEC = 2
FAILURES_SHOWN = 5


class Scheduler(Part):
    def __init__(self, daemon: "Daemon") -> None:
        super().__init__(daemon)
        self.store = Store(daemon.database)
        self.editing = trio.Lock()
        self._jobs: dict[str, Job] = {}
        self._agenda = Agenda()
        self._underway: dict[str, Underway] = {}
        self._retrying: dict[str, set[trio.CancelScope]] = {}  # one for each pending report
        self._is_enabled = daemon.settings.scheduler.enabled
        self._failures: dict[str, str] = {}
        self._places = trio.CapacityLimiter(daemon.settings.scheduler.max_concurrent)
        self._loaded = trio.Event()
        daemon.keep_alive.add(KeepAliveReason("job", "", "loading jobs", iso_time(clock.now())))
        daemon.start(self._serve)

    async def get(self, job_id: str) -> Job:
        await self._loaded.wait()
        if job := self._jobs.get(job_id):
            return job
        raise RpcError("not_found", f"no job has the id {job_id!r}")

    async def jobs(self, agent: str | None = None) -> list[Job]:
        await self._loaded.wait()
        return [job for job in self._jobs.values() if agent is None or job.is_of(agent)]

    def row(self, job: Job) -> JobRow:
        return job.row(job.id in self._underway)

    async def add(self, job: Job) -> None:
        await self._loaded.wait()
        if len(self._jobs) >= MAX_JOBS:
            raise RpcError("overloaded", f"there are {MAX_JOBS} jobs; delete some first")
        self._daemon.require_open()
        self._jobs[job.id] = job
        await self.commit(job)

    async def commit(self, job: Job) -> None:
        """Make a user's change to the job count."""
        self._save(job)
        await self._daemon.database.flush(sync=True)
        self._daemon.broadcast(JobEvent(job.id, "changed", {}))

    async def halt(self, job: Job, state: Literal["paused", "cancelled"]) -> None:
        """A run that is under way goes on."""
        job.halted, job.next_at = state, None
        self._failures.pop(job.id, None)
        await self.commit(job)

    async def cancel(self, job: Job) -> None:
        await self.halt(job, "cancelled")
        if underway := self._underway.get(job.id):
            underway.scope.cancel()
            if underway.run.started_at:
                await underway.ended.wait()
        for scope in self._retrying.get(job.id, ()):
            scope.cancel()

    async def cancel_those_of(self, agent: str) -> None:
        async with trio.open_nursery() as nursery:
            for job in await self.jobs(agent):
                nursery.start_soon(self.cancel, job)

    async def delete(self, job: Job) -> None:
        await self.cancel(job)
        self._jobs.pop(job.id, None)
        job.next_at = None  # in case it was resumed meanwhile
        self.store.delete_job(job)
        await self.commit(job)

    async def run_now(self, job: Job) -> Run:
        self._daemon.require_open()
        if job.id in self._underway:
            raise RpcError("invalid_params", f"{job.id} is running already")
        underway = self._claim(job, clock.now())
        self._save(job)
        await underway.ended.wait()
        return underway.run

    def failures(self) -> dict[str, str]:
        shown = islice(self._failures.items(), FAILURES_SHOWN)
        return {f"job {job_id}".strip(): cause for job_id, cause in shown}

    def on_settings_changed(self) -> None:
        settings = self._daemon.settings.scheduler
        self._places.total_tokens = settings.max_concurrent
        if settings.enabled != self._is_enabled:
            self._is_enabled = settings.enabled
            self._daemon.start(self._track_all)

    async def stop(self) -> None:
        with trio.move_on_after(RECORDING_SEC):  # or else the next daemon records them
            for underway in list(self._underway.values()):
                await underway.ended.wait()
            await self._daemon.database.flush()

    async def _serve(self) -> None:
        try:
            await self._load()
        except Exception as error:
            self._failures[""] = f"none is loaded: {self._daemon.internal_error(error).message}"
        self._daemon.keep_alive.remove("job", "")
        self._loaded.set()
        while True:
            job_id = await self._agenda.next_due()
            if makes_way(self._daemon):
                return  # the slot stays due, for the next daemon
            if job_id not in self._underway:  # else the end of that run deals with it
                self._settle(self._jobs[job_id])

    async def _load(self) -> None:
        self._jobs = {job.id: job for job in await self.store.jobs()}
        await self._track_all()
        for run in await self.store.open_runs():
            job = self._jobs[run.job_id]
            if run.status == "running":
                run.status, run.text = "interrupted", CUT_OFF
                self._conclude(job, run)
            else:
                self._report(job, run)

    def _settle(self, job: Job, *, was_busy: bool = False) -> None:
        """Deal with the slots that have come. All of it is one commit, so none fires twice."""
        now, settings = clock.now(), self._daemon.settings.scheduler
        if not self._is_enabled or job.next_at is None or job.next_at > now:
            return self._save(job)
        grace = round(max(settings.catch_up_sec, PUNCTUAL_SEC) * 1000)
        cause = "the scheduler was not running, or the machine was asleep"
        if was_busy:
            grace, cause = 0, "the run before had not ended"
        try:
            owed = arrears(job.timetable, job.next_at, now, grace)
            missed = reports.missed_run(job, owed.missed, cause) if owed.missed else None
        except Exception as error:  # as when its time zone has gone from the machine
            job.halted, job.next_at = "paused", None
            text = f"It is paused: {self._daemon.internal_error(error).message}"
            return self._record(job, Run(job.id, now, status="error", text=text))
        job.next_at, job.settled_until = owed.next_at, now
        if missed:
            self._record(job, missed)
        if owed.run is not None:
            self._claim(job, owed.run)
        self._save(job)

    def _claim(self, job: Job, due: int) -> Underway:
        underway = self._underway[job.id] = Underway(Run(job.id, due), job.order)
        self.store.add_run(underway.run)
        self._daemon.start(self._run, job, underway)
        return underway

    async def _run(self, job: Job, underway: Underway) -> None:
        run = underway.run

        def on_open() -> None:
            self.store.update_run(run)
            reports.announce(self._daemon, job, run)

        async with self._places:
            run.started_at = job.last_run_at = clock.now()
            self.store.update_run(run)
            await self._daemon.database.flush(sync=True)
            await carry_out(self._daemon, underway, on_open)
        self._conclude(job, run)
        self._settle(job, was_busy=True)
        del self._underway[job.id]
        self._track(job)
        self._daemon.database.after_commit(underway.ended.set)

    def _record(self, job: Job, run: Run) -> None:
        """One that never started."""
        self.store.add_run(run)
        self._conclude(job, run)

    def _conclude(self, job: Job, run: Run) -> None:
        run.ended_at, run.delivery = clock.now(), "pending"
        if run.status != "missed" or job.id not in self._underway:  # an overlap hides no outcome
            job.last_status = run.status
        if run.status == "error" and job.next_at is not None:
            self._failures[job.id] = run.text[:200]
        elif run.status != "missed":
            self._failures.pop(job.id, None)
        self.store.update_run(run)
        self._report(job, run)
        self._save(job)
        self._daemon.database.after_commit(lambda: reports.announce(self._daemon, job, run))

    def _report(self, job: Job, run: Run) -> None:
        retrying = trio.CancelScope()

        async def report() -> None:
            await self._daemon.database.flush()
            await reports.deliver(self._daemon, self.store, job, run, retrying)
            if run.delivery == "failed" and job.next_at is not None:
                self._failures[job.id] = f"a report was not delivered: {run.delivery_error}"
            try:
                await prune(self._daemon, self.store, job)
            finally:
                self._retrying[job.id].remove(retrying)
                if not self._retrying[job.id]:
                    del self._retrying[job.id]
                self._track(job)

        if not self._daemon.is_cutting_off:  # else the next daemon delivers it
            self._retrying.setdefault(job.id, set()).add(retrying)
            self._track(job)
            self._daemon.start(report)

    def _save(self, job: Job) -> None:
        if job.id in self._jobs:
            self.store.save_job(job)
        self._track(job)

    async def _track_all(self) -> None:
        for job in list(self._jobs.values()):
            self._track(job)
            await trio.lowlevel.checkpoint()

    def _track(self, job: Job) -> None:
        """Bring the agenda and the keep-alive reasons up to date with a job."""
        next_at = job.next_at if self._is_enabled else None
        self._agenda.set(job.id, next_at)
        if next_at is not None or job.id in self._underway or job.id in self._retrying:
            reason = KeepAliveReason("job", job.id, reports.label(job), iso_time(job.created_at))
            self._daemon.keep_alive.add(reason)
        else:
            self._daemon.keep_alive.remove("job", job.id)
