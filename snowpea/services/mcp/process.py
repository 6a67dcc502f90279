"""A local server's process, which cannot outlive the service.

The SDK's own stdio transport keeps the process to itself, so it could give neither the exit code
nor a watcher the group, and it reads a line of any length.
"""

import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from subprocess import DEVNULL, PIPE
from typing import Any

import anyio
import trio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from snowpea.config.home import MARKER_VARIABLE
from snowpea.config.mcp.launch import Launch
from snowpea.rpc.wire import without_lone_surrogates
from snowpea.services.mcp.trouble import MAX_MESSAGE_BYTES, TOO_LARGE, Trouble

GRACE_SEC = 1  # after its input ends, and again after SIGTERM
LAST_WORDS_SEC = 0.2
KEPT_BYTES = 16384

# Its input ends when the service lets go of the server, or dies.
_WATCHER = "trap '' HUP INT TERM; read -r _; kill -KILL -$0"


class Process:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._said = bytearray()  # the end of its stderr, and of all that was no message

    @property
    def last_words(self) -> str:
        return self._said.decode(errors="replace")

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[Any, Any]]:
        """Raises Trouble into the block if the process ends first."""
        deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, pending = anyio.create_memory_object_stream[SessionMessage]()
        with deliver, incoming, outgoing, pending:
            async with self._running() as process, trio.open_nursery() as nursery:
                nursery.start_soon(self._read, process, deliver)
                nursery.start_soon(self._drain, process)
                nursery.start_soon(_write, process, pending)
                nursery.start_soon(_report_exit, process)
                yield incoming, outgoing
                nursery.cancel_scope.cancel()

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[trio.Process]:
        with trio.CancelScope(shield=True):
            process = await self._spawn()
        watcher = None
        try:
            watcher = await trio.lowlevel.open_process(
                ["/bin/sh", "-c", _WATCHER, str(process.pid)],
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=DEVNULL,
                env={},
                process_group=0,
            )
            yield process
        finally:
            with trio.CancelScope(shield=True):
                await _stop(process)
                if watcher:
                    watcher.kill()
                    await _reap(watcher)

    async def _spawn(self) -> trio.Process:
        launch = self._launch
        # It serves many sessions, so it belongs to the daemon.
        owner = {MARKER_VARIABLE: os.environ.get(MARKER_VARIABLE, ""), "PWD": launch.cwd}
        try:
            if folder := launch.around.env.get("CLAUDE_PLUGIN_DATA"):
                await trio.Path(folder).mkdir(parents=True, exist_ok=True)
            return await trio.lowlevel.open_process(
                launch.argv,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=launch.cwd,
                env=launch.around.env | launch.env | owner,
                umask=launch.around.umask,
                start_new_session=True,
            )
        except OSError as error:
            program = launch.argv[0]
            if "/" in program and not program.startswith("/"):  # its author may be elsewhere
                program += f" in {launch.cwd}"
            step = f"enter {launch.cwd}" if error.filename == launch.cwd else f"run {program}"
            raise Trouble(f"cannot {step}: {error.strerror}") from None

    async def _read(
        self, process: trio.Process, deliver: MemoryObjectSendStream[SessionMessage | Exception]
    ) -> None:
        assert process.stdout
        unread = bytearray()
        async for chunk in process.stdout:
            unread += chunk
            if len(unread) > MAX_MESSAGE_BYTES:
                raise Trouble(TOO_LARGE)
            if b"\n" not in chunk:
                continue
            *lines, unread = unread.split(b"\n")
            for line in lines:
                if message := self._message_in(line):
                    with suppress(anyio.BrokenResourceError):
                        await deliver.send(message)

    def _message_in(self, line: bytearray) -> SessionMessage | None:
        text = without_lone_surrogates(bytes(line)).decode("utf-8-sig", errors="replace")
        try:
            return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
        except ValueError:  # a banner, or a log line
            self._note(line + b"\n")
            return None

    async def _drain(self, process: trio.Process) -> None:
        assert process.stderr
        async for chunk in process.stderr:
            self._note(chunk)

    def _note(self, data: bytes | bytearray) -> None:
        self._said += data
        del self._said[:-KEPT_BYTES]


async def _write(process: trio.Process, pending: MemoryObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin
    async for each in pending:
        line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
        with suppress(trio.BrokenResourceError):  # its exit is about to be reported
            await process.stdin.send_all(f"{line}\n".encode())


async def _report_exit(process: trio.Process) -> None:
    code = await process.wait()
    await trio.sleep(LAST_WORDS_SEC)
    raise Trouble(f"it exited with code {code}" if code >= 0 else f"signal {-code} ended it")


async def _stop(process: trio.Process) -> None:
    assert process.stdin
    await process.stdin.aclose()
    for number in (signal.SIGTERM, signal.SIGKILL):
        with trio.move_on_after(GRACE_SEC):
            await process.wait()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
    await _reap(process)


async def _reap(process: trio.Process) -> None:
    for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
        await stream.aclose()
    with trio.move_on_after(GRACE_SEC):
        await process.wait()
