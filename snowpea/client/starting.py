"""Starting a daemon's process. This is loaded before all else, so it imports next to nothing."""

import os
import select
import time

from snowpea.config.home import MARKER_VARIABLE, WAIT_VARIABLE, Home


class Starter:
    """A daemon's process, which touches nothing until it is told to go on, and exits if we do."""

    def __init__(self, home: Home) -> None:
        from snowpea.config.build import python_command, python_environment

        command = python_command("snowpea.boot", home.path)
        marker = home.marker(f"daemon-{time.time_ns()}")
        env = python_environment() | {MARKER_VARIABLE: marker, WAIT_VARIABLE: "1"}
        self._its_input, self._go = os.pipe()
        self._report, its_output = os.pipe()
        streams = enumerate((self._its_input, its_output, its_output))
        actions = [(os.POSIX_SPAWN_DUP2, ours, theirs) for theirs, ours in streams]
        try:
            self._pid = os.posix_spawn(command[0], command, env, file_actions=actions)
        except OSError:
            self.close()
            raise
        finally:
            os.close(its_output)

    def go_on(self, deadline: float) -> str | None:
        """The daemon's report, or None if it comes too late."""
        from contextlib import suppress

        try:
            os.write(self._go, b".")
            with suppress(ChildProcessError):  # where SIGCHLD is ignored, the kernel reaps it
                os.waitpid(self._pid, 0)  # it leaves a detached child behind at once
            poller = select.poll()
            poller.register(self._report, select.POLLIN)
            if not poller.poll(max(0, deadline - time.monotonic()) * 1000):
                return None
            with open(self._report, "rb", buffering=0, closefd=False) as pipe:
                return pipe.read().decode(errors="replace")
        finally:
            self.close()

    def close(self) -> None:
        for descriptor in (self._its_input, self._go, self._report):
            os.close(descriptor)


_prepared: dict[str, Starter] = {}


def prepare() -> None:
    """Let a daemon's interpreter start beside ours, if it looks as if one will be needed."""
    try:
        if not is_running(home := Home()):
            _prepared[home.path] = Starter(home)
    except OSError:
        return  # `start` will meet it again, and report it


def start(home: Home, deadline: float) -> str | None:
    return (_prepared.pop(home.path, None) or Starter(home)).go_on(deadline)


def dismiss(home: Home) -> None:
    """For when another client's daemon came first."""
    if starter := _prepared.pop(home.path, None):
        starter.close()


def is_running(home: Home) -> bool:
    """The kernel's lock decides. Testing it takes nothing from a daemon that is starting."""
    try:
        descriptor = os.open(home.lock, os.O_RDWR)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        os.lockf(descriptor, os.F_TEST, 0)
    except (BlockingIOError, PermissionError):
        return True
    finally:
        os.close(descriptor)
    return False
