"""Tokens and cost, summed for each session, day and model."""

from typing import TYPE_CHECKING, Any

import apsw

from snowpea.rpc.events import Usage
from snowpea.rpc.wire import iso_time

if TYPE_CHECKING:
    from snowpea.rpc.methods.models import UsageReport

_SUMS = """
    coalesce(sum(requests), 0), coalesce(sum(input), 0), coalesce(sum(cached), 0),
    coalesce(sum(output), 0), iif(sum(unpriced) = sum(requests), NULL, total(cost)),
    coalesce(sum(unpriced), 0)
"""
_ROWS = """
    FROM usage LEFT JOIN sessions ON key = session WHERE (?1 IS NULL OR id = ?1) AND day >= ?2
"""
_ADDING = """
    ON CONFLICT DO UPDATE SET
        requests = requests + excluded.requests,
        input = input + excluded.input,
        cached = cached + excluded.cached,
        output = output + excluded.output,
        cost = cost + excluded.cost,
        unpriced = unpriced + excluded.unpriced
"""
NO_SESSION = 0


def add(database: apsw.Connection, session_key: int, at_ms: int, usage: Usage) -> None:
    database.execute(
        f"INSERT INTO usage VALUES (?, ?, ?, ?, 1, ?, ?, ?, ?, ?) {_ADDING}",
        (
            session_key,
            iso_time(at_ms)[:10],
            usage.provider,
            usage.model,
            usage.input_tokens,
            usage.cached_tokens,
            usage.output_tokens,
            usage.cost or 0.0,
            usage.cost is None,
        ),
    )


def detach(database: apsw.Connection, session_key: int) -> None:
    """What the session spent stays in the totals, even once it is deleted."""
    columns = "day, provider, model, requests, input, cached, output, cost, unpriced"
    rows = f"SELECT {NO_SESSION}, {columns} FROM usage WHERE session = ?"
    database.execute(f"INSERT INTO usage {rows} {_ADDING}", (session_key,))
    database.execute("DELETE FROM usage WHERE session = ?", (session_key,))


def report(database: apsw.Connection, session_id: str | None, since: str) -> "UsageReport":
    """Sessions and days come newest first, and models most used first."""
    from snowpea.rpc.methods import models  # a turn only adds, and need not load these

    def rows(columns: str, grouping: str) -> list[tuple[Any, ...]]:
        query = f"SELECT {_SUMS}{columns} {_ROWS} {grouping}"
        return database.execute(query, (session_id, since)).fetchall()

    with database:  # one snapshot, so that the four agree
        [total] = rows("", "")
        sessions = rows(", id, workdir", "AND id NOT NULL GROUP BY session ORDER BY session DESC")
        used = rows(", provider, model", "GROUP BY provider, model ORDER BY 2 DESC")
        days = rows(", day", "GROUP BY day ORDER BY day DESC")
    return models.UsageReport(
        models.Spent(*total),
        [models.SpentBySession(*row) for row in sessions],
        [models.SpentByModel(*row) for row in used],
        [models.SpentByDay(*row) for row in days],
    )
