"""Process groups that cannot outlive the worker.

These use Popen directly, since trio's own spawning costs a hop to a thread for each command.
"""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

import trio

from snowpea.rpc.backend import OutputSink, SignalName, Stream

COMMAND_NICENESS = 19
DRAIN_SEC = 0.1
SURVIVOR_POLL_SEC = 0.1
MAX_READ_GROUPS = 96  # each takes two descriptors, and macOS allows 256
_PIPE_BYTES = 1 << 16

# A line replaces the list of living groups, or the staged file. The input ends with the worker.
_WATCHER = """trap '' HUP INT TERM
while read -r line; do case $line in /*) staged=$line ;; *) groups=$line ;; esac; done
kill -KILL $groups
staged=$(printf %b "$staged")
[ ! -e "$staged" ] || command -p rm -f "$staged"
"""
_DISCARDER = "exec 3<&0; command -p cat <&3 &"


class LocalProcess:
    def __init__(self, popen: subprocess.Popen[bytes]) -> None:
        self.pid = popen.pid
        self.code: int | None = None
        self.exited = trio.Event()
        self.gone = trio.Event()
        self.scope = trio.CancelScope()
        self._popen = popen
        self._open_pipes = 2
        self._drained = trio.Event()
        self._reading = {"stdout": trio.CancelScope(), "stderr": trio.CancelScope()}

    def abandon(self) -> None:
        """Kill what is left, and release all who wait for it."""
        self.send(signal.SIGKILL)
        self.scope.cancel()
        self.exited.set()
        self.gone.set()

    async def signal(self, name: SignalName) -> None:
        self.send(signal.Signals[f"SIG{name}"])

    def send(self, number: int) -> bool:
        """Signal the group, and tell whether it still has a member."""
        if self.gone.is_set():  # the id may be somebody else's by now
            return False
        try:
            os.killpg(self.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    async def pump(self, stream: Stream, descriptor: int, sink: OutputSink) -> None:
        try:
            with self._reading[stream] as reading:
                while True:
                    await trio.lowlevel.wait_readable(descriptor)
                    if not (data := os.read(descriptor, _PIPE_BYTES)):
                        break
                    sink(stream, data)
            if reading.cancelled_caught:
                _discard_output(descriptor)
        finally:
            os.close(descriptor)
        self._open_pipes -= 1
        if not self._open_pipes:
            self._drained.set()

    def stop_reading(self) -> None:
        for reading in self._reading.values():
            reading.cancel()

    async def wait_for_leader(self) -> None:
        self.code = await _exit_code(self._popen)
        if self._open_pipes:
            with trio.move_on_after(DRAIN_SEC):
                await self._drained.wait()

    async def wait_for_survivors(self) -> None:
        survivor = self._survivor()
        self.exited.set()
        while survivor:  # nothing announces the end of a group
            await trio.sleep(SURVIVOR_POLL_SEC)
            if not self._lives_in_group(survivor):
                survivor = self._survivor()

    def _survivor(self) -> int | None:
        """A living member. Zombies do not count: in a container, nobody may ever reap them."""
        if not self.send(0):
            return None
        import psutil

        # The second look finds the child of a member that forked and ended during the first.
        candidates = (pid for _ in range(2) for pid in psutil.pids())
        return next(filter(self._lives_in_group, candidates), None)

    def _lives_in_group(self, pid: int) -> bool:
        import psutil

        try:
            in_group = pid > 0 and os.getpgid(pid) == self.pid
            return in_group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except (OSError, psutil.Error):
            return False


class ProcessGroups:
    """Starts groups, and keeps a small `sh` told of them, which kills them if the worker dies."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._followed: set[LocalProcess] = set()
        self._watcher: subprocess.Popen[bytes] | None = None

    def start(
        self,
        program: str,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        stdin: bytes,
        sink: OutputSink,
    ) -> LocalProcess:
        self._need_watcher()
        with ExitStack() as child_ends, ExitStack() as our_ends:
            stdout, child_stdout = _pipe(our_ends, child_ends)
            stderr, child_stderr = _pipe(our_ends, child_ends)
            child_stdin, feed = _pipe(child_ends, our_ends) if stdin else (subprocess.DEVNULL, -1)
            popen = subprocess.Popen(
                argv,
                executable=program,
                cwd=cwd,
                env=env,
                stdin=child_stdin,
                stdout=child_stdout,
                stderr=child_stderr,
                process_group=0,
            )
            our_ends.pop_all()
        with suppress(OSError):  # a worker with text to pass on goes before a busy command
            os.setpriority(os.PRIO_PGRP, popen.pid, COMMAND_NICENESS)
        process = LocalProcess(popen)
        self._followed.add(process)
        self._tell_watcher()
        if stdin:
            self._nursery.start_soon(_feed, feed, stdin)
        self._nursery.start_soon(self._follow, process, stdout, stderr, sink)
        return process

    def remove_if_we_die(self, path: str) -> None:
        line = os.path.abspath(path).replace("\\", "\\\\").replace("\n", "\\n")
        self._need_watcher()
        self._tell_watcher(os.fsencode(line) + b"\n")

    def close(self) -> None:
        for process in self._followed:
            process.abandon()
        self._followed.clear()
        if self._watcher:
            self._watcher.kill()
            self._watcher.communicate()
            self._watcher = None

    async def _follow(
        self, process: LocalProcess, stdout: int, stderr: int, sink: OutputSink
    ) -> None:
        # The pumps may outlast the group: a child that left it must not block on a full pipe.
        try:
            with process.scope:
                async with trio.open_nursery() as pumps:
                    pumps.start_soon(process.pump, "stdout", stdout, sink)
                    pumps.start_soon(process.pump, "stderr", stderr, sink)
                    await process.wait_for_leader()
                    if len(self._followed) > MAX_READ_GROUPS:
                        process.stop_reading()
                    await process.wait_for_survivors()
                    process.gone.set()
                    self._tell_watcher()
        finally:
            process.abandon()
            self._followed.discard(process)

    def _need_watcher(self) -> None:
        if self._watcher is None:
            _stop_ignoring_signals()
            self._watcher = _start_watcher()

    def _tell_watcher(self, also: bytes = b"") -> None:
        if self._watcher is None:
            return
        if self._watcher.poll() is not None:
            self._watcher = _start_watcher()
        assert self._watcher.stdin
        groups = " ".join(f"-{each.pid}" for each in self._followed if not each.gone.is_set())
        with suppress(BrokenPipeError):
            self._watcher.stdin.write(f"{groups}\n".encode() + also)


def _start_watcher() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER],
        bufsize=0,
        cwd="/",
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


def _discard_output(descriptor: int) -> None:
    """Closing the pipe would kill those who write to it. This reader ends with the last of them."""
    with suppress(OSError):
        subprocess.run(
            ["/bin/sh", "-c", _DISCARDER],
            cwd="/",
            env={},
            stdin=descriptor,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )


def _stop_ignoring_signals() -> None:
    """Commands would inherit an ignored signal, whereas a handled one returns to its default."""
    for number in signal.Signals:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    read_end, write_end = os.pipe()
    reader.callback(os.close, read_end)
    writer.callback(os.close, write_end)
    return read_end, write_end


async def _feed(descriptor: int, data: bytes) -> None:
    with suppress(trio.BrokenResourceError):
        async with trio.lowlevel.FdStream(descriptor) as stream:
            await stream.send_all(data)


async def _exit_code(popen: subprocess.Popen[bytes]) -> int:
    try:
        descriptor = os.pidfd_open(popen.pid)
    except (AttributeError, OSError):  # macOS, or a Linux that is old or sandboxed
        own_thread = trio.CapacityLimiter(1)
        return await trio.to_thread.run_sync(popen.wait, abandon_on_cancel=True, limiter=own_thread)
    try:
        await trio.lowlevel.wait_readable(descriptor)
    finally:
        os.close(descriptor)
    return popen.wait()
