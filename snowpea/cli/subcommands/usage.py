import re
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.subcommands.calling import call
from snowpea.cli.subcommands.common import ANY_CASE, HomeOption, JsonOption
from snowpea.cli.terminal import DIM, print_json, stdout
from snowpea.config.home import Home

ROWS_SHOWN = 10
LABELS = {"day": "{day}", "model": "{provider}:{model}", "session": "{sessionId}"}
COUNTS = {
    "REQUESTS": "requests",
    "INPUT": "inputTokens",
    "CACHED": "cachedTokens",
    "OUTPUT": "outputTokens",
}


def usage(
    *,
    by: Annotated[
        Literal["day", "model", "session"] | None,
        ANY_CASE,
        Parameter(help="one table, with all its rows"),
    ] = None,
    session: Annotated[str | None, Parameter(help="only this session")] = None,
    since: Annotated[str | None, Parameter(help="the first day, as YYYY-MM-DD in UTC")] = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Show tokens and cost by day, model and session."""
    if since is not None and not re.fullmatch(r"\d{4}-\d\d-\d\d", since):
        raise UsageError("--since takes a day, such as 2027-01-02")
    report = call(Home(home), "usage.report", sessionId=session, since=since)
    if json:
        print_json(report)
        return
    if not report["total"]["requests"]:
        stdout.line("No usage has been recorded.")
        return
    table: list[tuple[str, ...]] = []
    blank = ("",) * (len(COUNTS) + 1)
    for group in [by] if by else LABELS:
        rows = report[f"{group}s"]
        shown = rows if by else rows[:ROWS_SHOWN]
        table.append((group.upper(), *COUNTS, "COST"))
        table += [(LABELS[group].format(**row), *_figures(row)) for row in shown]
        if len(shown) < len(rows):
            table.append((f"({len(rows) - len(shown)} more: --by {group})", *blank))
        table.append(("", *blank))
    table.append(("Total", *_figures(report["total"])))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    stdout.table([(row[0], *map(str.rjust, row[1:], widths[1:])) for row in table])
    if report["total"]["unpricedRequests"]:
        stdout.line("Some prices are unknown; the `prices` setting gives them from now on.", DIM)


def _figures(spent: dict[str, Any]) -> tuple[str, ...]:
    known = [] if spent["cost"] is None else [f"${spent['cost']:,.4f}"]
    cost = " + ".join(known + ["unknown"] * bool(spent["unpricedRequests"]))
    return (*(f"{spent[key]:,}" for key in COUNTS.values()), cost)
