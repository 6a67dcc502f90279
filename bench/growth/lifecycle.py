"""Stopping, starting and updating the daemon, after which it is cold."""

import functools
import itertools
import subprocess
import sys
from pathlib import Path

from bench.growth.callers import CALLERS
from bench.growth.conversation import conversation
from bench.growth.subcommands import CommandLine
from bench.rig import wait_for
from bench.task import BadRun
from snowpea.client.starting import is_running
from tests.harness import alive
from tests.install.conftest import WHEELS, Repository

UV = Path(sys.executable).with_name("uv")
PATCHES = itertools.count()


def restart_all(home, watch):
    run = CommandLine(home, watch)
    for verb in ("restart", "stop", "start"):
        run(f"daemon {verb}")
    for caller in CALLERS.values():
        for method in ("system.restart", "system.shutdown"):
            pid = home.supervisor().pid
            with caller(home, watch) as call:
                call(method)
            wait_for(lambda old=pid: not alive(old))
            if method == "system.restart":
                wait_for(lambda: is_running(home.home))
            home.account.start_daemon()


def update_all(home, watch):
    """The methods find nothing newer. The subcommand then installs a release."""
    source, run = _install(home), CommandLine(home, watch)
    for caller in CALLERS.values():
        with caller(home, watch) as call, home.connect() as onlooker:
            if error := call("system.checkUpdate", force=True, env=home.env)["error"]:
                raise BadRun(error)
            call("system.update", env=home.env)
            onlooker.expect("system.updateProgress", phase="done")
    with conversation(home, watch) as talk:
        talk.say("/update --check")
    source.release(f"2.0.{next(PATCHES)}")
    run("update --check")
    if not run("update", "--json")["updated"]:
        raise BadRun("nothing was installed")


@functools.cache
def _install(home):
    """From now on the home has a copy that came from git, since no other can be updated."""
    if not WHEELS.exists():
        raise BadRun(f"run .ci/run first, which collects the wheels in {WHEELS}")
    home.account.stop_daemon()
    (home.folder / "bin/uv").symlink_to(UV)
    home.env |= {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(WHEELS)}
    source, environment = Repository(home.account), home.folder / "venv"
    for number in range(home.count("releases")):
        source.git("tag", f"v0.0.{number}")
    for command in (
        ["venv", f"--python={sys.executable}", environment],
        ["pip", "install", f"--python={environment}", "--compile-bytecode", f"git+{source.url}"],
    ):
        subprocess.run([UV, "--quiet", *command], cwd="/", env=home.env, check=True)
    home.account.agent.program = lambda: [environment / "bin/snowpea"]
    home.account.start_daemon()
    return source
