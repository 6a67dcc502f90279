"""The format of state.db, and opening it."""

import contextlib
import os
import time
from dataclasses import dataclass

import apsw

from snowpea.config.errors import ConfigError
from snowpea.supervisor.store.mounts import is_on_network
from snowpea.supervisor.store.sessions import recover

APPLICATION_ID = int.from_bytes(b"snow", "big")
DAMAGE = (apsw.CorruptError, apsw.NotADBError)

# Files beside the database, by their suffix.
IS_OPEN = ".is-open"  # only a clean close removes it
IS_DAMAGED = ".is-damaged"  # left for the next daemon by one that met damage
RESERVE = ".reserve"  # holds room on the disk, for when there is no other

# A folder of SQL for each format version. Never edit a released one.
MIGRATIONS = os.path.join(os.path.dirname(__file__), "migrations")
FORMAT_VERSION = 2

# Half of SQLite's default: every table and index takes a page, and a commit writes whole ones.
PAGE_BYTES = 2048
CHECKPOINT_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Opened:
    writer: apsw.Connection
    reader: apsw.Connection
    unclean: bool  # the last daemon did not close it
    set_aside: str | None  # where a damaged file went


def open_database(path: str) -> Opened:
    """Also ends the turns that the last daemon left unfinished."""
    unclean = os.path.exists(path + IS_OPEN)
    set_aside = _set_aside(path) if os.path.exists(path + IS_DAMAGED) else None
    remove(path + RESERVE)  # that of a killed daemon may be all the room there is
    try:
        try:
            writer = _open_writer(path, unclean)
        except DAMAGE:
            set_aside = _set_aside(path)
            writer = _open_writer(path, unclean)
        reader = apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)
    except apsw.Error as error:
        raise ConfigError(f"cannot open {path}: {error}") from None
    reader.set_busy_timeout(30_000)
    reader.execute("PRAGMA cache_size = -512")
    return Opened(writer, reader, unclean, set_aside)


def create(path: str) -> None:
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def _open_writer(path: str, unclean: bool) -> apsw.Connection:
    create(path)  # SQLite's other files copy the mode
    database = apsw.Connection(path)
    try:
        database.set_busy_timeout(10_000)
        # Closing would otherwise fold the log into a file that may prove to be damaged.
        database.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        _migrate(database, path)
        create(path + IS_OPEN)
        with database:
            recover(database, unclean)
        database.set_busy_timeout(250)  # from now on, waiting is done where it can be cancelled
        database.pragma("synchronous", "NORMAL")
        database.pragma("wal_autocheckpoint", CHECKPOINT_BYTES // database.pragma("page_size"))
        database.pragma("journal_size_limit", 8 * 2**20)
        database.pragma("cache_size", -1024)
        database.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0)
    except BaseException:
        database.close()
        raise
    return database


def faults_in(path: str) -> list[str]:
    """On a connection of its own, so that no session's read waits for it."""
    try:
        with contextlib.closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as database:
            database.set_busy_timeout(10_000)
            return [row for (row,) in database.execute("PRAGMA quick_check(5)") if row != "ok"]
    except apsw.Error as error:
        return [str(error)]


def migration(version: int) -> str:
    folder, scripts = f"{MIGRATIONS}/{version}", []
    for name in sorted(os.listdir(folder)):
        with open(f"{folder}/{name}", encoding="utf-8") as file:
            scripts.append(file.read())
    return "".join(scripts)


def _migrate(database: apsw.Connection, path: str) -> None:
    empty = not database.execute("SELECT count(*) FROM sqlite_schema").get
    version = database.pragma("user_version")
    if not empty and database.pragma("application_id") != APPLICATION_ID:
        raise ConfigError(f"{path} was written by another program; move it, or use another home")
    if version > FORMAT_VERSION:
        raise ConfigError(
            f"{path} has format {version}, and this snowpea reads up to {FORMAT_VERSION};"
            " install a newer one"
        )
    if empty:
        database.pragma("synchronous", "OFF")  # there is nothing to lose yet
        database.pragma("page_size", PAGE_BYTES)
        database.pragma("auto_vacuum", "INCREMENTAL")
    # The log's index is shared memory, which a network file system does not keep coherent.
    database.pragma("journal_mode", "DELETE" if is_on_network(path) else "WAL")
    for number in range(version + 1, FORMAT_VERSION + 1):
        with database:
            database.execute(migration(number))
            database.pragma("application_id", APPLICATION_ID)
            database.pragma("user_version", number)


def _set_aside(path: str) -> str:
    destination = f"{path}.damaged-{time.strftime('%Y%m%dT%H%M%S')}"
    for suffix in ("", "-wal", "-shm", "-journal"):
        if os.path.exists(path + suffix):
            os.replace(path + suffix, destination + suffix)
    remove(path + IS_DAMAGED)
    return destination
