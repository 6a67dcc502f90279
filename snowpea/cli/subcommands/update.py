import os
import subprocess
from typing import Annotated

import msgspec
from cyclopts import Parameter

from snowpea.cli import exits
from snowpea.cli.status import read_status
from snowpea.cli.subcommands.common import HomeOption, JsonOption
from snowpea.cli.subcommands.daemon import Drain
from snowpea.cli.subcommands.upgrade import UpgradeFailed, upgrade
from snowpea.cli.terminal import complain, print_json, stdout
from snowpea.client.starting import is_running
from snowpea.config import releases
from snowpea.config.build import cli_command
from snowpea.config.home import Home
from snowpea.config.settings.snapshot import load_snapshot


def update(
    *,
    check: Annotated[bool, Parameter(help="report, and install nothing")] = False,
    drain: Drain = 60,
    json: JsonOption = False,
    home: HomeOption = None,
) -> int:
    """Install a newer snowpea from where this one came from, and restart the daemon."""
    place = Home(home)
    channel = load_snapshot(place).settings.updates.channel
    finding = releases.check(place, channel, os.environ, force=True)
    installs = finding.available and not check
    if finding.error:
        complain(finding.error)
    elif not json:
        stdout.line(_summary(finding, installs))
        stdout.flush()
    was_running = is_running(place)
    if installs:
        try:
            upgrade(finding)
        except UpgradeFailed as error:
            finding.error = f"the update failed, and {finding.current} stays: {error}"
            complain(finding.error)
    is_updated = installs and not finding.error
    if json:
        print_json(msgspec.to_builtins(finding) | {"updated": is_updated})
    elif is_updated:
        stdout.line(f"Updated to {finding.latest}.")
    stdout.flush()
    if installs and (was_running if is_updated else _is_disturbed(place, was_running)):
        restart = cli_command("daemon", "restart", f"--drain={drain}", f"--home={place.path}")
        return subprocess.call(restart, stdout=subprocess.DEVNULL) or int(bool(finding.error))
    return exits.FAILED if finding.error else exits.OK


def _is_disturbed(home: Home, was_running: bool) -> bool:
    """While the files were changed, a daemon may have stopped, or started with the new ones."""
    status = read_status(home)
    return bool(status["restartRequired"]) if status["running"] else was_running


def _summary(finding: releases.Finding, installs: bool) -> str:
    if not finding.available:
        return f"snowpea {finding.current} is up to date."
    if installs:
        return f"Installing {finding.latest} from {finding.source}…"
    return f"{finding.latest} is available; this is {finding.current}. Run: snowpea update"
