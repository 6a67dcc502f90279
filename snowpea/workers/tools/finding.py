"""Finding and calling the tools that no request lists, so that its cached prefix stays."""

import re
from typing import Any

import msgspec

from snowpea.config.settings.schema import ALWAYS_ENABLED
from snowpea.workers.tools.base import Outcome, Tool, ToolContext
from snowpea.workers.tools.offers import Offer

DESCRIBED = 8
NAMED = 200
STEM_CHARS = 5  # so that "entity" finds "entities"

_FILLERS = frozenset(("a", "an", "and", "for", "from", "in", "of", "on", "or", "the", "to"))


class ToolSearch(Tool):
    """Find further tools by name, category, MCP server or purpose, and show their arguments."""

    name = "tool_search"
    category = ALWAYS_ENABLED
    tag = "read"

    query: str

    async def run(self, context: ToolContext) -> Outcome:
        offers, remarks = await context.state.toolbox.on_demand(self.query)
        names, words = set(re.findall(r"[\w-]+", self.query)), _words(self.query)
        scores = {each.spec.name: _score(each, names, words) for each in offers}
        found = [each for each in offers if scores[each.spec.name]]
        found.sort(key=lambda each: -scores[each.spec.name])
        lines = [msgspec.json.encode(each.spec).decode() for each in found[:DESCRIBED]]
        if others := [each.spec.name for each in (found[DESCRIBED:] if found else offers)]:
            more = f", and {len(others) - NAMED} more" if len(others) > NAMED else ""
            opening = "Also matching" if found else "Nothing matches. There are"
            lines.append(f"{opening}: {', '.join(others[:NAMED])}{more}")
        return Outcome("\n".join(lines + remarks) or "There are no further tools.")


class ToolUse(Tool):
    """Call a tool that tool_search finds. `arguments` is a JSON object, as text."""

    name = "tool_use"
    category = ALWAYS_ENABLED
    tag = "read"  # never judged: the gate, hooks and clients see only the call inside

    tool: str
    arguments: str | dict[str, Any] = "{}"  # not every vendor allows an object of any shape


def _words(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    words = set(re.findall(r"[^\W_]+", spaced)) - _FILLERS
    return {word.removesuffix("s")[:STEM_CHARS] for word in words}


def _score(offer: Offer, names: set[str], words: set[str]) -> int:
    spec = offer.spec
    in_name = words & _words(f"{spec.name} {offer.category} {offer.server or ''}")
    return 100 * (spec.name in names) + 4 * len(in_name) + len(words & _words(spec.description))
