"""The daemon's first steps: detach, take the lock, and part into supervisor and template.

A starter that has us wait writes one byte once it is sure that it needs us. It then reads one
report from our first standard output: `ok`, or `config` or `failed` with a message.
"""

import contextlib
import fcntl
import gc
import os
import resource
import signal
import socket
import stat
import sys

from snowpea.config import trimming
from snowpea.config.errors import ConfigError
from snowpea.config.home import OWN_NAMES, WAIT_VARIABLE, Home

MAX_DESCRIPTORS = 65_536
SHARED_MODULES = ("snowpea.rpc.link", "h11", "encodings.idna")
TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


def main(home_path: str) -> None:
    gc.disable()  # collecting among imports only takes time
    if os.environ.pop(WAIT_VARIABLE, "") and not os.read(0, 1):
        os._exit(0)
    report = _detach()

    def tell(text: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # the starter gave up, but others may wait
            os.write(report, text.encode(errors="replace"))
        os.dup2(0, report, inheritable=False)

    home = Home(home_path)
    try:
        if _is_being_updated(home):
            return tell("failed snowpea is being updated; try again in a minute")
        if (lock := _claim(home)) is None:
            return tell("ok")  # another daemon won, and the starter attaches to that one
        pid, control = _fork_template(home, closing=(lock, report))
        original_limit = _raise_descriptor_limit()
        from snowpea.supervisor.daemon import run
        from snowpea.supervisor.processes.template import TemplateProcess

        run(home, TemplateProcess(pid, control, original_limit), lambda: tell("ok"))
    except ConfigError as error:
        tell(f"config {error}")
    except OSError as error:
        tell(f"config cannot use {error.filename or home.path}: {error.strerror}")
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        tell(f"failed {error!r}")
        os._exit(1)
    os._exit(0)  # the lock goes with the process, and `daemon stop` is waiting for that


def _detach() -> int:
    """Keep nothing of the starter's but the report pipe, which is returned."""
    if os.fork():
        os._exit(0)
    os.setsid()
    os.chdir("/")
    os.umask(0o022)
    os.closerange(3, max(os.sysconf("SC_OPEN_MAX"), 1024))
    if nothing := os.open(os.devnull, os.O_RDWR):
        os.dup2(nothing, 0)
        os.close(nothing)
    os.set_inheritable(0, True)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    return os.dup(1)


def _is_being_updated(home: Home) -> bool:
    """An untried version must migrate no home but the scratch one inside its environment."""
    with contextlib.suppress(OSError):
        environment = os.open(sys.prefix, os.O_RDONLY)
        try:
            fcntl.flock(environment, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return os.path.dirname(home.path) != os.path.realpath(sys.prefix)
        finally:
            os.close(environment)
    return False


def _claim(home: Home) -> int | None:
    """Take the home's lock and send our output to its log. None if another daemon has it."""
    os.makedirs(home.path, 0o700, exist_ok=True)
    _respect_other_uses(home)
    lock = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        os.lockf(lock, os.F_TLOCK, 0)
    except (BlockingIOError, PermissionError):
        return None
    if os.path.lexists(home.daemon_json):
        os.unlink(home.daemon_json)
    if os.stat(home.path).st_uid == os.getuid():
        os.chmod(home.path, 0o700)
    os.makedirs(home.logs, 0o700, exist_ok=True)
    log = os.open(home.daemon_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)
    return lock


def _respect_other_uses(home: Home) -> None:
    """A home may lie in a repository, or be a folder that holds other files too."""
    is_all_ours = all(name in OWN_NAMES for name in os.listdir(home.path))
    is_sticky = os.stat(home.path).st_mode & stat.S_ISVTX  # as is a new tmpfs, which will do
    if is_sticky and (not is_all_ours or home.path in TEMPORARY_FOLDERS):
        raise ConfigError(f"{home.path} is shared among users; use a folder in it as the home")
    with contextlib.suppress(FileExistsError), open(f"{home.path}/.gitignore", "x") as file:
        file.write("*\n" if is_all_ours else "".join(f"/{name}\n" for name in OWN_NAMES))


def _fork_template(home: Home, closing: tuple[int, ...]) -> tuple[int, socket.socket]:
    """What both processes need is imported once, and the rest side by side."""
    trimming.import_msgspec()
    trimming.import_trio()
    for name in SHARED_MODULES:
        __import__(name)

    gc.freeze()
    control, theirs = socket.socketpair()
    if pid := os.fork():
        theirs.close()
        return pid, control
    try:
        os.setpgid(0, 0)
        control.close()
        for descriptor in closing:
            os.close(descriptor)
        trimming.import_httpcore()
        from snowpea.workers.template import serve

        serve(home, theirs)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(1)


def _raise_descriptor_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_DESCRIPTORS if hard < 0 else min(hard, MAX_DESCRIPTORS)
    with contextlib.suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(wanted, soft), hard))
    return soft
