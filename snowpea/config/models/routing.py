"""The profiles in force in a project: the home's, overlaid with those of its settings files."""

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.projects.project import Project
from snowpea.config.settings.schema import Profile, Settings


class Routing(Struct, frozen=True):
    default: str | None
    profiles: dict[str, Profile]
    agents: dict[str, str]

    def chain(self, name: str) -> dict[str, Profile]:
        """A profile and then its fallbacks. Two may fall back on each other; each comes once."""
        chain: dict[str, Profile] = {}
        following: str | None = name
        while following is not None and following not in chain:
            chain[following] = self.profiles[following]
            following = chain[following].fallback
        return chain


def project_routing(project: Project | None) -> Routing:
    """The project's own part alone."""
    default: str | None = None
    profiles: dict[str, Profile] = {}
    agents: dict[str, str] = {}
    for layer in project.layers if project else ():
        if models := layer.settings.models:
            default = models.default or default
            profiles |= models.profiles
            agents |= models.agents
    return Routing(default, profiles, agents)


def routing_of(settings: Settings, project: Project | None) -> Routing:
    """Raises ConfigError if a project's file names a profile or vendor that does not exist."""
    own = project_routing(project)
    profiles = settings.models.profiles | own.profiles
    for layer in project.layers if project else ():
        if models := layer.settings.models:
            assigned = {f"models.agents.{agent}": name for agent, name in models.agents.items()}
            try:
                settings.check_routing(models, assigned, profiles)
            except ConfigError as error:
                raise ConfigError(f"{layer.path}: {error}") from None
    default = own.default or settings.models.default
    return Routing(default, profiles, settings.agents.models | own.agents)
