"""Statements on bindings, the sessions of chats, and the messages that were taken."""

import apsw
import msgspec
from msgspec import Struct

from snowpea.supervisor.gateways.bindings import Binding
from snowpea.supervisor.gateways.messenger import Message

KEPT_MS = 7 * 86_400_000  # far longer than any platform offers a message again


class Entry(Struct):
    """A message whose answer has not been sent."""

    bot: str
    message: Message
    session_id: str | None = None  # set just before it is prompted
    after_seq: int = 0

    @property
    def key(self) -> tuple[str, str, str]:
        return self.bot, self.message.channel, self.message.id

    @property
    def prompt_id(self) -> str:
        return ":".join(self.key)


def bindings(database: apsw.Connection) -> list[Binding]:
    rows = database.execute("SELECT record FROM gateway_bindings ORDER BY rowid")
    return [msgspec.json.decode(record, type=Binding) for (record,) in rows]


def add_binding(database: apsw.Connection, binding: Binding) -> None:
    record = msgspec.json.encode(binding).decode()
    database.execute("INSERT INTO gateway_bindings VALUES (?, ?)", (binding.id, record))


def remove_binding(database: apsw.Connection, binding_id: str) -> None:
    database.execute("DELETE FROM gateway_bindings WHERE id = ?", (binding_id,))
    database.execute("DELETE FROM gateway_chats WHERE binding = ?", (binding_id,))


def sessions_of(database: apsw.Connection, binding_id: str) -> list[str]:
    query = "SELECT session FROM gateway_chats WHERE binding = ?"
    return [session for (session,) in database.execute(query, (binding_id,))]


def session_in(database: apsw.Connection, binding_id: str, channel: str) -> str | None:
    query = "SELECT session FROM gateway_chats WHERE (binding, channel) = (?, ?)"
    session: str | None = database.execute(query, (binding_id, channel)).get
    return session


def set_session(database: apsw.Connection, binding_id: str, channel: str, session: str) -> None:
    database.execute("REPLACE INTO gateway_chats VALUES (?, ?, ?)", (binding_id, channel, session))


def was_taken(database: apsw.Connection, entry: Entry) -> bool:
    query = "SELECT 1 FROM gateway_messages WHERE (bot, channel, id) = (?, ?, ?)"
    return bool(database.execute(query, entry.key).get)


def keep(database: apsw.Connection, entry: Entry) -> None:
    _save(database, entry, msgspec.json.encode(entry).decode())


def settle(database: apsw.Connection, entry: Entry) -> None:
    """Only its id stays, until a message comes that is a week younger."""
    _save(database, entry, None)
    database.execute(
        "DELETE FROM gateway_messages WHERE (bot, channel) = (?, ?) AND sent_at < ?",
        (entry.bot, entry.message.channel, entry.message.sent_at - KEPT_MS),
    )


def unanswered(database: apsw.Connection, bot: str) -> list[Entry]:
    query = "SELECT unanswered FROM gateway_messages WHERE bot = ? AND unanswered NOT NULL"
    rows = database.execute(f"{query} ORDER BY sent_at, rowid", (bot,))
    return [msgspec.json.decode(record, type=Entry) for (record,) in rows]


def latest(database: apsw.Connection, bot: str, count: int) -> list[tuple[str, int]]:
    """The channels that were used last, each with the time of its last message."""
    query = "SELECT channel, max(sent_at) FROM gateway_messages WHERE bot = ? GROUP BY channel"
    return list(database.execute(f"{query} ORDER BY 2 DESC LIMIT ?", (bot, count)))


def _save(database: apsw.Connection, entry: Entry, record: str | None) -> None:
    database.execute(
        "INSERT INTO gateway_messages VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET unanswered = excluded.unanswered",
        (*entry.key, entry.message.sent_at, record),
    )
