"""What cannot be brought about from outside a worker."""

import os
import resource
import signal
import sys

import psutil
import pytest
import trio
import trio.testing

from snowpea.rpc.backend import FileChangedError
from snowpea.workers.backends import local_processes
from snowpea.workers.backends.local import LocalBackend
from snowpea.workers.tools.running import capture
from tests.harness import wait_until


def on_backend(action):
    async def main():
        async with trio.open_nursery() as nursery:
            backend = LocalBackend(nursery, {"PATH": os.defpath})
            try:
                return await action(backend)
            except OSError as error:
                return error
            finally:
                backend.close()

    return trio.run(main)


def run_script(script):
    return on_backend(lambda backend: capture(backend, ["sh", "-c", script], "/", timeout=30))


def test_commands_are_awaited_where_there_is_no_pidfd(monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    done = run_script("echo hi; exit 3")
    assert (done.code, done.stdout) == (3, b"hi\n")


def test_a_signal_that_the_worker_ignores_still_ends_a_command():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert run_script("kill -HUP $$; echo survived").code == -signal.SIGHUP
    finally:
        signal.signal(signal.SIGHUP, before)


def test_a_fifo_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert "not a regular file" in str(on_backend(lambda each: each.read(f"{tmp_path}/fifo")))


@pytest.mark.parametrize("expected", [None, b"old", b"theirs and more"])
def test_a_write_does_not_replace_what_its_writer_has_not_seen(tmp_path, expected):
    path = tmp_path / "a"
    path.write_bytes(b"theirs")
    refusal = on_backend(lambda backend: backend.write(str(path), b"mine", replacing=expected))
    assert isinstance(refusal, FileChangedError)
    assert path.read_bytes() == b"theirs"


@pytest.mark.parametrize("names", [["a"], ["a", "hard link"]])
def test_a_write_that_runs_out_of_room_leaves_the_old_content(tmp_path, names):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    for name in names[1:]:
        (tmp_path / name).hardlink_to(path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        failure = on_backend(lambda each: each.write(str(path), b"x" * 2000, replacing=b"old"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "too large" in str(failure)
    assert path.read_bytes() == b"old"
    assert sorted(os.listdir(tmp_path)) == names


@pytest.mark.parametrize("leaving", ["pass", "os.setsid()"])
def test_past_a_limit_what_is_left_running_takes_no_descriptor_and_can_still_write(
    tmp_path, monkeypatch, leaving
):
    monkeypatch.setattr(local_processes, "MAX_READ_GROUPS", 1, raising=False)
    script = f"""if not (os := __import__("os")).fork():
        {leaving}
        for _ in range(1000):
            os.path.exists("go") or __import__("time").sleep(0.01)
        print("x" * 200_000, flush=True), open(f"{{os.getpid()}}.done", "x")"""

    async def leave_three(backend):
        held = []
        for _ in range(3):
            argv = [sys.executable, "-S", "-c", script]
            await (await backend.start(argv, str(tmp_path), lambda *_: None)).exited.wait()
            await trio.testing.wait_all_tasks_blocked()
            held.append(psutil.Process().num_fds())
        (tmp_path / "go").touch()
        await trio.to_thread.run_sync(wait_until, lambda: len([*tmp_path.glob("*.done")]) == 3)
        return held

    assert len(set(on_backend(leave_three))) == 1
