from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import field

from snowpea.config.settings.sections import Seconds, Section

if TYPE_CHECKING:
    from snowpea.config.settings.schema import Settings

Command = str | list[str]


class EngineSettings(Section):
    provider: str = "auto"  # a vendor, a server's URL or a program; auto is `command`, if set
    command: Command = ""
    model: str = ""

    @property
    def chosen(self) -> str:
        name = self.provider.strip()
        if name.lower() in ("auto", ""):
            return "command" if self.command else "none"
        return name if "://" in name else name.lower()


class SpeakerSettings(EngineSettings):
    enabled: bool = True
    voice: str = ""
    auto_speak: bool = False

    @property
    def chosen(self) -> str:
        return super().chosen if self.enabled else "none"


class MediaServer(Section):
    command: str = ""
    args: list[str] = []
    env: dict[str, str | int | float | bool] = {}
    url: str = ""
    video_tool: str = "video_generate"  # as the server names it; empty if it has none
    music_tool: str = "music_generate"


class MediaSettings(Section):
    image: EngineSettings = field(default_factory=EngineSettings)
    mcp: MediaServer = field(default_factory=MediaServer)
    timeout_sec: Seconds = 600


class AudioSettings(Section):
    stt: EngineSettings = field(default_factory=EngineSettings)
    tts: SpeakerSettings = field(default_factory=SpeakerSettings)
    player: Command = ""
    recorder: Command = ""
    timeout_sec: Seconds = 300


def why_off(tool: str, settings: "Settings", env: Mapping[str, str]) -> str | None:
    media, audio = settings.media, settings.audio
    has_server = media.mcp.command or media.mcp.url
    is_on, place, part = {
        "image_generate": (media.image.chosen != "none", "media.image", "media"),
        "video_generate": (has_server and media.mcp.video_tool, "media.mcp for video", "media"),
        "music_generate": (has_server and media.mcp.music_tool, "media.mcp for music", "media"),
        "transcribe_audio": (audio.stt.chosen != "none", "audio.stt", "audio"),
        "text_to_speech": (audio.tts.chosen != "none", "audio.tts", "audio"),
    }[tool]
    return None if is_on else f"{place} is off or not set up; run `snowpea setup {part}`"
