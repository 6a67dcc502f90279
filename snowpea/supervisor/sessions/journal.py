"""A live session's events: numbered here, committed, and only then sent."""

from functools import partial
from typing import Protocol

import msgspec

from snowpea.rpc.events import Event
from snowpea.rpc.wire import now_ms
from snowpea.supervisor.store import events
from snowpea.supervisor.store.database import Database

MERGED_CHARACTERS = 2**16


class Follower(Protocol):
    def offer(self, event: events.Stored) -> None: ...


class Journal:
    __slots__ = ("_deltas", "_seq", "committed", "database", "followers", "key", "session_id")

    def __init__(
        self, database: Database, key: int, session_id: str, committed: int, seq: int
    ) -> None:
        self.database = database
        self.key = key
        self.session_id = session_id
        self.committed = committed  # the `seq` of the last event in the database
        self.followers: set[Follower] = set()
        self._seq = seq
        self._deltas: list[events.Stored] = []

    def emit(self, event: Event) -> None:
        self.append(event.kind, msgspec.json.encode(event))

    def append(self, kind: str, payload: bytes, characters: int = 0) -> None:
        self._seq += max(characters, 1)
        event = events.Stored(self._seq, kind, now_ms(), payload)
        if self._deltas and (
            kind != self._deltas[0].kind
            or len(self._deltas) == events.MERGED_DELTAS
            or self._seq - self._deltas[0].seq > MERGED_CHARACTERS
        ):
            self._merge_deltas()
        if event.is_delta:
            self._deltas.append(event)
        self.database.write(events.insert, self.key, event)
        publish = partial(self._publish, event)
        self.database.after_commit(publish, len(payload), is_urgent=not event.is_delta)

    def _merge_deltas(self) -> None:
        if len(self._deltas) > 1:
            self.database.write(events.merge_deltas, self.key, self._deltas)
        self._deltas = []

    def _publish(self, event: events.Stored) -> None:
        self.committed = event.seq
        for follower in self.followers:
            follower.offer(event)
