"""Statements on sessions, their frozen prefixes and their unfinished turns."""

import apsw
import msgspec

from snowpea.config.files import Document
from snowpea.config.models.choice import Pin
from snowpea.config.permissions.rules import Mode, Rule
from snowpea.rpc.events import TurnDone
from snowpea.rpc.methods.sessions import SessionKind
from snowpea.rpc.wire import now_ms
from snowpea.supervisor.store import events

# A power cut may drop events that a client saw, so `seq` skips this far ahead after each crash.
SEQ_JUMP = 10**9


class SessionRecord(msgspec.Struct, omit_defaults=True, gc=False):
    key: int
    id: str
    workdir: str
    created_at: int
    mode: Mode
    crashes_before: int = 0
    needs_env: bool = False  # its client brought one, which is never stored
    title: str | None = None
    origin_surface: str | None = None
    prompted_at: int = 0  # the model, that is
    pin: Pin = Pin()
    provider: str | None = None  # the last that it used
    last_model: str | None = None
    last_prompt: str | None = None
    context_used: int = 0
    context_window: int | None = None
    added_dirs: tuple[str, ...] = ()
    allowlist: tuple[Rule, ...] = ()
    denylist: tuple[Rule, ...] = ()
    backend: Document | None = None  # None is local, until the project asks for another
    kind: SessionKind = "chat"
    parent_id: str | None = None
    job_id: str | None = None
    agent: str | None = None
    max_concurrent: int | None = None

    @property
    def backend_kind(self) -> str:
        return str(self.backend["kind"]) if self.backend else "local"

    def next_seq_after(self, stored: int, crashes: int) -> int:
        return max(stored, (crashes - self.crashes_before) * SEQ_JUMP)


def brief(prompt: str) -> str:
    return prompt.strip()[:200]


Saved = tuple[SessionRecord, int]  # with its last stored `seq`

_decode = msgspec.json.Decoder(SessionRecord).decode
_SELECT = "SELECT record, (SELECT max(seq) FROM events WHERE session = key) FROM sessions"


def save(database: apsw.Connection, record: SessionRecord) -> None:
    database.execute(
        "INSERT INTO sessions (key, id, workdir, record) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (key) DO UPDATE SET record = excluded.record",
        (record.key, record.id, record.workdir, msgspec.json.encode(record).decode()),
    )


def find(database: apsw.Connection, session_id: str | None, workdir: str | None) -> list[Saved]:
    """Newest first. A filter that is None matches all."""
    where = "id = ?1" if session_id is not None else "?1 IS NULL"
    query = f"{_SELECT} WHERE {where} AND (?2 IS NULL OR workdir = ?2) ORDER BY key DESC"
    rows = database.execute(query, (session_id, workdir))
    return [(_decode(record), seq or 0) for record, seq in rows]


def descendants(database: apsw.Connection, session_ids: list[str]) -> list[Saved]:
    """Their subagents, and those of the subagents, apart from any among the sessions given."""
    found: list[Saved] = []
    parents = session_ids
    while parents:
        listed = "(SELECT value FROM json_each(?))"
        query = f"{_SELECT} WHERE record ->> 'parent_id' IN {listed} AND id NOT IN {listed}"
        lists = [msgspec.json.encode(each).decode() for each in (parents, session_ids)]
        children = [(_decode(record), seq or 0) for record, seq in database.execute(query, lists)]
        found, parents = found + children, [record.id for record, _ in children]
    return found


def delete(database: apsw.Connection, key: int) -> None:
    for table in ("events", "prompt_ids", "open_turns", "usage"):
        database.execute(f"DELETE FROM {table} WHERE session = ?", (key,))
    database.execute("DELETE FROM sessions WHERE key = ?", (key,))


def last_key(database: apsw.Connection) -> int:
    return int(database.execute("SELECT max(key) FROM sessions").get or 0)


def freeze_prefix(database: apsw.Connection, key: int, body: bytes) -> None:
    """There is one prefix for each release, so sessions share them."""
    known = database.execute("SELECT id FROM prefixes WHERE body = ? LIMIT 1", (body,)).get
    if known is None:
        known = database.execute("INSERT INTO prefixes (body) VALUES (?) RETURNING id", (body,)).get
    database.execute("UPDATE sessions SET prefix = ? WHERE key = ?", (known, key))


def drop_unused_prefixes(database: apsw.Connection) -> None:
    used = "SELECT prefix FROM sessions WHERE prefix NOT NULL"
    database.execute(f"DELETE FROM prefixes WHERE id NOT IN ({used})")


def prefix_of(database: apsw.Connection, key: int) -> bytes | None:
    query = "SELECT body FROM prefixes JOIN sessions ON prefix = prefixes.id WHERE key = ?"
    body: bytes | None = database.execute(query, (key,)).get
    return body


def open_turn(database: apsw.Connection, key: int, turn_id: str, prompt_id: str | None) -> None:
    database.execute("INSERT INTO open_turns VALUES (?, ?)", (key, turn_id))
    if prompt_id is not None:
        database.execute("INSERT INTO prompt_ids VALUES (?, ?, ?)", (key, prompt_id, turn_id))


def close_turn(database: apsw.Connection, turn_id: str) -> None:
    database.execute("DELETE FROM open_turns WHERE turn = ?", (turn_id,))


def turn_of_prompt(database: apsw.Connection, key: int, prompt_id: str) -> str | None:
    query = "SELECT turn FROM prompt_ids WHERE session = ? AND prompt = ?"
    turn_id: str | None = database.execute(query, (key, prompt_id)).get
    return turn_id


def count_crashes(database: apsw.Connection) -> int:
    return int(database.execute("SELECT count(*) FROM crashes").get)


def recover(database: apsw.Connection, unclean: bool) -> None:
    """End the turns that the last daemon left unfinished."""
    if unclean:
        database.execute("INSERT INTO crashes VALUES (?)", (now_ms(),))
    crashes = count_crashes(database)
    query = "SELECT record, turn FROM open_turns JOIN sessions ON session = key"
    for text, turn_id in database.execute(f"{query} ORDER BY open_turns.rowid").fetchall():
        record = _decode(str(text))
        seq = record.next_seq_after(events.last_seq(database, record.key), crashes) + 1
        done = msgspec.json.encode(TurnDone(str(turn_id), "interrupted", synthetic=True))
        events.insert(database, record.key, events.Stored(seq, TurnDone.kind, now_ms(), done))
        close_turn(database, str(turn_id))
