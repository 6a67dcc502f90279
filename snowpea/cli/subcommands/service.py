from snowpea.cli import exits
from snowpea.cli.subcommands.common import Command, HomeOption, JsonOption, report
from snowpea.cli.subcommands.service_managers import ManagerError, manager_for
from snowpea.cli.terminal import YELLOW, complain, print_json, stdout
from snowpea.client.starting import is_running
from snowpea.config.files import write_atomically
from snowpea.config.home import Home


def install(*, json: JsonOption = False, home: HomeOption = None) -> int:
    """Start this home's daemon now, after each reboot, and after a crash."""
    manager = manager_for(Home(home))
    definition = manager.definition()
    try:
        if manager.path.exists():
            manager.remove()
        manager.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(str(manager.path), definition, 0o644)
        manager.start()
    except (ManagerError, OSError) as error:
        if manager.path.exists():
            manager.remove()
        complain(f"the service is not installed: {error}")
        return exits.FAILED
    _describe(Home(home), json, with_daemon=False)
    return exits.OK


def uninstall(*, json: JsonOption = False, home: HomeOption = None) -> None:
    """Remove the service. A daemon that is running goes on."""
    manager = manager_for(Home(home))
    if was_installed := manager.path.exists():
        manager.remove()
    text = f"Removed {manager.path}." if was_installed else "No service is installed."
    report({"removed": was_installed}, text, json)


def status(*, json: JsonOption = False, home: HomeOption = None) -> None:
    """Show whether the daemon will come back after a reboot. Starts nothing."""
    _describe(Home(home), json, with_daemon=True)


def _describe(home: Home, as_json: bool, *, with_daemon: bool) -> None:
    manager = manager_for(home)
    is_installed = manager.path.exists()
    is_active = is_installed and manager.is_active()
    caveat = manager.caveat() if is_installed else None
    if is_installed and manager.path.read_text(errors="replace") != manager.definition():
        caveat = (
            "it was edited, or runs another copy of snowpea; `snowpea service install` resets it"
        )
    if as_json:
        facts = {"installed": is_installed, "active": is_active, "daemonRunning": is_running(home)}
        return print_json(
            facts | {"manager": manager.name, "path": str(manager.path), "caveat": caveat}
        )
    if not is_installed:
        return stdout.line("No service is installed; see `snowpea service install`.")
    state = "active" if is_active else "not active"
    stdout.line(f"The {manager.name} service is installed and {state}: {manager.path}")
    if with_daemon:
        stdout.line(f"The daemon is {'running' if is_running(home) else 'not running'}.")
    if caveat:
        stdout.line(f"Note: {caveat}.", YELLOW)


COMMANDS: dict[str, Command] = {"install": install, "uninstall": uninstall, "status": status}
