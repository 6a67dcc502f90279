from typing import Any

from snowpea.config.permissions.rules import Tag
from snowpea.config.settings.sections import Seconds, Section


class McpSettings(Section):
    enabled: bool = True
    servers: dict[str, Any] = {}  # checked one by one, so that a broken entry fails alone
    permissions: dict[str, Tag] = {}  # by a server's name, or a tool's whole name
    idle_timeout_sec: Seconds = 600
