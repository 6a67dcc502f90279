"""The shell tool."""

import math
from itertools import groupby
from typing import Annotated

import trio
from msgspec import Meta

from snowpea.config.masking import MaskedDecoder, Masker
from snowpea.rpc.backend import Process, Stream
from snowpea.workers.permissions.access import Access
from snowpea.workers.tools import paths, processes
from snowpea.workers.tools.base import Outcome, Tool, ToolContext
from snowpea.workers.tools.output import Log, ending_a_line, with_note
from snowpea.workers.tools.running import ending_of, stop

PROGRESS_DELAY_SEC = 0.05
MAX_PROGRESS_CHARS = 200_000


class Shell(Tool):
    """Run a command in a fresh bash (or sh) with no stdin or terminal; cd and variables do not
    carry over. Returns stdout, then stderr. For servers and long jobs set background, then use
    process_output. To read, search and edit files, prefer the file tools."""

    name = "shell"
    category = "terminal"
    tag = "exec"

    command: Annotated[str, Meta(min_length=1)]
    cwd: str | None = None
    timeout: Annotated[float, Meta(gt=0, le=3600, description="Seconds, default 120")] = 120
    background: bool = False

    async def access(self, context: ToolContext) -> Access:
        return Access(command=self.command, cwd=await self._folder(context))

    async def preview(self, context: ToolContext) -> str:
        return self.command

    async def run(self, context: ToolContext) -> Outcome:
        workspace = context.workspace
        processes.require_room(workspace, in_background=self.background)
        # Without --norc, bash reads ~/.bashrc whenever the environment suggests ssh.
        shell = ["bash", "--norc"] if await workspace.backend.which("bash") else ["/bin/sh"]
        argv = [*shell, "-c", "--", self.command]
        output = _Output(workspace.masker, None if self.background else _Progress(context))
        process = await workspace.backend.start(argv, await self._folder(context), output.add)

        def leave_running() -> str:
            return processes.adopt(workspace, self.command, process, output.merge(), output.finish)

        if output.progress is None:
            return Outcome(f"Started {leave_running()} in the background (pid {process.pid})")
        try:
            with trio.move_on_after(self.timeout) as deadline:
                await output.progress.send_until_exit(process)
        except BaseException:
            await stop(process)
            raise
        error = ending_of(process) if process.code else None
        if deadline.cancelled_caught:
            await stop(process)
            error = f"timed out after {self.timeout:g} s; raise timeout or set background"
        output.finish()
        text = output.text()
        progress = output.progress
        if not process.gone.is_set():
            text = with_note(text, f"it left processes running, now known as {leave_running()}")
        await progress.send_rest()
        return Outcome(text, error)

    async def _folder(self, context: ToolContext) -> str:
        workspace = context.workspace
        return await paths.existing_folder(workspace, self.cwd) if self.cwd else workspace.workdir


class _Progress:
    """Sends output on once it has waited a moment, so that a quick command costs no events."""

    def __init__(self, context: ToolContext) -> None:
        self._send = context.progress
        self._pending: list[tuple[Stream, str]] = []
        self._room = MAX_PROGRESS_CHARS
        self._due = math.inf
        self._timer = trio.CancelScope()
        self._begun = False

    def add(self, stream: Stream, text: str) -> None:
        if self._room < 0:
            return
        if not self._pending:
            self._due = self._timer.deadline = trio.current_time() + PROGRESS_DELAY_SEC
        self._pending.append((stream, text[: self._room]))
        self._room -= len(text)

    async def send_until_exit(self, process: Process) -> None:
        while True:
            with trio.CancelScope(deadline=self._due) as self._timer:
                await process.exited.wait()
                return
            self._begun = True
            await self._flush()

    async def send_rest(self) -> None:
        if self._begun:
            await self._flush()

    async def _flush(self) -> None:
        pending, self._pending, self._due = self._pending, [], math.inf
        truncated = self._room < 0
        runs = [
            (stream, "".join(text for _, text in chunks))
            for stream, chunks in groupby(pending, key=lambda chunk: chunk[0])
        ]
        for number, (stream, text) in enumerate(runs, 1):
            await self._send(stream, text, truncated and number == len(runs))


class _Output:
    """What a command writes: decoded, masked and capped as it arrives."""

    def __init__(self, masker: Masker, progress: _Progress | None) -> None:
        self.progress = progress
        self._logs: dict[Stream, Log] = {"stdout": Log(), "stderr": Log()}
        self._decoders = {stream: MaskedDecoder(masker) for stream in self._logs}

    def add(self, stream: Stream, data: bytes, *, final: bool = False) -> None:
        if text := self._decoders[stream].decode(data, final=final):
            self._logs[stream].append(text)
            if self.progress:
                self.progress.add(stream, text)

    def finish(self) -> None:
        for stream in self._logs:
            self.add(stream, b"", final=True)

    def merge(self) -> Log:
        """From now on, gather both streams in one new log and send no progress."""
        log = Log()
        self._logs = dict.fromkeys(self._logs, log)
        self.progress = None
        return log

    def text(self) -> str:
        stdout, stderr = self._logs.values()
        text = stdout.text()
        if stderr.length:
            text = f"{ending_a_line(text)}[stderr]\n{stderr.text()}"
        if lost := stdout.lost + stderr.lost:
            written = stdout.length + stderr.length
            return f"[of {written} characters, {lost} in the middle were not kept]\n{text}"
        return text
