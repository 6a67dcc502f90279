"""The tools that schedule jobs."""

from typing import Annotated

from msgspec import Meta

from snowpea.config.permissions.rules import Mode
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.base import Method, Result
from snowpea.rpc.methods.job import CancelJob, ListJobs, ScheduleJob
from snowpea.rpc.words import jobs as job_words
from snowpea.workers.tools.base import Outcome, Tool, ToolContext, ToolError

_SPECS = '"in 10 minutes", "tomorrow at 9am", "every 2h", "weekdays at 17:30", or cron'


class ScheduleCreate(Tool):
    """Schedule a job: a reminder, or a task to run later or regularly. Each run is a new session in
    this directory that knows only `task`, and its final answer is reported to the user."""

    name = "schedule_create"
    category = "schedule"
    tag = "send"

    spec: Annotated[str, Meta(description=f"When, in the user's time zone: {_SPECS}")]
    task: str
    mode: Mode | None = None
    channel: Annotated[
        str, Meta(description="A chat such as telegram:123, if the user names one")
    ] = ""

    async def preview(self, context: ToolContext) -> str:
        where = f", reporting to {self.channel}" if self.channel else ""
        return f"{self.spec}, in {self.mode or 'accept'} mode{where}:\n{self.task}"

    async def run(self, context: ToolContext) -> Outcome:
        order = ScheduleJob(self.spec, self.task, self.mode, self.channel or None)
        return Outcome(job_words.account(await _call(context, order)))


class ScheduleList(Tool):
    """List this project's scheduled jobs, with their next runs."""

    name = "schedule_list"
    category = "schedule"
    tag = "read"

    async def run(self, context: ToolContext) -> Outcome:
        return Outcome(job_words.listing((await _call(context, ListJobs())).jobs))


class ScheduleCancel(Tool):
    """Cancel a scheduled job, so that it starts no more runs."""

    name = "schedule_cancel"
    category = "schedule"
    tag = "send"

    id: str

    async def run(self, context: ToolContext) -> Outcome:
        await _call(context, CancelJob(self.id))
        return Outcome(f"{self.id} is cancelled.")


async def _call(context: ToolContext, params: Method[Result]) -> Result:
    try:
        return await context.state.link.call(params)
    except RpcError as error:
        advice = ". The user can do that with `snowpea setup`" * (error.code == "key_not_saved")
        raise ToolError(error.message + advice) from None


TOOLS: tuple[type[Tool], ...] = (ScheduleCreate, ScheduleList, ScheduleCancel)
