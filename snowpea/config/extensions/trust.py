"""What a skill or an agent runs or allows. In a project, that counts only once it is trusted."""

from snowpea.config.extensions.agents import AgentDefinition, load_agents
from snowpea.config.extensions.places import project_places
from snowpea.config.extensions.skills import Skill, load_skills
from snowpea.config.home import Home
from snowpea.config.permissions.rules import Hook
from snowpea.config.projects.layers import Layer, judged, script_marks
from snowpea.config.projects.trust import Trust


def definition_layers(home: Home, root: str, workdir: str, user_home: str) -> list[Layer]:
    places = project_places(home, user_home, root, workdir)
    definitions: list[Skill | AgentDefinition] = [
        *load_skills(places, []).values(),
        *load_agents(places, []).values(),
    ]
    trust = Trust(home)
    layers = (layer_of(trust, root, user_home, each, []) for each in definitions)
    return [layer for layer in layers if layer.wants]


def layer_of(
    trust: Trust, root: str, user_home: str, definition: Skill | AgentDefinition, notices: list[str]
) -> Layer:
    place = definition.place
    hooks = hooks_of(definition, place.project or root, user_home, notices)
    wants = definition.wants if isinstance(definition, Skill) else []
    layer = Layer(definition.path, wants=[*wants, *map(str, hooks)], hooks=hooks)
    if not place.project:
        return layer
    return judged(trust, place.project, layer, script_marks(layer, place.project))


def hooks_of(
    definition: Skill | AgentDefinition, root: str, user_home: str, notices: list[str]
) -> tuple[Hook, ...]:
    if not definition.hooks:
        return ()
    from snowpea.config.permissions.hooks import read_hooks

    place = definition.place
    variables = tuple(place.plugin.variables.items()) if place.plugin else ()
    origin = Hook(definition.path, root, user_home, variables, is_personal=not place.project)
    return read_hooks(definition.hooks, origin, notices)


def distrust(layer: Layer) -> str:
    return (
        f"{layer.path} is not trusted, so its commands, hooks and allowed tools are skipped."
        " Trust it with `snowpea trust`, or --trust for one run."
    )
