"""Running speech engines, players and recorders, with no shell.

Each runs in the folder of its files, whose names are ours, so that even a command that starts a
shell is given nothing but plain words.
"""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from snowpea.config.integrations.engines import PLACEHOLDER
from snowpea.config.masking import Masker
from snowpea.rpc.backend import Stream
from snowpea.rpc.methods.audio import MAX_SOUND_SEC
from snowpea.workers.backends.local import LocalBackend, local_backend
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.running import capture

SHOWN_CHARS = 500
FINISH_SEC = 3  # for a recorder to close its file


def filled(argv: list[str], **values: str | None) -> list[str]:
    """A placeholder that stands alone and has no value goes, as does the option before it."""
    words: list[str] = []
    for word in argv:
        if (alone := PLACEHOLDER.fullmatch(word)) and not values.get(alone[1]):
            if words and words[-1].startswith("-"):
                words.pop()
        else:
            words.append(PLACEHOLDER.sub(lambda found: values.get(found[1]) or "", word))
    return words


async def run(
    argv: list[str], env: dict[str, str], cwd: str, patience_sec: float, stdin: bytes = b""
) -> bytes:
    """What it printed."""
    async with _this_machine(env) as machine:
        done = await capture(machine, argv, cwd, timeout=patience_sec, stdin=stdin)
    # whisper-cli exits with 0 when it cannot read its file.
    if done.code or (not done.stdout and re.search(rb"(?m)^error:", done.stderr)):
        raise _failure(argv, env, done.code, done.stderr or done.stdout)
    return done.stdout


async def play(player: list[str], env: dict[str, str], path: str) -> None:
    folder, name = os.path.split(path)
    await run(filled(player, input=name), env, folder, MAX_SOUND_SEC)


async def record(
    recorder: list[str], env: dict[str, str], path: str, recording: trio.CancelScope
) -> None:
    """Until `recording` is cancelled, or the recorder ends, as one may at a silence."""
    folder, name = os.path.split(path)
    said = bytearray()

    def keep_the_end(_: Stream, data: bytes) -> None:
        said[:] = (said + data)[-(1 << 16) :]

    async with _this_machine(env) as machine:
        process = await machine.start(filled(recorder, output=name), folder, keep_the_end)
        with recording, trio.move_on_after(MAX_SOUND_SEC):
            await process.exited.wait()
        if process.code:
            raise _failure(recorder, env, process.code, bytes(said))
        await process.signal("INT")
        with trio.move_on_after(FINISH_SEC):
            await process.exited.wait()


@asynccontextmanager
async def _this_machine(env: dict[str, str]) -> AsyncIterator[LocalBackend]:
    try:
        async with local_backend(env) as machine:
            yield machine
    except OSError as error:
        raise ToolError(str(error)) from None


def _failure(argv: list[str], env: dict[str, str], code: int | None, said: bytes) -> ToolError:
    words = Masker([], env).mask(said.decode(errors="replace")).strip()[-SHOWN_CHARS:]
    return ToolError(f"{argv[0]} failed: {words or f'exit {code}'}")
