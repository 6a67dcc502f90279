"""Files on the far side, through one shell that answers one question at a time."""

import errno
import hashlib
import os
import posixpath
import re
import stat
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast
from weakref import WeakValueDictionary

import trio

from snowpea.config.folder_lock import LOCK_PATIENCE_SEC
from snowpea.rpc.backend import MAX_READ_BYTES, Entry, FileChangedError, Kind, printed_line
from snowpea.services.shell.channel import (
    LOST,
    Channel,
    OpenChannel,
    failure,
    printing,
    quote,
    script_named,
)

ANSWER_SEC = 60
MAX_ANSWER_BYTES = 64 << 20
MAX_LINKS = 40
RECENT_SEC = 3  # the coarsest timestamps, and the doubt about the far clock

_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
_RECORD = re.compile(
    r"//(\w+) (\d+) (\d+) \S+ (-?\d+) (-?\d+) ([^|]*)\|(.*?)\n(?=//|\Z)", re.DOTALL
)
_FRACTION = re.compile(r"\.\d+")
# Kept here, where all sessions meet, since the far side may have no `flock`.
_writing: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()


class ShellFiles:
    """Implements `Files`."""

    def __init__(self, open_channel: OpenChannel) -> None:
        self._open_channel = open_channel
        self._channel: Channel | None = None
        self._turn = trio.Lock()
        self._mark = os.urandom(8).hex()
        self._scratch = f"/tmp/.snowpea-{os.urandom(8).hex()}"  # `rm -rf /tmp/*` spares it
        self._home: str | None = None
        self._clock_lead = 0.0
        self._programs: dict[str, str] = {}

    async def ask(self, script: str, path: str = "") -> bytes:
        """What a script prints. If it fails, its complaint is raised as one about `path`."""
        async with self._turn:
            # A question that was left halfway would leave its answer for the next.
            with trio.move_on_after(ANSWER_SEC, shield=True):
                try:
                    channel = self._channel or await self._connect()
                    succeeded, output, complaint = await self._exchange(channel, script)
                except OSError:
                    await self._hang_up()
                    raise
                if succeeded:
                    return output
                raise failure(complaint, path)
            await self._hang_up()
        raise TimeoutError(f"the backend did not answer within {ANSWER_SEC} s")

    async def close(self) -> None:
        await self._hang_up()

    async def _hang_up(self) -> None:
        self._programs.clear()
        channel, self._channel = self._channel, None
        if channel:
            await channel.aclose()

    async def which(self, program: str) -> str | None:
        if program not in self._programs:
            found = printed_line(await self.ask(f"command -v {quote(program)} || :"))
            if found.startswith("/"):
                self._programs[program] = found
        return self._programs.get(program)

    async def resolve(self, path: str, cwd: str) -> str:
        return (await self.find(path, cwd))[0]

    async def find(self, path: str, cwd: str) -> tuple[str, Kind | None]:
        if path.partition("/")[0] == "~":
            if self._home is None:
                await self.ask(":")
            if not self._home:
                raise OSError("cannot expand ~ because HOME is not set")
            path = self._home + path[1:]
        names = posixpath.join(cwd, path).split("/")
        for _ in range(MAX_LINKS):
            steps = ["/"]
            for name in names:
                steps.append(posixpath.normpath(posixpath.join(steps[-1], name)))
            answer = printed_line(await self.ask(f"first_link {quote(*steps)}", path))
            index, is_link, target = answer.partition("\n")
            if not is_link:
                return steps[-1], cast(Kind, answer) if answer else None
            target = posixpath.join(posixpath.dirname(steps[int(index)]), target)
            names = [*target.split("/"), *names[int(index) :]]
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)

    async def stat(self, path: str) -> Entry | None:
        found = _RECORD.search(os.fsdecode(await self.ask(f"describe {quote(path)}", path)))
        return self._entry(*found.groups()) if found else None

    async def entries(self, path: str) -> list[Entry]:
        return (await self.entries_of_each([path]))[0]

    async def entries_of_each(self, folders: list[str]) -> list[list[Entry]]:
        folders = [posixpath.normpath(folder) for folder in folders]
        output = os.fsdecode(await self.ask(f"list {quote(*folders)}", folders[0]))
        inside = defaultdict(list)
        for record in sorted(_RECORD.findall(output), key=lambda record: os.fsencode(record[-1])):
            inside[posixpath.dirname(record[-1])].append(self._entry(*record))
        return [inside[folder] for folder in folders]

    async def read_each(self, paths: list[str]) -> list[bytes]:
        separator = os.urandom(16).hex()
        output = await self.ask(f"read_each {quote(separator, *paths)}", paths[0])
        return output.split(separator.encode())[:-1]

    async def read(self, path: str, offset: int = 0, limit: int = MAX_READ_BYTES) -> bytes:
        file = quote(path)
        source = f"tail -c +{offset + 1} {file} |" if offset else f"<{file}"
        return await self.ask(f"readable {file} && {source} head -c {limit}", path)

    async def write(
        self, path: str, data: bytes, *, replacing: bytes | None, new_mode: int = 0o666
    ) -> None:
        await self.put(path, printing(data), replacing, new_mode)

    async def put(self, path: str, content: str, replacing: bytes | None, new_mode: int) -> None:
        """Write what the compound command `content` prints."""
        digest = "" if replacing is None else hashlib.sha256(replacing).hexdigest()
        arguments = quote(path, digest, f"0{new_mode:o}", f".snowpea-{os.urandom(6).hex()}.tmp")
        script = f"content() {content}\nput {arguments}"
        async with _alone(path):
            if await self.ask(script, path):
                raise FileChangedError(f"{path!r} was changed by something else")

    async def read_link(self, path: str) -> str:
        return printed_line(await self.ask(f"readlink {quote(path)}", path))

    async def make_link(self, path: str, target: str) -> None:
        await self._create(path, f"ln -s -- {quote(target, path)}")

    async def make_folder(self, path: str) -> None:
        await self._create(path, f"mkdir {quote(path)}")

    async def set_mode(self, path: str, mode: int) -> None:
        await self.ask(f"chmod {mode:05o} {quote(path)}", path)

    async def remove(self, path: str) -> None:
        name = quote(path)
        removal = f"if [ -d {name} ] && [ ! -L {name} ]; then rmdir {name}; else rm {name}; fi"
        await self.ask(removal, path)

    async def copy(self, source: str, target: str) -> None:
        await self.ask(f"cp -p {quote(source, target)}", source)

    async def scratch(self, folder: str) -> str:
        path = f"{self._scratch}/{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"
        await self.ask(f'mkdir -p -m 700 "$scratch" && rm -rf {path}', path)
        return path

    async def _create(self, path: str, command: str) -> None:
        vacant = f"{{ ! exists {quote(path)} || fail 'File exists'; }}"
        await self.ask(f"{vacant} && mkdir -p {quote(posixpath.dirname(path))} && {command}", path)

    async def _connect(self) -> Channel:
        channel = self._channel = await self._open_channel(["sh"])
        await self._exchange(channel, ":")  # takes what a login printed
        functions = f"scratch={self._scratch}\n{script_named('files.sh')}"
        _, output, _ = await self._exchange(channel, functions)
        now, _, self._home = os.fsdecode(output).partition("\n")
        lead = int(now) + 0.5 - time.time()
        self._clock_lead = lead if abs(lead) > 1 else 0
        return channel

    async def _exchange(self, channel: Channel, script: str) -> tuple[bool, bytes, bytes]:
        mark = self._mark
        ending = f"&& printf Y{mark} || {{ printf N{mark}; printf {mark} >&2; }}"
        await channel.send(os.fsencode(f"{{ {script}\n}} </dev/null {ending}\n"))
        output, complaint, end = bytearray(), bytearray(), mark.encode()
        while not (output.endswith(b"Y" + end) or (output.endswith(end) and end in complaint)):
            if not (received := await channel.receive()):
                raise ConnectionError(LOST)
            (output if received[0] == "stdout" else complaint).extend(received[1])
            if len(output) + len(complaint) > MAX_ANSWER_BYTES:
                raise OSError("the backend's answer is too large")
        succeeded = output.endswith(b"Y" + end)
        return succeeded, bytes(output[: -len(end) - 1]), bytes(complaint.partition(end)[0])

    def _entry(
        self, mode: str, size: str, links: str, modified: str, changed: str, exact: str, path: str
    ) -> Entry:
        kind = _KINDS.get(stat.S_IFMT(int(mode, 16)), "special")
        # Where only whole seconds are told, a new file must not pass for an old one.
        fraction = float(next(iter(_FRACTION.findall(exact)), 0)) or 1
        return Entry(
            posixpath.basename(path),
            kind,
            size=int(size) if kind == "file" else 0,
            mode=stat.S_IMODE(int(mode, 16)),
            shared=kind == "file" and int(links) > 1,
            modified=int(modified) + fraction - self._clock_lead,
            stamp=int.from_bytes(hashlib.sha256(f"{mode} {size} {exact}".encode()).digest()[:7]),
            recent=time.time() + self._clock_lead - int(changed) < RECENT_SEC,
        )


@asynccontextmanager
async def _alone(path: str) -> AsyncIterator[None]:
    """Keep other sessions' writes out, but let no silent host hold up another with that path."""
    lock = _writing.setdefault(path, trio.Lock())
    with trio.move_on_after(LOCK_PATIENCE_SEC) as waiting:
        await lock.acquire()
    try:
        yield
    finally:
        if not waiting.cancelled_caught:
            lock.release()
