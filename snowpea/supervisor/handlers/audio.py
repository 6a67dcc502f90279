import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import trio

from snowpea.config.attachments import stored_name
from snowpea.config.errors import ConfigError
from snowpea.config.integrations import engines
from snowpea.config.integrations.engines import Device, Engine, Job
from snowpea.config.settings.snapshot import Snapshot
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import audio
from snowpea.rpc.methods.base import Ok
from snowpea.rpc.wire import now_ms
from snowpea.supervisor.clients.peer import Peer
from snowpea.supervisor.engine_catalog import entries_for
from snowpea.supervisor.sessions.session import Session
from snowpea.supervisor.sound import SPARE_SEC, Activity, Sound
from snowpea.supervisor.store import usage

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

Found = TypeVar("Found")


class Place(NamedTuple):
    snapshot: Snapshot
    env: dict[str, str]
    session: Session | None
    folder: str

    async def engine(self, job: Job) -> Engine:
        return await _required(partial(engines.engine_for, self.snapshot, self.env, job))

    async def device(self, device: Device) -> list[str]:
        settings = self.snapshot.settings
        return await _required(partial(engines.device_command, settings, self.env, device))


async def on_show(daemon: "Daemon", peer: Peer, params: audio.ShowAudio) -> audio.AudioCapabilities:
    place = await _place(daemon, peer, params.session_id, params.env)
    reasons: dict[str, str] = {}

    async def attempt(name: str, finding: Awaitable[Found]) -> Found | None:
        try:
            return await finding
        except RpcError as error:
            reasons[name] = error.message
            return None

    async def usable(job: Job) -> list[str]:
        return [
            each.id for each in await entries_for(place.snapshot, place.env, job) if each.active
        ]

    async def installed(device: Device) -> list[str]:
        return await trio.to_thread.run_sync(engines.installed_devices, place.env, device)

    stt, tts = await attempt("stt", place.engine("stt")), await attempt("tts", place.engine("tts"))
    return audio.AudioCapabilities(
        stt=stt.name if stt else None,
        tts=tts is not None,
        tts_provider=tts.name if tts else None,
        voice=tts.voice if tts and tts.voice else None,
        record=bool(await attempt("record", place.device("recorder"))),
        play=bool(await attempt("play", place.device("player"))),
        auto_speak=place.snapshot.settings.audio.tts.auto_speak,
        stt_providers=await usable("stt"),
        tts_providers=await usable("tts"),
        players=await installed("player"),
        recorders=await installed("recorder"),
        reasons=reasons,
    )


async def on_transcribe(daemon: "Daemon", peer: Peer, params: audio.Transcribe) -> audio.Heard:
    if bool(params.path) == bool(params.data):
        raise RpcError("invalid_params", "give either path or data")
    place = await _place(daemon, peer, params.session_id)
    workdir = place.session.record.workdir if place.session else ""
    path = params.path and os.path.join(workdir, params.path)
    if path and not os.path.isabs(path):
        raise RpcError("invalid_params", "without a session, the path must be absolute")
    engine = await place.engine("stt")
    request = audio.Hear(
        engine, place.folder, path, params.data, params.language, params.session_id
    )
    text = await daemon.utility.call(request, engine.patience_sec + SPARE_SEC)
    return audio.Heard(text, engine.name)


async def on_speak(daemon: "Daemon", peer: Peer, params: audio.Speak) -> audio.Spoken:
    place = await _place(daemon, peer, params.session_id)
    engine = await place.engine("tts")
    player = await place.device("player") if params.play else None
    request = audio.Utter(
        engine, place.folder, params.text, params.voice, player, params.session_id
    )
    return await daemon.part(Sound).speak(Activity(peer, place.session), request)


async def on_book(daemon: "Daemon", _: object, params: audio.BookSpeech) -> Ok:
    session = daemon.sessions.live.get(params.session_id or "")
    key = session.top.record.key if session else usage.NO_SESSION
    daemon.database.write(usage.add, key, now_ms(), params.usage)
    await daemon.database.flush()
    return Ok()


async def on_start(daemon: "Daemon", peer: Peer, params: audio.StartRecording) -> audio.Recorded:
    place = await _place(daemon, peer, params.session_id)
    path = f"{place.folder}/{stored_name('recording.wav')}"
    request = audio.Capture(await place.device("recorder"), place.env, path)
    await daemon.part(Sound).start_recording(Activity(peer, place.session), request)
    return audio.Recorded(path, recording=True)


async def on_stop(daemon: "Daemon", peer: Peer, params: audio.StopRecording) -> audio.Recorded:
    recording = await daemon.part(Sound).stop_recording(peer)
    path, session = str(recording.file), recording.activity.session
    if not params.transcribe:
        return audio.Recorded(path, recording=False)
    try:
        request = audio.Transcribe(path, session_id=session.id if session else None)
        heard = await on_transcribe(daemon, peer, request)
    except RpcError as error:
        raise RpcError(error.code, f"{error.message}; the recording is in {path}") from None
    return audio.Recorded(path, recording=False, text=heard.text, provider=heard.provider)


async def on_hush(daemon: "Daemon", peer: Peer, params: audio.Hush) -> Ok:
    daemon.part(Sound).hush(peer)
    return Ok()


async def _place(
    daemon: "Daemon", peer: Peer, session_id: str | None, env: dict[str, str] | None = None
) -> Place:
    configuration = daemon.configuration
    await configuration.reload()
    session = daemon.sessions.get(session_id) if session_id else None
    env = (session.env_for(peer) if session else env) or configuration.fixed_environment()
    folder = daemon.home.audio(session.id if session else audio.NO_SESSION)
    return Place(configuration.snapshot, env, session, folder)


async def _required(find: Callable[[], Found]) -> Found:
    try:
        return await trio.to_thread.run_sync(find)  # it searches PATH
    except ConfigError as error:
        raise RpcError("tool_inactive", str(error)) from None
