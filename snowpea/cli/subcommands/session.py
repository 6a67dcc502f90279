from typing import Annotated, Any, Literal

from cyclopts import Parameter

from snowpea.cli.entry import run_options
from snowpea.cli.exits import UsageError
from snowpea.cli.inputs import absolute_directory, latest_session
from snowpea.cli.subcommands.common import ANY_CASE, Command, HomeOption, JsonOption, report
from snowpea.cli.terminal import DIM, print_json, stdout
from snowpea.client.connection import Connection
from snowpea.client.launch import attach
from snowpea.config.home import Home
from snowpea.config.text import one_line

Workdir = Annotated[str | None, Parameter(help="only the sessions of this directory")]


def list_sessions(
    *,
    include_closed: Annotated[bool, Parameter(help="saved sessions too")] = False,
    workdir: Workdir = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """List live sessions, newest first."""
    connection = attach(Home(home))
    if json:
        from snowpea.cli.subcommands import long_json

        connection.decode = long_json.decode_shallowly
    sessions = connection.call(
        "session.list",
        includeClosed=include_closed,
        workdir=None if workdir is None else absolute_directory(workdir),
    )["sessions"]
    if json:
        stdout.line(long_json.indented(sessions))
    elif sessions:
        header = ("SESSION", "STATE", "MODE", "CREATED (UTC)", "DIRECTORY", "LAST PROMPT")
        stdout.table([header, *(_row(row) for row in sessions if _is_listed(row))])
    else:
        stdout.line("No sessions." if include_closed else "No live sessions; see --include-closed.")


def show(session_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Print a session's conversation, without reopening it."""
    from snowpea.cli import transcript  # with msgspec, which the other commands do without
    from snowpea.cli.subcommands import long_json

    row, events = _whole(home, session_id)
    if json:
        stdout.line(long_json.indented(row | {"events": events}))
        return
    stdout.line("  ".join(_row(row)[:5]), DIM)
    transcript.show(events)


def export(
    session_id: str,
    /,
    *,
    format: Annotated[
        Literal["markdown", "md", "json"], ANY_CASE, Parameter(help="default: markdown")
    ] = "md",
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Print a whole session, with its tool calls, as Markdown or JSON."""
    from snowpea.cli import transcript

    if json or format == "json":
        show(session_id, json=True, home=home)
    else:
        row, events = _whole(home, session_id)
        stdout.write(transcript.markdown(row, events))


def context(
    session_id: str | None = None, /, *, json: JsonOption = False, home: HomeOption = None
) -> None:
    """Show how full a session's window is. Default: this directory's latest session."""
    connection = attach(Home(home))
    row = _find(connection, latest_session(connection, ".") if session_id is None else session_id)
    used, window = row["contextUsed"], row["contextWindow"]
    percent = round(100 * used / window, 1) if window else None
    if json:
        names = {name: row[name] for name in ("sessionId", "provider", "model")}
        print_json(names | {"used": used, "window": window, "percent": percent})
    else:
        share = f" of {window:,} ({percent}%)" if window else "; the window is unknown"
        stdout.line(
            f"{row['sessionId']} on {row['provider']}:{row['model']}: {used:,} tokens{share}"
        )


def compact(
    session_id: str, text: str = "", /, *, json: JsonOption = False, home: HomeOption = None
) -> int:
    """Replace the older conversation with a summary; TEXT says what to keep."""
    return _run_command(f"/compact {text}", session_id, json, home)


def undo(session_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> int:
    """Take back the last turn, with its file changes."""
    return _run_command("/undo", session_id, json, home)


def fork(
    session_id: str,
    /,
    *,
    at: Annotated[str | None, Parameter(help="a turn's number or id (default: the last)")] = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Save a copy of the conversation as a new session, and print its id."""
    turn = int(at) if at and at.isdecimal() and len(at) < 10 else at
    if turn in (0, ""):
        raise UsageError("--at takes a turn's id, or its number, which starts at 1")
    forked = attach(Home(home)).call("session.fork", sessionId=session_id, turn=turn)
    report(forked, forked["sessionId"], json)


def close(session_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Stop a live session's turn and commands. It stays saved."""
    result = attach(Home(home)).call("session.close", sessionId=session_id)
    report(result, f"Closed {session_id}.", json)


def delete(session_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Delete one saved session, with its files."""
    result = attach(Home(home)).call("session.deleteSaved", sessionId=session_id)
    if not result["deleted"]:
        raise UsageError(f"no session has the id {session_id!r}")
    _report_deleted(result, json)


def clear(
    *,
    workdir: Workdir = None,
    everywhere: Annotated[bool, Parameter(name="--all", help="those of every directory")] = False,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Delete the saved sessions of the current directory."""
    if everywhere and workdir is not None:
        raise UsageError("give --all or --workdir, not both")
    selector = (
        {"all": True}
        if everywhere
        else {"workdir": absolute_directory("." if workdir is None else workdir)}
    )
    connection = attach(Home(home))
    connection.deadline = None  # there may be gigabytes
    _report_deleted(connection.call("session.deleteSaved", **selector), json)


def _run_command(command: str, session_id: str, json: bool, home: str | None) -> int:
    arguments = [f"--prompt={command}", f"--resume={session_id}"]
    arguments += ["--json"] * json + ([f"--home={home}"] if home else [])
    return run_options(arguments)


def _find(connection: Connection, session_id: str) -> Any:
    for row in connection.call("session.list", includeClosed=True, sessionId=session_id)[
        "sessions"
    ]:
        return row
    raise UsageError(f"no session has the id {session_id!r}")


def _whole(home: str | None, session_id: str) -> tuple[Any, list[Any]]:
    connection = attach(Home(home))
    return _find(connection, session_id), _history(connection, session_id)


def _history(connection: Connection, session_id: str) -> list[Any]:
    pages = [connection.call("session.history", sessionId=session_id, limit=5000)]
    connection.deadline = None
    while pages[-1]["hasMore"]:
        before = pages[-1]["events"][0]["seq"]
        pages.append(
            connection.call("session.history", sessionId=session_id, limit=5000, beforeSeq=before)
        )
    return [event for page in reversed(pages) for event in page["events"]]


def _is_listed(row: dict[str, Any]) -> bool:
    """Finished subagents would crowd out the rest. Their parents' transcripts name them."""
    return bool(row["live"] or row["kind"] != "subagent")


def _row(session: dict[str, Any]) -> tuple[str, ...]:
    return (
        session["sessionId"],
        "running" if session["running"] else "open" if session["live"] else "saved",
        session["mode"],
        session["createdAt"][:16].replace("T", " "),
        session["workdir"],
        one_line(session["title"] or session["lastPrompt"] or "", 50),
    )


def _report_deleted(result: dict[str, int], json: bool) -> None:
    count = result["deleted"]
    report(result, f"Deleted {count} saved session{'s' * (count != 1)}.", json)


COMMANDS: dict[str, Command] = {"list": list_sessions} | {
    command.__name__: command
    for command in (show, export, context, compact, undo, fork, close, delete, clear)
}
