from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from snowpea.config.home import expand_home
from snowpea.config.settings.sections import Seconds, Section

if TYPE_CHECKING:
    from snowpea.config.settings.schema import Settings


class BrowserSettings(Section):
    provider: Literal["local_chromium", "none"] = "local_chromium"
    executable: str = ""  # in place of the Chromium on PATH
    headless: bool = True
    timeout_sec: Seconds = 30  # for one call
    idle_sec: Seconds = 600  # after which a session's pages and cookies are dropped

    def program(self, env: Mapping[str, str]) -> str:
        return expand_home(self.executable, env.get("HOME", "~"))


def why_off(tool: str, settings: "Settings", env: Mapping[str, str]) -> str | None:
    from snowpea.config.integrations.chromium import lack

    if settings.browser.provider == "none":
        return "browser.provider is none"
    return lack(settings.browser.program(env), env.get("PATH", ""))
