from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from snowpea.cli import exits
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.keyboard import can_ask, confirm
from snowpea.cli.subcommands.calling import call, call_with_keys
from snowpea.cli.subcommands.common import Command, HomeOption, JsonOption, not_empty, report
from snowpea.cli.subcommands.job_options import JobOptions
from snowpea.cli.terminal import YELLOW, complain, print_json, stdout
from snowpea.client.connection import DaemonError
from snowpea.client.launch import attach
from snowpea.config.home import Home
from snowpea.config.text import one_line
from snowpea.rpc.methods.job import JobRow, RunList, RunRow, Scheduled
from snowpea.rpc.words import jobs as job_words

Options = Annotated[JobOptions | None, Parameter(name="*")]

_EXIT_CODES = {
    "ok": exits.OK,
    "denied": exits.DENIED,
    "denied_by_timeout": exits.DENIED,
    "timeout": exits.TIMED_OUT,
}


def schedule(*, options: Options = None, json: JsonOption = False, home: HomeOption = None) -> None:
    """Schedule a task, and print its next runs."""
    params = (options or JobOptions()).as_params()
    if "spec" not in params or "task" not in params:
        example = 'snowpea job schedule --spec "every day at 9am" --task "Summarise new commits"'
        raise exits.UsageError(f"say when and what, as in: {example}")
    _submit(Home(home), "job.schedule", {"workdir": absolute_directory(".")} | params, json)


def edit(
    job_id: str, /, *, options: Options = None, json: JsonOption = False, home: HomeOption = None
) -> None:
    """Change a job. An empty value, or 0, clears an option."""
    if not (params := (options or JobOptions()).as_params()):
        raise exits.UsageError("give something to change; see `snowpea job edit --help`")
    _submit(Home(home), "job.edit", {"jobId": job_id} | params, json)


def list_jobs(
    *,
    agent: Annotated[
        str | None, Parameter(help="only this agent's jobs", validator=not_empty)
    ] = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """List the jobs."""
    jobs = call(Home(home), "job.list", agent=agent)["jobs"]
    if json:
        print_json(jobs)
    elif jobs:
        stdout.table([job_words.HEADER, *map(job_words.cells, msgspec.convert(jobs, list[JobRow]))])
    else:
        stdout.line("There are no jobs; see `snowpea job schedule --help`.")


def show(job_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Print all that a job keeps."""
    [found] = call(Home(home), "job.list", jobId=job_id)["jobs"]
    if json:
        return print_json(found)
    job = msgspec.convert(found, JobRow)
    last_run = job_words.when(job.last_run_at, job.time_zone)
    facts = {
        "Job": f"{job.job_id}, {job.state}",
        "Schedule": f"{job.spec} ({job.time_zone})",
        "Next run": job_words.when(job.next_run_at, job.time_zone),
        "Last run": job.last_status and f"{last_run}, {job.last_status}".removeprefix("-, "),
        "Directory": job.workdir,
        "Mode": job.mode,
        "Model": job.model,
        "Agent": job.agent,
        "Backend": job.backend,
        "Channel": job.channel or "log",
        "Allow": "  ".join(job.allow),
        "Deny": "  ".join(job.deny),
        "Timeout": job.timeout_sec and f"{job.timeout_sec:g} s",
        "Cost cap": job.max_cost and f"${job.max_cost:g}",
    }
    stdout.table([(name, value) for name, value in facts.items() if value])
    stdout.line(f"\n{job.task}")


def runs(
    job_id: str | None = None,
    /,
    *,
    limit: Annotated[int, Parameter(name=("--limit", "-n"), help="how many (default: 20)")] = 20,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """List the last runs of one job or of all, each with its outcome and session."""
    found = call(Home(home), "job.runs", jobId=job_id, limit=limit)
    if json:
        return print_json(found["runs"])
    if not found["runs"]:
        return stdout.line("There have been no runs.")
    jobs = call(Home(home), "job.list", jobId=job_id)["jobs"]
    zones = {job["jobId"]: job["timeZone"] for job in jobs}
    rows = [
        _cells(run, zones.get(run.job_id, "UTC")) for run in msgspec.convert(found, RunList).runs
    ]
    stdout.table([("JOB", "DUE", "OUTCOME", "REPORT", "SESSION", "TEXT"), *rows])


def run(job_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> int:
    """Run a job now, and print its answer. Its schedule stays as it is."""
    connection = attach(Home(home))
    connection.deadline = None
    ended = connection.call("job.runNow", jobId=job_id)["run"]
    if json:
        print_json(ended)
    elif ended["status"] == "ok":
        stdout.line(ended["text"])
    else:
        complain(f"{ended['status']}: {ended['text']}")
    return _EXIT_CODES.get(ended["status"], exits.FAILED)


def resume(job_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Enable a paused or cancelled job."""
    _show_scheduled(call(Home(home), "job.resume", jobId=job_id), json)


def _plain(verb: str, state: str, summary: str) -> Command:
    def command(job_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
        result = call(Home(home), f"job.{verb}", jobId=job_id)
        report(result, f"{job_id} is {state}.", json)

    command.__doc__ = summary
    return command


def _submit(home: Home, method: str, params: dict[str, Any], as_json: bool) -> None:
    try:
        result = call_with_keys(home, method, **params)
    except DaemonError as error:
        if error.code != "key_not_saved":
            raise
        if not can_ask():
            raise exits.UsageError(f"{error}. Add --save-key to allow that") from None
        complain(f"{error}.", YELLOW)
        if not confirm("Save it?"):
            raise exits.UsageError("nothing was saved, and no job was changed") from None
        result = call_with_keys(home, method, **params, saveKey=True)
    _show_scheduled(result, as_json)


def _show_scheduled(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(result)
    for notice in result["notices"]:
        complain(notice, YELLOW)
    for line in job_words.confirmation(msgspec.convert(result, Scheduled)):
        stdout.line(line)


def _cells(run: RunRow, zone: str) -> tuple[str, ...]:
    text = one_line(run.delivery_error or run.text, 60)
    due = job_words.when(run.due_at, zone)
    return run.job_id, due, run.status, run.delivery or "-", run.session_id or "-", text


COMMANDS: dict[str, Command] = {
    "schedule": schedule,
    "list": list_jobs,
    "show": show,
    "runs": runs,
    "run": run,
    "edit": edit,
    "pause": _plain("pause", "paused", "Start no more runs until it is resumed."),
    "resume": resume,
    "cancel": _plain("cancel", "cancelled", "End a job and its present run. It stays listed."),
    "delete": _plain("delete", "deleted", "Cancel a job, and forget it and its runs."),
}
