"""`logs/daemon.log`, as JSON lines. Records wait a moment, so no first turn pays for structlog."""

import contextlib
import json
import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import trio

from snowpea.config.masking import Masker
from snowpea.rpc.wire import iso_time, now_ms

MAX_BYTES = 5 * 2**20
BACKUPS = 3
DELAY_SEC = 0.5


class Log:
    def __init__(self, path: str, secrets: Callable[[], Iterable[str]]) -> None:
        self._path = path
        self._secrets = secrets
        self._records: deque[tuple[str, str, int, dict[str, Any]]] = deque(maxlen=10_000)
        self._has_records = trio.Event()

    def info(self, event: str, **fields: Any) -> None:
        self._add("info", event, fields)

    def error(self, event: str, **fields: Any) -> None:
        """Pass an exception as `exc_info` to record its traceback."""
        self._add("error", event, fields)

    async def run(self) -> None:
        logging.root.addHandler(libraries := _LibraryRecords(self))
        try:
            while True:
                await self._has_records.wait()
                await trio.sleep(DELAY_SEC)
                self._has_records = trio.Event()
                await trio.to_thread.run_sync(self.write)
        finally:
            logging.root.removeHandler(libraries)

    def write(self) -> None:
        # structlog would load rich, megabytes of it, for a console that a daemon does not have.
        sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
        import structlog

        render = structlog.processors
        logger = structlog.wrap_logger(
            structlog.ReturnLogger(),
            processors=[render.add_log_level, render.format_exc_info, render.JSONRenderer()],
        ).bind()
        text = ""
        while self._records:
            level, event, time, fields = self._records.popleft()
            text += getattr(logger, level)(event, ts=iso_time(time), **fields) + "\n"
        secrets = [line.strip() for secret in self._secrets() for line in secret.splitlines()]
        # JSON spells quotes, backslashes and all but ASCII in its own way.
        text = Masker((json.dumps(secret)[1:-1] for secret in secrets), {}).mask(text)
        with contextlib.suppress(OSError):  # a full disk must not take the daemon down
            append_rotating(self._path, text.encode())

    def _add(self, level: str, event: str, fields: dict[str, Any]) -> None:
        self._records.append((level, event, now_ms(), fields))
        self._has_records.set()


class _LibraryRecords(logging.Handler):
    """Without a handler they would reach the file through stderr, unmasked."""

    def __init__(self, log: Log) -> None:
        super().__init__(logging.WARNING)
        self._log = log
        self._loop = trio.lowlevel.current_trio_token()  # any thread may log

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        self._loop.run_sync_soon(lambda: self._log.error(text, library=record.name))


def append_rotating(path: str, data: bytes) -> None:
    """Rotates by copying, since every process of the daemon holds the log as its stderr."""
    with open(path, "ab+", opener=_private) as file:
        if file.tell() > MAX_BYTES:
            for age in range(BACKUPS - 1, 0, -1):
                with contextlib.suppress(FileNotFoundError):
                    os.replace(f"{path}.{age}", f"{path}.{age + 1}")
            file.seek(0)
            with open(f"{path}.1", "wb", opener=_private) as backup:
                backup.write(file.read())
            file.truncate(0)
        file.write(data)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
