"""The first client starts the daemon, whatever it has inherited."""

import subprocess

import pytest

from snowpea.config.build import python_command
from snowpea.scripted import Reply
from tests.harness import PATIENCE


def in_shell(sp, script):
    command = ["bash", "-c", script, sp.command]
    options = {"capture_output": True, "text": True, "timeout": PATIENCE}
    return subprocess.run(command, cwd=sp.project, env=sp.env, stdin=subprocess.DEVNULL, **options)


@pytest.mark.parametrize("script", ['"$0" -c go <&- >&- 2>&-', 'trap "" CHLD; exec "$0" -c go'])
def test_a_run_needs_no_streams_and_no_sigchld(sp, model, script):
    model.script(Reply("hi"))
    done = in_shell(sp, script)
    assert (done.returncode, done.stderr, len(model.requests)) == (0, "", 1)


def test_a_closed_input_is_refused_and_not_waited_for(sp):
    done = in_shell(sp, '"$0" -c go --attach=- <&-')
    assert done.returncode == 2 and "cannot read standard input" in done.stderr


def test_a_daemon_waits_for_no_starter_that_did_not_ask_it_to(sp):
    """A client that stays open through an update starts the new release in the old way."""
    command = python_command("snowpea.boot", str(sp.home))
    report = subprocess.check_output(command, stdin=subprocess.DEVNULL, env={}, timeout=PATIENCE)
    assert report == b"ok" and sp.json("daemon", "status")["running"]
