from msgspec import Struct, field

from snowpea.config.permissions.rules import Mode
from snowpea.config.settings.sections import Seconds, Section


class MessengerSettings(Struct):
    enabled: bool = False
    allowed_user_id: str | int | list[str | int] | None = None
    workdir: str | None = None
    mode: Mode | None = None
    base_url: str | None = None


class GatewaySettings(Section):
    telegram: MessengerSettings = field(default_factory=MessengerSettings)
    discord: MessengerSettings = field(default_factory=MessengerSettings)
    slack: MessengerSettings = field(default_factory=MessengerSettings)
    confirm_after_sec: Seconds = 600

    @property
    def is_used(self) -> bool:
        return self.telegram.enabled or self.discord.enabled or self.slack.enabled
