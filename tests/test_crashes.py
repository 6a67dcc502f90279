"""What a worker or a service leaves in the log when it, or a library, has trouble."""

import os
import socket
import subprocess
import sys

import pytest

from snowpea.config.crashes import log_crash


def test_the_log_gets_every_place_and_kind_and_no_secret(capsys):
    secret = "dummy-token"

    def connect():
        try:
            raise ConnectionRefusedError(111, f"cannot reach /bot{secret}")
        except OSError as error:
            raise ValueError(f"bad header {secret}") from error

    try:
        connect()
    except ValueError as error:
        log_crash(ExceptionGroup(secret, [error, ImportError("no module named docker")]))
    logged = capsys.readouterr().err
    assert secret not in logged and "in connect" in logged
    kinds = [line for line in logged.splitlines() if not line.startswith((" ", "Traceback"))]
    assert kinds == [
        "ConnectionRefusedError: errno 111",
        "ValueError",
        "ImportError: no module named docker",
        "ExceptionGroup",
    ]


NOISY_LIBRARY = """
import asyncio, logging, os, threading, warnings
secret = "-".join(["dummy", "token"])

def fail(*_):
    raise KeyError(secret)

def be_noisy(*_):
    logging.getLogger("urllib3").warning("retrying /bot%s", secret)
    warnings.warn(secret)
    thread = threading.Thread(target=fail)
    thread.start(), thread.join()
    type("Doomed", (), {"__del__": fail})()
    asyncio.new_event_loop().create_future().set_exception(KeyError(secret))
    os._exit(0)

import trio
trio.run = be_noisy
"""


@pytest.mark.parametrize(
    "start",
    [
        "from snowpea.workers.main import main; main('.')",
        "from snowpea.services.main import main; main('.', 'ssh')",
    ],
)
def test_a_librarys_remarks_reach_the_log_without_their_words(start, tmp_path):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        command = [sys.executable, "-c", NOISY_LIBRARY + start]
        logged = subprocess.run(command, stdin=theirs, cwd=tmp_path, capture_output=True).stderr
    assert b"dummy-token" not in logged and logged.count(b"\nKeyError\n") == 3
    assert b"WARNING at <string>" in logged and b"UserWarning at <string>" in logged


def test_a_log_on_a_full_disk_fails_no_library(require):
    require(os.path.exists("/dev/full"), "/dev/full")
    script = """
import logging, os, warnings
from snowpea.config.crashes import withhold_libraries_words
withhold_libraries_words()
logging.warning("one"), warnings.warn("two"), os._exit(7)"""
    with open("/dev/full", "w") as full:
        assert subprocess.run([sys.executable, "-c", script], stderr=full).returncode == 7
