"""Search over prompts and answers. They are indexed when a search needs them, not on a turn."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import apsw
import msgspec

from snowpea.rpc.events import MessageDone, MessageUser, TurnStarted
from snowpea.rpc.methods.memory import Passage
from snowpea.rpc.wire import iso_time
from snowpea.supervisor.memory import index, namespaces
from snowpea.supervisor.memory.terms import query_terms
from snowpea.supervisor.store import events, timeline

INDEXED_CHARS = 20_000  # of each message
PASSAGE_CHARS = 400
SPARE_CANDIDATES = 20
BATCH_CHARS = 100_000  # so that no turn's read or commit waits long behind one

_KINDS = (MessageUser.kind, MessageDone.kind)
_OPENINGS = (TurnStarted.kind, MessageUser.kind)


class Behind(NamedTuple):
    """A session whose events after `seq`, up to `last`, are not in the index."""

    key: int
    id: str
    seq: int
    last: int
    taken_back: Sequence[range] = ()


class Batch(NamedTuple):
    messages: list[tuple[int, str]]  # `seq` and terms
    upto: int


class _Said(msgspec.Struct, rename="camel"):
    text: str = ""
    turn_id: str = ""


_decode = msgspec.json.Decoder(_Said).decode


def behind(database: apsw.Connection, namespace: str, user_home: str) -> list[Behind]:
    """Children are left out: what they found is in their parents' answers."""
    rows = database.execute(
        "SELECT key, id, coalesce(indexed.seq, 0) AS upto,"
        " (SELECT max(seq) FROM events WHERE events.session = key) AS last,"
        " workdir, record ->> 'agent', record ->> 'created_at'"
        " FROM sessions LEFT JOIN indexed_sessions AS indexed ON indexed.session = key"
        " WHERE upto < last AND record ->> 'parent_id' IS NULL ORDER BY key"
    )
    project_of = functools.cache(lambda workdir: namespaces.of_project(workdir, user_home))
    return [
        Behind(key, session_id, upto, last)
        for key, session_id, upto, last, workdir, agent, created_at in rows
        if namespace == (namespaces.of_session(database, agent, created_at) or project_of(workdir))
    ]


def after_rewinds(database: apsw.Connection, session: Behind) -> Behind:
    """An undo or a redo reaches back, so after one the session is indexed anew."""
    if not any(events.forwards(database, session.key, session.seq, session.last, timeline.REWINDS)):
        return session
    taken_back = timeline.spans_taken_back(database, session.key, session.last + 1)
    return session._replace(seq=0, taken_back=taken_back)


def next_batch(database: apsw.Connection, session: Behind, namespace: str) -> Batch:
    messages, size = [], 0
    for event in events.forwards(database, session.key, session.seq, session.last, _KINDS):
        if any(event.seq in span for span in session.taken_back):
            continue
        if event.kind == MessageUser.kind or _answers_a_prompt(database, session.key, event):
            text = _text(event)
            messages.append((event.seq, index.indexed_text(namespace, text)))
            if (size := size + len(text) + 100) > BATCH_CHARS:
                return Batch(messages, event.seq)
    return Batch(messages, session.last)


def add(database: apsw.Connection, session: Behind, batch: Batch) -> None:
    if database.execute("SELECT id FROM sessions WHERE key = ?", (session.key,)).get != session.id:
        return  # it was deleted meanwhile
    _drop_after(database, session.key, session.seq)
    for seq, terms in batch.messages:
        insert = "INSERT INTO messages VALUES (NULL, ?, ?) RETURNING key"
        index.add(
            database, "message_index", database.execute(insert, (session.key, seq)).get, terms
        )
    database.execute("REPLACE INTO indexed_sessions VALUES (?, ?)", (session.key, batch.upto))


def withdraw(database: apsw.Connection, namespace: str) -> None:
    """A named agent's sessions leave the search for good, and do not pass to their project."""
    select = "SELECT key, record ->> 'agent' AS agent, record ->> 'created_at' FROM sessions"
    for key, agent, created_at in list(database.execute(f"{select} WHERE agent NOT NULL")):
        if namespaces.of_session(database, agent, created_at) == namespace:
            _drop_after(database, key, 0)
            database.execute("REPLACE INTO indexed_sessions VALUES (?, ?)", (key, events.END))


def search(
    database: apsw.Connection, namespace: str, query: str, limit: int, skip: str | None
) -> list[Passage]:
    """`skip` is the session that asks, which would else find its own question."""
    joined = "FROM messages JOIN sessions ON sessions.key = session"
    rows = database.execute(f"SELECT messages.key {joined} WHERE id = ?", (skip,))
    own = {key for (key,) in rows}
    count = limit + SPARE_CANDIDATES
    # The asker's own messages are the newest, and may all rank first.
    scores = index.search(database, "message_index", query, [namespace], count + len(own))
    select = f"SELECT id, session, seq {joined} WHERE messages.key = ?"
    found = []
    for key in [key for key in scores if key not in own][:count]:
        for session_id, session, seq in database.execute(select, (key,)):
            for event in events.forwards(database, session, seq - 1, seq, _KINDS):
                text = _text(event)
                found.append((index.refined(scores[key], text, query), session_id, event, text))
    found.sort(key=lambda each: -each[0])
    return [
        Passage(
            session_id,
            event.seq,
            "user" if event.kind == MessageUser.kind else "assistant",
            _passage(text, query),
            iso_time(event.at),
        )
        for _, session_id, event, text in found[:limit]
    ]


def _drop_after(database: apsw.Connection, session: int, seq: int) -> None:
    database.execute("DELETE FROM messages WHERE session = ? AND seq > ?", (session, seq))


def _answers_a_prompt(database: apsw.Connection, session: int, done: events.Stored) -> bool:
    """Else it is a command's output, which the model never saw, such as a list of all memories."""
    was_prompted = False
    for event in events.backwards(database, session, done.seq, _OPENINGS):
        if event.kind == TurnStarted.kind:
            return was_prompted and _decode(event.payload).turn_id == _decode(done.payload).turn_id
        was_prompted = True
    return False


def _text(event: events.Stored) -> str:
    return _decode(event.payload).text[:INDEXED_CHARS]


def _passage(text: str, query: str) -> str:
    """Around the whole query, or else its longest word."""
    words = (query.strip(), *sorted(query_terms(query), key=len, reverse=True))
    places = (re.search(re.escape(word), text, re.I) for word in words)
    place = next((found.start() for found in places if found), 0)
    start = max(min(place - PASSAGE_CHARS // 3, len(text) - PASSAGE_CHARS), 0)
    end = start + PASSAGE_CHARS
    return f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}"
