"""`snowpea service`, with stand-ins for systemctl, loginctl and launchctl."""

import contextlib
import plistlib
import shlex
import shutil
import subprocess
import time

import pytest

from snowpea.client.starting import is_running
from snowpea.client.watchdog import LOOK_SEC
from snowpea.config.home import Home
from tests.harness import PATIENCE, wait_until

STAND_IN = """#!/bin/sh
echo "${0##*/} $*" >> "$HOME/calls"
case "${0##*/} $*" in
  "$REFUSED"*) echo "Access denied" >&2; exit 1 ;;
  *enable-linger*) : > "$HOME/lingers" ;;
  *show-user*) if [ -e "$HOME/lingers" ]; then echo Linger=yes; else echo Linger=no; fi ;;
  *bootstrap*) echo yes > "$HOME/loaded" ;;
  *bootout*) : > "$HOME/loaded" ;;
  "launchctl print"*) [ -s "$HOME/loaded" ] && echo "	state = running" ;;
esac
"""


def service(sp, verb, programs=("systemctl", "loginctl"), **env):
    """Only the stand-ins are on the path, so no real manager can be reached."""
    (folder := sp.user_home / "bin").mkdir(exist_ok=True)
    for program in programs:
        (folder / program).write_text(STAND_IN)
        (folder / program).chmod(0o755)
    return sp.run("service", verb, env={"PATH": str(folder), "REFUSED": "nothing"} | env)


def calls(sp):
    return (sp.user_home / "calls").read_text()


def units(sp):
    return list(sp.user_home.glob(".config/systemd/user/*"))


@contextlib.contextmanager
def booted(sp):
    """Runs the unit's command, as systemd would."""
    [line] = [line for line in units(sp)[0].read_text().splitlines() if "ExecStart=" in line]
    command = shlex.split(line.partition("=")[2].replace("%%", "%").replace("$$", "$"))
    with subprocess.Popen(command, env={}) as watchdog:
        try:
            wait_until((sp.home / "daemon.json").exists)
            yield watchdog
        finally:
            watchdog.terminate()
            watchdog.wait(PATIENCE)


def test_systemd_gets_an_enabled_unit_and_lingering(sp):
    assert "No service is installed" in service(sp, "status").stdout
    assert service(sp, "install").returncode == 0
    [unit] = units(sp)
    assert f"systemctl --user enable --now {unit.name}" in calls(sp)
    assert "enable-linger" in calls(sp)
    assert sp.env["OPENAI_API_KEY"] not in unit.read_text()
    status = service(sp, "status").stdout
    assert ("installed and active" in status, "Note" in status) == (True, False)
    service(sp, "uninstall")
    assert f"systemctl --user disable {unit.name}" in calls(sp)
    assert units(sp) == []


def test_systemd_accepts_the_unit_of_an_oddly_named_home(sp):
    if not (analyze := shutil.which("systemd-analyze")):
        pytest.skip("needs systemd-analyze")
    service(sp, "install", SNOWPEA_HOME=str(sp.user_home / '100%z "odd" $HOME\\'))
    env = {"XDG_RUNTIME_DIR": str(sp.user_home), "HOME": str(sp.user_home)}
    done = subprocess.run([analyze, "--user", "verify", *units(sp)], env=env, capture_output=True)
    assert (done.returncode, b"snowpea-" in done.stderr) == (0, False), done.stderr


def test_refusals_of_the_manager_are_explained(sp):
    failed = service(sp, "install", REFUSED="systemctl --user enable")
    assert (failed.returncode, "Access denied" in failed.stderr, units(sp)) == (1, True, [])
    partial = service(sp, "install", REFUSED="loginctl --no-ask-password")
    assert "sudo loginctl enable-linger" in partial.stdout


def test_launchd_gets_an_agent_that_runs_at_load(sp):
    assert "installed and active" in service(sp, "install", ["launchctl"]).stdout
    [path] = sp.user_home.glob("Library/LaunchAgents/*")
    agent = plistlib.loads(path.read_bytes())
    assert (agent["RunAtLoad"], agent["Label"], "KeepAlive" in agent) == (True, path.stem, False)
    assert str(sp.home) in agent["ProgramArguments"]
    assert "launchctl bootstrap gui/" in calls(sp)
    service(sp, "uninstall", ["launchctl"])
    assert ("launchctl bootout gui/" in calls(sp), path.exists()) == (True, False)


def test_the_service_mends_a_crash_and_never_undoes_a_stop(sp, jobs):
    home = Home(str(sp.home))
    service(sp, "install")
    with booted(sp):
        jobs.schedule()
        sp.kill_daemon()
        wait_until(lambda: is_running(home))
        sp.run("daemon", "stop")
        time.sleep(LOOK_SEC + 0.5)  # there is no condition for something that must not happen
        assert not is_running(home)
        sp.run("daemon", "start")
    assert not is_running(home)
    assert not (sp.home / "state.db.is-open").exists()
    with booted(sp):
        service(sp, "uninstall")
    assert is_running(home)
