"""Background commands: keeping track of them, and the tools that list, read and end them."""

import os
from collections.abc import Callable
from typing import Annotated

import trio
from msgspec import Meta

from snowpea.config.text import one_line
from snowpea.rpc.backend import Process, SignalName
from snowpea.workers.tools.archive import Archive, Record, job_number
from snowpea.workers.tools.base import Outcome, Tool, ToolContext, ToolError
from snowpea.workers.tools.output import Log, listing, page_size, with_note
from snowpea.workers.tools.running import GRACE_SEC, ending_of, stop
from snowpea.workers.tools.workspace import Job, Workspace

MAX_JOBS = 32
MAX_JOBS_WITH_LEFTOVERS = 64  # any command may become one, by leaving a process running
_MAX_LABEL_CHARS = 200


def require_room(workspace: Workspace, *, in_background: bool) -> None:
    if (running := len(workspace.jobs)) >= (MAX_JOBS if in_background else MAX_JOBS_WITH_LEFTOVERS):
        raise ToolError(f"{running} background commands are running; end one with process_kill")


def adopt(
    workspace: Workspace, command: str, process: Process, log: Log, finish_log: Callable[[], None]
) -> str:
    """Give a running group an id, and archive its output when it has ended."""
    taken = [*workspace.archive.job_ids(), *workspace.jobs]
    job_id = f"p{max(map(job_number, taken), default=0) + 1}"
    label = one_line(workspace.masker.mask(command), _MAX_LABEL_CHARS) or "(blank)"
    record = Record(log, label, worker_pid=os.getpid())
    job = workspace.jobs[job_id] = Job(process, record, trio.Event())
    workspace.archive.save(job_id, record)

    async def archive_when_gone() -> None:
        await process.gone.wait()
        finish_log()
        record.ending = ending_of(process)
        workspace.archive.save(job_id, record)
        del workspace.jobs[job_id]
        job.archived.set()

    workspace.nursery.start_soon(archive_when_gone)
    return job_id


class ProcessList(Tool):
    """List background commands with their ids and states."""

    name = "process_list"
    category = "terminal"
    tag = "read"

    all_sessions: bool = False

    async def run(self, context: ToolContext) -> Outcome:
        workspace = context.workspace
        lines = _rows(workspace.archive, workspace.jobs)
        outputs = workspace.home.outputs("")
        if self.all_sessions and os.path.isdir(outputs):  # noqa: ASYNC240
            for other in sorted(set(os.listdir(outputs)) - {workspace.session_id}):
                rows = _rows(Archive(workspace.home.outputs(other)), {})
                lines += (f"session {other}: {row}" for row in rows)
                await trio.lowlevel.checkpoint()
        return Outcome(listing(lines, workspace.max_result_lines, empty="No background commands"))


class ProcessOutput(Tool):
    """Read the output of a background command, or of any call whose result was cut."""

    name = "process_output"
    category = "terminal"
    tag = "read"

    id: str
    offset: Annotated[int, Meta(description="In characters; negative counts from the end")] = 0
    wait: Annotated[float, Meta(ge=0, le=3600, description="Seconds to wait for it to end")] = 0

    async def run(self, context: ToolContext) -> Outcome:
        workspace = context.workspace
        record = _record(workspace, self.id)
        if job := workspace.jobs.get(self.id):
            with trio.move_on_after(self.wait):
                await job.archived.wait()
        length = record.log.length
        offset = self.offset if self.offset >= 0 else max(length + self.offset, 0)
        text, following = record.log.page(offset, page_size(workspace.max_output_chars))
        notes = [_state(record, job)] if record.command else []
        if following < length:
            notes.append(f"{length - following} more characters")
        if following < length or self.id in workspace.jobs:
            notes.append(f"continue with offset={following}")
        return Outcome(with_note(text, "; ".join(notes) or "end of output"))


class ProcessKill(Tool):
    """Signal a background command and its children. TERM, the default, is followed by KILL."""

    name = "process_kill"
    category = "terminal"
    tag = "exec"

    id: str
    signal: SignalName = "TERM"

    async def preview(self, context: ToolContext) -> str:
        return f"send {self.signal} to {self.id}: {_record(context.workspace, self.id).command}"

    async def run(self, context: ToolContext) -> Outcome:
        record = _record(context.workspace, self.id)
        if not record.command:
            raise ToolError(f"{self.id} is saved output, not a background command")
        if job := context.workspace.jobs.get(self.id):
            await (stop(job.process) if self.signal == "TERM" else job.process.signal(self.signal))
            with trio.move_on_after(GRACE_SEC):
                await job.archived.wait()
        return Outcome(f"{self.id}: {_state(record, job)}")


def _record(workspace: Workspace, record_id: str) -> Record:
    job = workspace.jobs.get(record_id)
    if record := job.record if job else workspace.archive.load(record_id):
        return record
    raise ToolError(f"no background command or saved output has the id {record_id!r}")


def _rows(archive: Archive, jobs: dict[str, Job]) -> list[str]:
    rows = []
    for job_id in sorted({*archive.job_ids(), *jobs}, key=job_number, reverse=True):
        job = jobs.get(job_id)
        if record := job.record if job else archive.load(job_id):
            rows.append(f"{job_id} ({_state(record, job)}) {record.command}")
    return rows


def _state(record: Record, job: Job | None) -> str:
    if record.ending:
        return record.ending
    if job:
        return f"running, pid {job.process.pid}"
    if record.worker_pid != os.getpid() and _exists(record.worker_pid):
        return "running"
    return "ended with its worker; the output is lost"


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
