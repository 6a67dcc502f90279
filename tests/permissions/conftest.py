import pytest
import trio

from snowpea.config.home import Home
from snowpea.config.permissions.rules import Policy, Rule
from snowpea.workers.backends.local import LocalBackend
from snowpea.workers.permissions.access import Access
from snowpea.workers.permissions.gate import Gate


class Site:
    """A project, and a gate to ask about it. Nothing that is judged here is run."""

    def __init__(self, folder):
        self.folder = folder
        self.project = folder / "project"
        self.user = folder / "user"
        self.home = folder / "home"
        self.backend = LocalBackend(nursery=None, env={})  # it starts nothing
        for path in (self.project / "sub", self.user, self.home):
            path.mkdir(parents=True)

    def gate(self, mode="accept", allow=(), deny=(), added=()):
        roots = tuple(map(str, (self.project, *added)))
        policy = Policy(mode, roots, tuple(map(Rule.parse, allow)), tuple(map(Rule.parse, deny)))
        return Gate(policy, Home(str(self.home)), self.backend, user_home=str(self.user))

    def judge(self, tool, tag, access=None, **policy):
        return trio.run(self.gate(**policy).judge, tool, tag, access or Access())

    def shell(self, command, cwd=".", **policy):
        access = Access(command=command, cwd=str((self.project / cwd).resolve()))
        return self.judge("shell", "exec", access, **policy)

    def read(self, path, **policy):
        return self.judge("read_file", "read", self._access("reads", path), **policy)

    def write(self, path, **policy):
        return self.judge("write_file", "write", self._access("writes", path), **policy)

    def _access(self, kind, path):
        named = self.project / path
        return Access(**{kind: (str(named.resolve()),)}, named=(str(named),))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path.resolve())
