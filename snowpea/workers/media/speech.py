"""Sound to text and text to sound, by OpenAI's audio API or by a program."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from snowpea.config.integrations.engines import Engine
from snowpea.rpc.methods.audio import Spoken
from snowpea.workers.media import programs
from snowpea.workers.media.api import decoded, post
from snowpea.workers.media.files import SUFFIXES, make_folder, mime_of, save
from snowpea.workers.media.spending import Meter
from snowpea.workers.tools.base import ToolError

MAX_SOUND_BYTES = 25 << 20  # as in OpenAI's API
USUAL_VOICE = "alloy"  # the API demands one, and compatible servers know this name


class _Transcription(Struct):
    text: str


async def transcribe(
    engine: Engine, meter: Meter, folder: str, sound: bytes, language: str | None
) -> str:
    mime = mime_of(sound)
    if len(sound) > MAX_SOUND_BYTES:
        raise ToolError(f"it is over {MAX_SOUND_BYTES >> 20} MiB; split or compress it")
    if not mime:
        raise ToolError("it is not WAV, MP3, FLAC, Ogg, AIFF, M4A, MP4 or WebM sound")
    name = f"sound{SUFFIXES[mime]}"
    language = language and language.partition("-")[0].lower()
    if engine.url:
        fields = {"model": engine.model, "response_format": "json"}
        if language:
            takes_several = engine.model.startswith("gpt-transcribe")
            fields["languages[]" if takes_several else "language"] = language
        files = {"file": (name, sound, mime)}
        body = await post(engine, meter, "/audio/transcriptions", data=fields, files=files)
        return decoded(engine, body, _Transcription).text.strip()
    text = await _by_program(engine, folder, sound, name, "heard.txt", language=language)
    return text.decode("utf-8-sig", "replace").strip()


async def speak(
    engine: Engine,
    meter: Meter,
    folder: str,
    text: str,
    voice: str | None,
    language: str | None = None,
    player: list[str] | None = None,
) -> Spoken:
    voice = voice or engine.voice or None
    make_folder(folder)
    if engine.url:
        voice = voice or USUAL_VOICE
        request = {"model": engine.model, "input": text, "voice": voice, "response_format": "wav"}
        sound = await post(engine, meter, "/audio/speech", json=request)
    else:
        content = text.replace("\0", " ").encode(errors="replace")
        sound = await _by_program(
            engine, folder, content, "text.txt", "speech.wav", voice=voice, language=language
        )
    if not (mime := mime_of(sound)).startswith("audio/"):
        raise ToolError(f"what {engine.name} gave is not sound")
    path = save(folder, "speech", sound)
    if player:
        try:
            await programs.play(player, engine.env, path)
        except ToolError as error:
            raise ToolError(f"{error}; the speech is in {path}") from None
    return Spoken(path, mime, engine.name, voice, played=bool(player))


async def _by_program(
    engine: Engine, folder: str, content: bytes, source: str, target: str, **values: str | None
) -> bytes:
    """A command with no {input} reads stdin, and one with no {output} prints its result."""
    argv = programs.filled(engine.argv, input=source, output=target, model=engine.model, **values)
    with _scratch(folder) as scratch:
        (scratch / source).write_bytes(content)
        printed = await programs.run(argv, engine.env, str(scratch), engine.patience_sec, content)
        if not any("{output}" in each for each in engine.argv):
            return printed
        if not (scratch / target).is_file():
            raise ToolError(f"{argv[0]} wrote no file")
        with (scratch / target).open("rb") as file:
            result = file.read(4 * MAX_SOUND_BYTES)
            if file.read(1):
                raise ToolError(f"{argv[0]} wrote over {len(result) >> 20} MiB")
            return result


@contextlib.contextmanager
def _scratch(folder: str) -> Iterator[Path]:
    make_folder(folder)
    try:
        with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise ToolError(f"cannot work in {folder}: {error.strerror}") from None
