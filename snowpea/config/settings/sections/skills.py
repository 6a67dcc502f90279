from msgspec import field

from snowpea.config.settings.sections import Section


class RegistrySettings(Section):
    url: str = "https://registry.snowpea.ai/v1"  # empty for none


class SkillsSettings(Section):
    registry: RegistrySettings = field(default_factory=RegistrySettings)
    index_in_prompt: bool = True
