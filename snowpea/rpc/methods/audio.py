from typing import Annotated

from msgspec import Meta

from snowpea.config.integrations.engines import Engine
from snowpea.rpc.events import Usage
from snowpea.rpc.methods.base import Method, Ok
from snowpea.rpc.wire import Wire

NO_SESSION = "no-session"  # in place of an id, in the name of a folder
MAX_SPOKEN_CHARS = 4096  # as in OpenAI's API
MAX_SOUND_SEC = 600  # of a recording, which then still fits an upload, and of playing

# These become arguments of programs, so neither can be an option or hold a shell's syntax.
Language = Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})?$(?!\n)")]
Voice = Annotated[str, Meta(pattern=r"^\w[\w.+:-]{0,99}$(?!\n)")]
SpokenText = Annotated[str, Meta(pattern=r"\S", max_length=MAX_SPOKEN_CHARS)]


class AudioCapabilities(Wire):
    stt: str | None
    tts: bool
    tts_provider: str | None
    voice: str | None
    record: bool
    play: bool
    auto_speak: bool
    stt_providers: list[str]
    tts_providers: list[str]
    players: list[str]
    recorders: list[str]
    reasons: dict[str, str]


class ShowAudio(Method[AudioCapabilities]):
    """What can hear, speak, record and play. `reasons` says why one of the four cannot."""

    method = "audio.capabilities"
    session_id: str | None = None
    env: dict[str, str] | None = None  # whose keys and programs count, without a session


class Heard(Wire):
    text: str
    provider: str


class Transcribe(Method[Heard]):
    """The words in a file of this machine, or in base64 `data`. Content overrules `mime`."""

    method = "audio.transcribe"
    path: str | None = None
    data: bytes | None = None
    mime: str | None = None
    language: Language | None = None
    session_id: str | None = None


class Spoken(Wire):
    path: str
    mime: str
    provider: str
    voice: str | None
    played: bool


class Speak(Method[Spoken]):
    """Make speech, in a file that is deleted with the session. With `play`, wait until it ends."""

    method = "audio.speak"
    text: SpokenText
    voice: Voice | None = None
    play: bool = False
    session_id: str | None = None


class Recorded(Wire):
    path: str
    recording: bool
    mime: str = "audio/wav"
    text: str | None = None
    provider: str | None = None


class StartRecording(Method[Recorded]):
    """Record the microphone, for ten minutes at most and while this connection lasts."""

    method = "audio.record.start"
    session_id: str | None = None


class StopRecording(Method[Recorded]):
    """End this connection's recording."""

    method = "audio.record.stop"
    session_id: str | None = None
    transcribe: bool = False


class Hush(Method[Ok]):
    """Stop what this connection is having spoken, and discard its recording."""

    method = "audio.stop"


class Hear(Method[str]):
    method = "audio.hear"
    callers = "commands"
    engine: Engine
    folder: str
    path: str | None
    data: bytes | None
    language: str | None
    session_id: str | None


class Utter(Method[Spoken]):
    method = "audio.utter"
    callers = "commands"
    engine: Engine
    folder: str
    text: str
    voice: str | None
    player: list[str] | None
    session_id: str | None


class BookSpeech(Method[Ok]):
    """What `audio.hear` or `audio.utter` used, even if it then failed."""

    method = "audio.book"
    callers = "commands"
    usage: Usage
    session_id: str | None


class Capture(Method[Ok]):
    """Answers once the recording has ended."""

    method = "audio.capture"
    callers = "commands"
    recorder: list[str]
    env: dict[str, str]
    path: str


class EndCapture(Method[Ok]):
    method = "audio.endCapture"
    callers = "commands"
    path: str
