"""The provider part of `snowpea setup`, with its questions asked by the terminal UI."""

from snowpea.cli.exits import UsageError
from snowpea.cli.setup.provider import ProviderSection
from snowpea.cli.setup.wizard import Wizard
from snowpea.cli.subcommands.calling import call
from snowpea.client.connection import DaemonError
from snowpea.config.errors import ConfigError
from snowpea.config.home import Home
from snowpea.tui.guide import Guide


class UiWizard(Wizard):
    def __init__(self, home: Home, guide: Guide) -> None:
        super().__init__(home, is_guided=True, can_ask=True)
        self._guide = guide

    def tell(self, text: str, style: str = "") -> None:
        self._guide.tell(text)

    def ask(self, question: str, default: str = "") -> str:
        return _given(self._guide.ask(question, default)) or default

    def ask_secret(self, question: str) -> str:
        return _given(self._guide.ask(question, secret=True))

    def choose(
        self, question: str, options: dict[str, str], default: str, *, or_any: bool = False
    ) -> str:
        return _given(self._guide.choose(question, options, default, or_any=or_any))


def set_up_in_ui(home: Home, guide: Guide) -> list[str]:
    """Blocks until it is done, and returns what there is to say."""
    wizard = UiWizard(home, guide)
    try:
        ProviderSection().run(wizard)
        call(home, "settings.set", patch=wizard.patch)
    except (UsageError, ConfigError, DaemonError, OSError) as error:
        return [f"{error}. /setup starts again."]
    return wizard.report + wizard.warnings


def _given(answer: str | None) -> str:
    if answer is None:
        raise UsageError("Set-up was cancelled, and nothing was saved")
    return answer.strip()
