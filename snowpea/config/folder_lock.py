"""How sessions that write to this machine's disk take turns, from whichever process."""

import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

import trio

LOCK_PATIENCE_SEC = 10  # the holder may be sending a file to a container


@asynccontextmanager
async def folder_lock(folder: str) -> AsyncIterator[None]:
    """Keep other sessions' writes out. A lock that cannot be had does not stop the work."""
    with ExitStack() as held:
        with trio.move_on_after(LOCK_PATIENCE_SEC), suppress(OSError):
            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                await trio.sleep(0.002)
        yield
