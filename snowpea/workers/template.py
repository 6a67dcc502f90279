"""The warm process that workers are forked from. It has no threads and no session's data."""

import contextlib
import gc
import importlib
import os
import resource
import select
import signal
import socket
import sys
import traceback
from typing import NoReturn

import msgspec

from snowpea.config.build import build_id, python_command
from snowpea.config.errors import ConfigError
from snowpea.config.home import Home
from snowpea.config.network.tls import tls_context
from snowpea.rpc.pipe import TEMPLATE_ORDER_BYTES, Ready, TemplateOrder
from snowpea.workers import main as worker
from snowpea.workers.tools.registry import specs

EXIT_GRACE_SEC = 2
REHEARSE_AFTER_SEC = 0.5  # of quiet, so that a first turn does not wait for it
REHEARSE_AFTER_WORKERS = 4  # when it is never quiet
FIRST_TURN_MODULES = (
    "snowpea.config.integrations.chromium",
    "snowpea.workers.providers.anthropic",
    "snowpea.workers.providers.openai_chat",
)


def main(home_path: str, descriptor_limit: str) -> NoReturn:
    """Where a template starts that replaces a dead one. The first is forked at boot."""
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (int(descriptor_limit), hard_limit))
    serve(Home(home_path), worker.take_standard_input())


def serve(home: Home, control: socket.socket) -> NoReturn:
    build = build_id()
    gc.disable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps them
    _prepare_first_turn()
    until_rehearsal = REHEARSE_AFTER_WORKERS
    while request := _next_request(control):
        order, connection = request
        try:
            if order.spawn:
                _spawn(home, connection)
            else:
                _load_certificates(order)
                gc.freeze()  # so that no collection in a worker copies the pages that it shares
                if os.fork() == 0:
                    control.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    gc.enable()
                    worker.live(home, connection, Ready(os.getpid(), build, until_rehearsal > 0))
        except OSError:
            traceback.print_exc()
        connection.close()
        if until_rehearsal and not order.spawn:
            until_rehearsal -= 1
            if not (until_rehearsal and select.select([control], [], [], REHEARSE_AFTER_SEC)[0]):
                until_rehearsal = 0
                _rehearse(home)
    _outlive_workers()


def _prepare_first_turn() -> None:
    """Done while the supervisor is still starting."""
    specs()
    for name in FIRST_TURN_MODULES:
        importlib.import_module(name)


def _next_request(control: socket.socket) -> tuple[TemplateOrder, socket.socket] | None:
    try:
        message, descriptors, _, _ = socket.recv_fds(control, TEMPLATE_ORDER_BYTES, 1)
    except ConnectionError:
        return None
    if not message:
        return None
    os.set_inheritable(descriptors[0], False)
    return msgspec.json.decode(message, type=TemplateOrder), socket.socket(fileno=descriptors[0])


def _load_certificates(order: TemplateOrder) -> None:
    for file, folder in order.authorities:
        if not file or os.path.isfile(file):  # a pipe would block us
            with contextlib.suppress(ConfigError):  # the worker that needs it reports that
                tls_context(file, folder)


def _rehearse(home: Home) -> None:
    """Its garbage stays. Workers would fill the holes that it left, copying a page for each."""
    try:
        from snowpea.workers.rehearsal import rehearse

        rehearse(home)
        tls_context()
    except Exception as error:  # workers are then only slower
        print(f"the template could not rehearse: {error!r}", file=sys.stderr)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:  # those that ended while it waited for a command
            pass


def _spawn(home: Home, connection: socket.socket) -> None:
    os.posix_spawn(
        sys.executable,
        python_command("snowpea.workers.main", home.path),
        os.environ,
        file_actions=[(os.POSIX_SPAWN_DUP2, connection.fileno(), 0)],
        setsigdef=[signal.SIGCHLD],
    )


def _outlive_workers() -> NoReturn:
    """The supervisor is gone. A worker that is too stuck to notice dies with our group."""
    signal.signal(signal.SIGALRM, lambda *_: os.killpg(0, signal.SIGKILL))
    signal.alarm(EXIT_GRACE_SEC)
    with contextlib.suppress(ChildProcessError):
        os.wait()  # with SIGCHLD ignored, this ends when the last child has
    os._exit(0)
