import contextlib
import glob
import os
from collections.abc import AsyncIterator, Iterator

import trio

from snowpea.config.home import Home
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Usage
from snowpea.rpc.link import Link
from snowpea.rpc.methods import audio
from snowpea.rpc.methods.base import Ok
from snowpea.workers.backends.local_files import read_file
from snowpea.workers.media import programs, speech
from snowpea.workers.media.files import make_folder
from snowpea.workers.media.spending import Meter
from snowpea.workers.tools.base import ToolError

KEPT_WITHOUT_A_SESSION = 20
BOOKING_SEC = 5

_recordings: dict[str, trio.CancelScope] = {}  # by path


async def on_hear(home: Home, link: Link, params: audio.Hear) -> str:
    try:
        sound = params.data or read_file(params.path or "", 0, speech.MAX_SOUND_BYTES + 1)
    except (OSError, ValueError) as error:
        raise RpcError("invalid_params", f"cannot read it: {error}") from None
    async with _metered(link, params.session_id) as meter:
        return await speech.transcribe(params.engine, meter, params.folder, sound, params.language)


async def on_utter(home: Home, link: Link, params: audio.Utter) -> audio.Spoken:
    _prune(home)
    async with _metered(link, params.session_id) as meter:
        return await speech.speak(
            params.engine, meter, params.folder, params.text, params.voice, player=params.player
        )


async def on_capture(home: Home, link: Link, params: audio.Capture) -> Ok:
    _prune(home)
    recording = _recordings[params.path] = trio.CancelScope()
    try:
        with _reported():
            make_folder(os.path.dirname(params.path))
            await programs.record(params.recorder, params.env, params.path, recording)
    finally:
        del _recordings[params.path]
    return Ok()


async def on_end_capture(home: Home, link: Link, params: audio.EndCapture) -> Ok:
    if recording := _recordings.get(params.path):
        recording.cancel()
    return Ok()


@contextlib.asynccontextmanager
async def _metered(link: Link, session_id: str | None) -> AsyncIterator[Meter]:
    used: list[Usage] = []
    try:
        with _reported():
            yield used.append
    finally:
        with trio.move_on_after(BOOKING_SEC, shield=True):
            for usage in used:
                await link.call(audio.BookSpeech(usage, session_id))


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        raise RpcError("provider_error", str(error)) from None


def _prune(home: Home) -> None:
    """No deletion of a session would ever take these."""
    with contextlib.suppress(OSError):
        files = glob.glob(f"{glob.escape(home.audio(audio.NO_SESSION))}/*.*")
        for path in sorted(files, key=os.path.getmtime, reverse=True)[KEPT_WITHOUT_A_SESSION - 1 :]:
            os.unlink(path)
