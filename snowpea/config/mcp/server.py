"""A configured server, and what of its catalogue the user gets."""

from msgspec import Struct

from snowpea.config.home import Home
from snowpea.config.mcp.catalogue import Catalogue, ListedPrompt, ListedTool, cached_catalogue
from snowpea.config.mcp.entry import Entry
from snowpea.config.mcp.launch import Launch, Origin
from snowpea.config.mcp.names import public_names
from snowpea.config.permissions.rules import Tag


class Server(Struct):
    origin: Origin
    tags: dict[str, Tag]  # `mcp.permissions`
    plugin: str | None = None
    entry: Entry | None = None
    launch: Launch | None = None  # None, with an `error`, if it must not or cannot start
    error: str | None = None
    trusted: bool = True
    warnings: list[str] = []

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def is_disabled(self) -> bool:
        return bool(self.entry and self.entry.disabled)

    @property
    def tag(self) -> Tag:
        """Only the user can say that a server just reads; a plugin's word does not count."""
        own = self.entry.permission if self.entry and not self.plugin else None
        return self.tags.get(self.name) or own or "network"

    def known_catalogue(self, home: Home) -> Catalogue:
        """Empty until it has started once."""
        return (cached_catalogue(home, self.launch) if self.launch else None) or Catalogue()

    def offers(self, tool: str) -> bool:
        return bool(self.launch and self.launch.offers(tool))

    def tools(self, catalogue: Catalogue) -> dict[str, ListedTool]:
        """By the names that the model uses."""
        listed = {tool.name: tool for tool in catalogue.tools}
        names = public_names(self.name, listed)
        return {public: listed[own] for public, own in names.items() if self.offers(own)}

    def prompts(self, catalogue: Catalogue) -> dict[str, ListedPrompt]:
        """By the names of their commands."""
        listed = {prompt.name: prompt for prompt in catalogue.prompts}
        return {public: listed[own] for public, own in public_names(self.name, listed).items()}
