import os
from typing import Annotated

from cyclopts import Parameter

from snowpea.cli import exits
from snowpea.cli.asking import show_trust_requests
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.keyboard import confirm
from snowpea.cli.subcommands.common import HomeOption, JsonOption, Workdir
from snowpea.cli.terminal import print_json, stdout
from snowpea.client.launch import attach
from snowpea.config.home import Home


def trust(
    *,
    show: Annotated[bool, Parameter(help="only show what needs trust")] = False,
    revoke: Annotated[bool, Parameter(help="withdraw all trust in the project")] = False,
    cwd: Workdir = ".",
    json: JsonOption = False,
    home: HomeOption = None,
) -> int:
    """Let this project's settings allow commands, run hooks and servers, and choose auto mode."""
    if show and revoke:
        raise exits.UsageError("give --show or --revoke, not both")
    connection, workdir = attach(Home(home)), absolute_directory(cwd)
    status = connection.call("trust.revoke" if revoke else "trust.status", workdir=workdir)
    if not json:
        show_trust_requests(status["files"])
    wanted = not (show or revoke or status["trusted"])
    if wanted and (json or not os.isatty(0) or confirm("Trust these settings?")):
        connection.deadline = None
        digests = [file["digest"] for file in status["files"]]
        status = connection.call("trust.grant", workdir=workdir, digests=digests)
    if json:
        print_json(status)
    elif status["files"]:
        stdout.line(f"{status['project']} is {'' if status['trusted'] else 'not '}trusted.")
    else:
        stdout.line(f"Nothing in the settings of {status['project']} needs trust.")
    return exits.FAILED if wanted and not status["trusted"] else exits.OK
