from msgspec.structs import astuple, replace

from snowpea.config.integrations.engines import Job, device_command, is_local, settings_of
from snowpea.rpc.events import AudioSpoken
from snowpea.rpc.methods.audio import Language, SpokenText, Voice
from snowpea.workers.media import sources, speech
from snowpea.workers.media.spending import meter_of
from snowpea.workers.permissions.access import Access
from snowpea.workers.tools.base import Outcome, Tool, ToolContext


class TranscribeAudio(Tool):
    """Write out the speech in a sound file. `language` is a code such as en."""

    name = "transcribe_audio"
    category = "audio"
    tag = "read"

    path: str
    language: Language | None = None

    async def access(self, context: ToolContext) -> Access:
        return replace(await sources.reading(context, [self.path]), asks=_leaving(context, "stt"))

    async def run(self, context: ToolContext) -> Outcome:
        engine = sources.engine_of(context, "stt")
        sound = await sources.read(context, self.path, speech.MAX_SOUND_BYTES)
        meter = meter_of(context.state)
        text = await speech.transcribe(engine, meter, _folder(context), sound, self.language)
        return Outcome(text or "[no speech was heard]")


class TextToSpeech(Tool):
    """Speak a text of up to 4096 characters into a sound file, and with `play`, aloud."""

    name = "text_to_speech"
    category = "audio"
    tag = "read"

    text: SpokenText
    voice: Voice | None = None
    language: Language | None = None
    play: bool = False

    async def access(self, context: ToolContext) -> Access:
        return Access(asks=_leaving(context, "tts"))

    async def run(self, context: ToolContext) -> Outcome:
        engine, order = sources.engine_of(context, "tts"), context.state.order
        player = device_command(order.settings, order.env, "player") if self.play else None
        meter = meter_of(context.state)
        spoken = await speech.speak(
            engine, meter, _folder(context), self.text, self.voice, self.language, player
        )
        context.state.emit(AudioSpoken(*astuple(spoken)))
        return Outcome(f"{'Played, and saved' if spoken.played else 'Saved'} as {spoken.path}")


def _leaving(context: ToolContext, job: Job) -> str | None:
    settings = context.state.order.settings
    return (
        None if is_local(settings, job) else f"It is sent to {settings_of(settings, job).chosen}."
    )


def _folder(context: ToolContext) -> str:
    return context.workspace.home.audio(context.workspace.session_id)


TOOLS = (TranscribeAudio, TextToSpeech)
