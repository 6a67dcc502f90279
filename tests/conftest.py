import os
import pty
import select
import shutil
import signal
import threading

import pytest
from hypothesis import settings

from snowpea.scripted import ScriptedModel
from tests.backends import engine as docker_engine
from tests.backends.sshd import HAS_SSHD, running_sshd
from tests.harness import PATIENCE, Snowpea

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores SIGINT, and so would every command that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def sp(tmp_path, model):
    snowpea = Snowpea(tmp_path, model)
    yield snowpea
    snowpea.close()
    assert "Traceback" not in snowpea.log(), snowpea.log()


@pytest.fixture(params=["openai", "anthropic"])
def vendor(request, sp):
    sp.use_vendor(request.param)
    return request.param


@pytest.fixture(params=["openai", "xai", "anthropic", "gemini"])
def each_format(request, sp):
    """A vendor of each wire format."""
    sp.use_vendor(request.param)
    return request.param


@pytest.fixture
def hold():
    """Keeps a reply back until it is set."""
    yield (event := threading.Event())
    event.set()


@pytest.fixture(scope="session")
def require():
    """Skips a test whose outside part is missing, except in CI, which installs them all."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("SNOWPEA_TEST_STRICT") else pytest.skip)(f"needs {what}")
        return found

    return check


@pytest.fixture(scope="session")
def engine(require):
    require(docker_engine.available(), "root, and the Docker engine that .ci/run unpacks")
    with docker_engine.running_engine() as running:
        yield running


@pytest.fixture
def host(tmp_path, require):
    require(HAS_SSHD, "sshd and root")
    with running_sshd(tmp_path / "sshd") as server:
        yield server


@pytest.fixture
def dot_ssh(sp, host):
    (folder := sp.user_home / ".ssh").mkdir()
    shutil.copy(host.known_hosts, folder / "known_hosts")
    return folder


@pytest.fixture
def terminal(sp):
    """Starts the command on a new terminal. The result can `expect` text and `type` lines."""
    ours, theirs = pty.openpty()

    class Terminal:
        unread = b""

        def __call__(self, *arguments):
            self.process = sp.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs)
            return self

        def expect(self, text):
            while text.encode() not in self.unread:
                assert select.select([ours], [], [], PATIENCE)[0], self.unread
                self.unread += os.read(ours, 4096)
            before, _, self.unread = self.unread.partition(text.encode())
            return before.decode()

        def type(self, line):
            os.write(ours, f"{line}\n".encode())

        def exit_code(self):
            return self.process.wait(PATIENCE)

    yield (opened := Terminal())
    opened.process.kill()
    opened.process.wait()
    os.close(ours)
    os.close(theirs)
