from typing import Annotated

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.setup.backend import BackendSection
from snowpea.cli.setup.browser import BrowserSection
from snowpea.cli.setup.gateway import GatewaySection
from snowpea.cli.setup.media import AudioSection, MediaSection
from snowpea.cli.setup.provider import NoTest, ProviderSection
from snowpea.cli.setup.search import SearchSection
from snowpea.cli.setup.tools import ToolsSection
from snowpea.cli.setup.wizard import Section, Wizard
from snowpea.cli.subcommands.calling import call
from snowpea.cli.subcommands.common import HomeOption
from snowpea.config.home import Home

FLAGS = Parameter(name="*")  # each field of a section is a flag
PARTS = "provider, tools, search, browser, media, audio, gateway or backend"
OF_THE_HOME = ("provider", "tools")  # asked by default; the backend belongs to one project


def setup(
    section: Annotated[str | None, Parameter(help=f"only this part: {PARTS}")] = None,
    /,
    *,
    provider: Annotated[ProviderSection | None, FLAGS] = None,
    tools: Annotated[ToolsSection | None, FLAGS] = None,
    search: Annotated[SearchSection | None, FLAGS] = None,
    browser: Annotated[BrowserSection | None, FLAGS] = None,
    media: Annotated[MediaSection | None, FLAGS] = None,
    audio: Annotated[AudioSection | None, FLAGS] = None,
    gateway: Annotated[GatewaySection | None, FLAGS] = None,
    backend: Annotated[BackendSection | None, FLAGS] = None,
    no_test: NoTest = False,
    home: HomeOption = None,
) -> None:
    """Choose the vendor, model, tools and more, by questions or by flags."""
    sections: dict[str, Section] = {
        "provider": provider or ProviderSection(),
        "tools": tools or ToolsSection(),
        "search": search or SearchSection(),
        "browser": browser or BrowserSection(),
        "media": media or MediaSection(),
        "audio": audio or AudioSection(),
        "gateway": gateway or GatewaySection(),
        "backend": backend or BackendSection(),
    }
    answered = [name for name, each in sections.items() if _has_flags(each)]
    named = [name for name in sections if (section or "").lower() in (name, f"{name}s")]
    if section and not named:
        raise UsageError(f"setup has no part {section!r}; it has {', '.join(sections)}")
    wizard = Wizard(Home(home), tests=not no_test)
    for name in dict.fromkeys(named + answered) or OF_THE_HOME:
        wizard.is_guided = name not in answered
        if wizard.is_guided and not wizard.can_ask:
            raise UsageError(
                "there is no terminal to ask on; give the answers as flags, such as --vendor"
                " (see `snowpea setup --help`)"
            )
        sections[name].run(wizard)
    call(wizard.home, "settings.set", patch=wizard.patch)
    wizard.show_outcome()


def _has_flags(section: Section) -> bool:
    return any(value is not None for value in vars(section).values())
