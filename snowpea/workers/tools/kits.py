"""Tools that are neither imported nor described to the model until it looks for them."""

import importlib
from collections.abc import Callable, Mapping

from msgspec import Struct

from snowpea.config.settings.schema import Settings
from snowpea.config.settings.sections import browser, media, memory, web
from snowpea.workers.tools.offers import Offer, offer_of

# Why the named tool is inactive, given the settings and the session's environment.
WhyOff = Callable[[str, Settings, Mapping[str, str]], str | None]


class Kit(Struct, frozen=True):
    category: str  # its tools are the `TOOLS` of `snowpea.workers.kits.<category>`
    names: tuple[str, ...]
    why_off: WhyOff = lambda name, settings, env: None

    def offers(self) -> list[Offer]:
        module = importlib.import_module(f"snowpea.workers.kits.{self.category}")
        return [offer_of(tool) for tool in module.TOOLS]

    def why_inactive(self, name: str, settings: Settings, env: Mapping[str, str]) -> str | None:
        return settings.tools.why_off(self.category) or self.why_off(name, settings, env)


def _without_messenger(tool: str, settings: Settings, env: Mapping[str, str]) -> str | None:
    return None if settings.gateway.is_used else "no messenger is on; run `snowpea setup gateway`"


KITS = (
    Kit("web", ("web_search", "web_extract"), web.why_off),
    Kit(
        "browser",
        (
            *("browser_navigate", "browser_snapshot", "browser_click", "browser_type"),
            *("browser_scroll", "browser_screenshot", "browser_console"),
        ),
        browser.why_off,
    ),
    Kit("skills", ("skill_view", "skill_list", "skill_search", "skill_install", "skill_remove")),
    Kit(
        "memory",
        ("memory_search", "memory_write", "memory_forget", "conversation_search"),
        memory.why_off,
    ),
    Kit("schedule", ("schedule_create", "schedule_list", "schedule_cancel")),
    Kit("media", ("image_generate", "video_generate", "music_generate"), media.why_off),
    Kit("audio", ("transcribe_audio", "text_to_speech"), media.why_off),
    Kit("messenger", ("send_message",), _without_messenger),
)
KIT_OF = {name: kit for kit in KITS for name in kit.names}
