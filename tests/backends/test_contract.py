"""What every backend must do, mostly by the tests of tests/tools.

The backends share this machine's disk, so a test can look at what a tool did. One daemon serves
each, and one session all the tests that leave nothing behind in it.
"""

import os
import shutil
import signal
import socket
from contextlib import suppress

import pytest

from snowpea.client.connection import DaemonError
from snowpea.scripted import Call, ScriptedModel
from tests.backends.engine import BUSYBOX, DEBIAN
from tests.backends.sshd import HAS_SSHD, running_sshd
from tests.harness import Snowpea, payloads, wait_until
from tests.tools import (
    test_git,
    test_processes,
    test_reading,
    test_searching,
    test_shell,
    test_writing,
)
from tests.tools.helpers import SECRET, error, make_files, output, path_with_only, runs
from tests.undo import test_round_trips
from tests.undo.project import tree

repository = test_git.repository


def borrow(module, *beginnings):
    for beginning in beginnings:
        [name] = [name for name in vars(module) if name.startswith(f"test_{beginning}")]
        globals()[name] = getattr(module, name)


borrow(test_reading, "a_file_is_read", "a_file_larger", "binary_and", "a_name_that", "names_that")
borrow(test_reading, "no_page_holds")
borrow(test_writing, "git_can_apply", "only_a_file", "edits_in_one", "an_edit_leaves", "text_that")
borrow(test_writing, "spaces_match", "modes_and_links", "the_owner", "a_secret_is", "sessions_that")
borrow(test_searching, "glob_patterns", "grep_options", "ignored_files", "the_files_found")
borrow(test_searching, "odd_names", "large_files", "a_long_line", "a_glob_with", "patterns_mean")
borrow(test_git, "a_folder_with", "status_diff", "a_commit_takes", "names_and", "a_hook_that")
borrow(
    test_shell, "a_command_gives", "a_command_starts", "a_child_that_keeps", "a_child_that_leaves"
)
borrow(test_shell, "a_timeout", "an_interrupt", "a_flood", "output_is_sent")
borrow(test_processes, "what_a_command_left", "killing_ends", "another_signal")


@pytest.fixture(scope="module")
def shared_sshd(tmp_path_factory, require):
    require(HAS_SSHD, "sshd and root")
    with running_sshd(tmp_path_factory.mktemp("sshd")) as running:
        yield running


class OnBackend(Snowpea):
    """Its sessions are all on one backend."""

    def __init__(self, folder, model):
        super().__init__(folder, model)
        self.env |= {"SERVICE_TOKEN": SECRET, "ONLY_HERE": "1"}
        self.kind, self.config = "local", {}
        self.shared = None

    def session(self, **params):
        session = super().session(**params)
        session.call("backend.set", kind=self.kind, config=self.config)
        return session


@pytest.fixture(scope="module", params=["local", "docker", "busybox", "ssh"])
def daemon(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with ScriptedModel() as model:
        sp = OnBackend(folder, model)
        sp.hostname = socket.gethostname()
        if request.param == "ssh":
            sshd = request.getfixturevalue("shared_sshd")
            sp.kind, sp.config = "ssh", sshd.config | {"cwd": str(sp.project)}
            sp.hostname = sshd.hostname
            shutil.copy(sp.user_home / ".gitconfig", sshd.user_home)
        elif request.param != "local":
            sp.engine = request.getfixturevalue("engine")
            sp.env["DOCKER_HOST"] = sp.engine.host
            sp.env["PATH"] = path_with_only(folder / "bin", "git")  # no ripgrep to borrow
            image = BUSYBOX if request.param == "busybox" else DEBIAN
            sp.kind, sp.config = "docker", {"image": image}
        yield sp
        sp.close()
    assert "Traceback" not in sp.log()


@pytest.fixture
def sp(daemon):
    daemon.model._steps.clear()
    daemon.model.respond = None
    yield daemon
    for path in daemon.project.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


@pytest.fixture
def session(sp):
    session, sp.shared = sp.shared or sp.session(), None
    yield session
    with suppress(DaemonError):  # the test has closed it
        sp.model._steps.clear()  # what a test that ended early left unused
        if output(session, "process_list") != "No background commands":
            session.call("session.close")
        else:
            sp.shared = session


@pytest.fixture
def searcher(session):
    return lambda: session


def test_hostname_tells_where_commands_run(sp, session):
    name = output(session, "shell", command="hostname").strip()
    assert name == (sp.engine.container_of(session.id)[:12] if sp.kind == "docker" else sp.hostname)
    assert (name == socket.gethostname()) == (sp.kind == "local")


def test_only_a_local_command_gets_the_clients_environment(sp, session):
    names = {
        line.partition("=")[0] for line in output(session, "shell", command="env").splitlines()
    }
    assert ("ONLY_HERE" in names) == (sp.kind == "local")
    assert not {name for name in names - sp.env.keys() if name.startswith(("PYTHON", "VIRTUAL"))}


def test_a_high_exit_code_is_no_signal_and_a_stray_never_writes_into_a_later_result(sp, session):
    assert error(session, "shell", command="exit 137") == "exit 137"
    os.mkfifo(sp.project / "go")
    output(session, "shell", command="setsid sh -c 'cat go; touch said' & sleep 0.1")
    later = "echo stray > go; until [ -e said ]; do sleep 0.01; done; echo mine"
    assert output(session, "shell", command=later) == "mine\n"


def test_commands_die_with_a_killed_worker(sp):
    session = sp.session()
    output(session, "shell", command="echo $$ > pid; exec env -i sleep 600", background=True)
    assert runs(sp.project / "pid")
    os.kill(sp.worker_pid(session.id), signal.SIGKILL)
    wait_until(lambda: not runs(sp.project / "pid"))
    session.call("session.close")


def test_the_backend_resolves_paths(sp, session):
    home = output(session, "shell", command="echo $HOME").strip()
    output(
        session, "shell", command='mkdir -p "it\'s here" ~/real; ln -s ~/real link; ln -s loop loop'
    )
    output(session, "write_file", path='it\'s here/../link/a "b"', content="far")
    assert output(session, "read_file", path='~/real/a "b"') == "far"
    assert error(session, "read_file", path="link/none") == f"{home}/real/none does not exist"
    assert not session.tool("write_file", path="loop/a", content="x")["ok"]
    output(session, "shell", command="rm -r ~/real")


@pytest.mark.parametrize("tracked_files", [0, 200])
def test_undo_and_redo_give_the_trees_before_and_after_a_turn(sp, session, tracked_files):
    make_files(
        sp.project, test_round_trips.FILES | dict.fromkeys(test_round_trips.ODD_NAMES, "old")
    )
    (sp.project / "link").symlink_to("a.txt")
    if tracked_files:
        make_files(sp.project, {f"many/{number}": "" for number in range(tracked_files)})
        for args in ("init", "add .", "commit -m Begin"):
            sp.git(*args.split())
    before = tree(sp.project)
    command = """mv src lib; ln -s lib src; ln -sfn binary link; chmod +x a.txt; : > binary
        for f in new* bad* ./-dash; do echo new >> "$f"; done; mkdir -p x/y"""
    events = session.calls(
        Call("edit_file", path="mixed", old="b", new="B"),
        Call("shell", command=command),
        Call("write_file", path="made/by/tool", content="new"),
    )
    assert all(result["ok"] for result in payloads(events, "tool.result"))
    after = tree(sp.project)
    assert "ot captured" not in session.says("/undo")
    assert tree(sp.project) == before != after
    session.says("/redo")
    assert tree(sp.project) == after
