"""Legal and stable names for what servers offer.

None is cut, or rules and hooks would miss it. No request lists them, so no vendor's limit applies.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable

from snowpea.config.permissions.tool_names import MCP_PREFIX


def legal(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)


def prefix_of(server: str) -> str:
    return f"{MCP_PREFIX}{server}__"


def public_names(server: str, names: Iterable[str]) -> dict[str, str]:
    """The server's own names by ours, which are Claude Code's unless ambiguous."""
    plain = {name: legal(name) for name in names}
    uses = Counter(plain.values())

    def distinct(name: str) -> str:
        is_ambiguous = uses[plain[name]] > 1 and plain[name] != name
        return f"{plain[name]}_{zlib.crc32(name.encode()):08x}" if is_ambiguous else plain[name]

    return {prefix_of(server) + distinct(name): name for name in plain}
