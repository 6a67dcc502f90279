"""A service's life: it serves all sessions in one way, until its socket closes."""

import importlib
import os
import socket
from typing import NoReturn

import trio

from snowpea.config.crashes import log_crash, withhold_libraries_words
from snowpea.config.environment import SYSTEM_PATH
from snowpea.config.home import Home

NICENESS = 10  # the supervisor comes first


def main(home_path: str, kind: str) -> NoReturn:
    try:
        os.nice(NICENESS)
        withhold_libraries_words()
        os.environ["PATH"] = SYSTEM_PATH
        # The supervisor takes this socket's end for ours, so one copy stays open until then.
        connection = socket.socket(fileno=os.dup(0))
        os.set_inheritable(0, False)
        host = importlib.import_module(f"snowpea.services.{kind}").HOST
        trio.run(host.serve, Home(home_path), connection)
    except BaseException as error:
        log_crash(error)
        os._exit(1)
    os._exit(0)
