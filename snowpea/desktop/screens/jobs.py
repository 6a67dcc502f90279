"""Scheduled jobs, and their last runs."""

import functools
import os
from typing import Any

from PySide6.QtWidgets import QWidget

from snowpea.client.connection import DaemonError
from snowpea.client.ui.words import age, short_path
from snowpea.desktop.host import Host
from snowpea.desktop.look import widgets as w
from snowpea.desktop.look.overlay import Field, confirm, fill_in
from snowpea.desktop.screens.base import MOST_ROWS, Screen, group, item, nothing, warnings
from snowpea.rpc.methods import job
from snowpea.rpc.methods.base import Method
from snowpea.rpc.notifications import JobEvent
from snowpea.rpc.words.jobs import when

RUNS_SHOWN = 10
LONGEST_RUN_SEC = 24 * 3600  # `job.runNow` answers when the run has ended

_TINTS = {"running": "accent", "scheduled": "accent", "paused": "warning", "ok": "accent"}


class JobsScreen(Screen):
    reloads_on = (JobEvent,)

    def __init__(self, host: Host) -> None:
        new = w.Button("New job…", lambda: self.act(self._edit(None)), "primary", "plus")
        purpose = "Tasks that run on a schedule, each time in a session of their own."
        super().__init__(host, "Jobs", purpose)
        w.add(self.corner, new)
        self._notices: list[str] = []  # on the job that was saved last

    async def load(self) -> None:
        jobs = (await self.host.call(job.ListJobs())).jobs
        runs = (await self.host.call(job.ListRuns(limit=RUNS_SHOWN))).runs
        if not jobs:
            advice = "Try “every weekday at 9am”, with “Summarise yesterday's commits”."
            return self.fill(nothing("jobs", "No jobs yet", advice))
        tasks = {row.job_id: row.task for row in jobs}
        jobs = sorted(jobs, key=lambda row: (row.enabled, row.created_at), reverse=True)
        lists = [group("", [self._job(row) for row in jobs[:MOST_ROWS]], len(jobs))]
        if runs:
            lists.append(
                group("Last runs", [self._run(run, tasks.get(run.job_id, "")) for run in runs])
            )
        self.fill(*warnings("", self._notices), *lists)

    def _job(self, row: job.JobRow) -> QWidget:
        call, job_id = self.host.call, row.job_id
        switch: Method[Any] = job.PauseJob(job_id) if row.enabled else job.ResumeJob(job_id)
        tools = [
            w.Button("Run now", lambda: self.act(call(job.RunJobNow(job_id), LONGEST_RUN_SEC))),
            w.Button("Pause" if row.enabled else "Resume", lambda: self.act(call(switch)), "quiet"),
            w.Button("Edit…", lambda: self.act(self._edit(row)), "quiet"),
            w.Button("", lambda: self.act(self._delete(row)), "quiet", "trash", "Delete"),
        ]
        tools[0].setEnabled(row.state != "running")
        upcoming = row.next_run_at and f"next {when(row.next_run_at, row.time_zone)}"
        facts = (row.spec, upcoming, row.mode, short_path(row.workdir), row.channel)
        state = w.badge(row.state, _TINTS.get(row.state, ""))
        card = item(row.task, " · ".join(filter(None, facts)), [state])
        buttons = w.row(*tools[:-1], w.STRETCH, tools[-1], gap=6, margins=(16, 0, 14, 11))
        return w.frame(w.column(card, buttons, gap=0))

    def _run(self, run: job.RunRow, task: str) -> QWidget:
        tools: list[QWidget] = [w.Label(age(run.started_at or run.due_at), "small")]
        if session_id := run.session_id:
            tools.append(w.Button("Open", lambda: self.host.session_wanted.emit(session_id)))
        status = w.badge(run.status.replace("_", " "), _TINTS.get(run.status, "danger"))
        return item(task, run.delivery_error or run.text, [status], tools)

    async def _edit(self, row: job.JobRow | None) -> None:
        host = self.host

        async def send(typed: dict[str, Any], *, save_key: bool = False) -> None:
            terms: dict[str, Any] = typed | {"env": host.client.env, "save_key": save_key}
            request = job.EditJob(row.job_id, **terms) if row else job.ScheduleJob(**terms)
            self._notices = (await host.call(request)).notices

        async def save(typed: dict[str, str]) -> None:
            typed["workdir"] = os.path.expanduser(typed["workdir"])  # noqa: ASYNC240
            try:
                await send(typed)
            except DaemonError as error:
                if error.code != "key_not_saved":
                    raise
                note = "Jobs run without your environment, so the key must be in credentials.json."
                saving = functools.partial(send, typed, save_key=True)
                if not await confirm(self, "Store the API key?", note, "Store it", saving):
                    raise

        fields = {
            "task": Field("Task", "What the model is to do", row.task if row else "", long=True),
            "spec": Field(
                "When", "every weekday at 9am, in 2 hours, or cron", row.spec if row else ""
            ),
            "workdir": Field("Folder", "", short_path(row.workdir if row else host.workdir)),
            "mode": Field("Mode", "", row.mode if row else "accept", ("plan", "accept", "auto")),
        }
        await fill_in(self, "Edit the job" if row else "New job", "", fields, "Save", save)

    async def _delete(self, row: job.JobRow) -> None:
        delete = functools.partial(self.host.call, job.DeleteJob(row.job_id))
        note = "The sessions of its runs stay saved."
        await confirm(self, f"Delete “{row.task}”?", note, "Delete", delete)
