from typing import Literal

from snowpea.config.settings.sections import Section


class UpdatesSettings(Section):
    check: bool = True
    channel: Literal["auto", "git", "pypi"] = "auto"
