"""state.db under contention, damage, floods and a full disk."""

import contextlib
import itertools
import json
import os
import subprocess
import threading
import time
from pathlib import Path
from random import Random

import apsw
import psutil
import pytest

from bench.faults.sandbox import fill_disk, namespaces_work
from bench.text import excerpt, tokens
from snowpea.client.connection import Connection, DaemonError
from snowpea.config import build
from snowpea.scripted import Reply
from snowpea.supervisor.store import mounts
from snowpea.supervisor.store.sessions import SEQ_JUMP
from tests.harness import PATIENCE, Client, Session, payloads, reason_of, text_of, wait_until

MIB = 2**20
PAGE = 4096


def prose(characters):
    return excerpt(Random(characters), characters)


def say(session, text):
    session.model.script(Reply([text[at : at + 4000] for at in range(0, len(text), 4000)]))
    return session.turn()


def storage_failure(sp):
    return sp.json("daemon", "status")["failedParts"].get("storage")


def outside_connection(sp):
    return contextlib.closing(apsw.Connection(str(sp.home / "state.db")))


@contextlib.contextmanager
def write_lock(sp):
    with outside_connection(sp) as outsider:
        outsider.set_busy_timeout(PATIENCE * 1000)
        outsider.execute("BEGIN IMMEDIATE")
        yield


def disk_use(sp):
    paths = (sp.home / "state.db", sp.home / "state.db-wal")
    return sum(path.stat().st_size for path in paths if path.exists())


def test_turns_outlast_a_write_lock_and_reading_does_not_wait_for_it(sp, model):
    locked = threading.Event()
    model.respond = lambda request: Reply(tokens(prose(2000)), hold=locked)
    sessions = [sp.session() for _ in range(10)]
    for session in sessions:
        session.prompt()
    wait_until(lambda: len(model.requests) == len(sessions))
    with write_lock(sp):
        locked.set()
        reader, held_until = sp.connect(), time.monotonic() + 5
        while time.monotonic() < held_until:
            assert len(reader.call("session.list", includeClosed=True)["sessions"]) == 10
            assert not text_of(reader.call("session.history", sessionId=sessions[0].id)["events"])
    for events in (session.finish() for session in sessions):
        assert (reason_of(events), text_of(events)) == ("complete", prose(2000))


def test_only_the_supervisor_has_the_database_open(sp):
    session = sp.session(workdir=str(sp.home.parent))
    found = session.tool("grep", pattern="SQLite format")
    assert (found["ok"], "state.db" in found["output"]) == (True, False)
    session.tool("shell", command="sleep 300", background=True)
    supervisor = psutil.Process(sp.daemon_pid())
    holders = []
    for each in (supervisor, *supervisor.children(recursive=True)):
        with contextlib.suppress(
            psutil.NoSuchProcess
        ):  # a spare worker may just have been replaced
            holders += [each] * any("state.db" in file.path for file in each.open_files())
    assert holders == [supervisor]
    # Had it opened and closed the file on the side, it would have lost its lock.
    with outside_connection(sp) as outsider, pytest.raises(apsw.BusyError):
        outsider.pragma("journal_mode", "DELETE")


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda data: data[: len(data) // 2], id="half"),
        pytest.param(lambda data: data[:50], id="part of the header"),
        pytest.param(lambda data: Random(0).randbytes(len(data)), id="garbage"),
        pytest.param(lambda data: data[:PAGE].ljust(len(data), b"\xff"), id="all but page one"),
    ],
)
def test_a_damaged_database_is_set_aside_and_status_says_so(sp, spoil):
    say(sp.session(), prose(50_000))
    sp.run("daemon", "stop")
    spoilt = spoil((sp.home / "state.db").read_bytes())
    (sp.home / "state.db").write_bytes(spoilt)
    assert text_of(say(sp.session(), "afresh")) == "afresh"
    assert Path(storage_failure(sp).partition("it is now ")[2]).read_bytes() == spoilt
    assert sp.run("daemon", "status", "--check").returncode == 1


def test_damage_that_a_read_finds_is_named_and_a_restart_sets_it_aside(sp):
    session = sp.session()
    say(session, prose(200_000))
    sp.run("daemon", "stop")
    with open(sp.home / "state.db", "r+b") as file:
        file.seek(-20 * PAGE, os.SEEK_END)
        file.write(b"\xff" * 10 * PAGE)
    with pytest.raises(DaemonError, match="is damaged"):
        sp.resume(session.id)
    sp.run("daemon", "restart")
    assert "was damaged" in storage_failure(sp)


@pytest.fixture
def mount_table(tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "MOUNT_TABLE", str(tmp_path / "mounts"))
    return tmp_path / "mounts"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/net/state.db", True),
        ("/network/state.db", False),
        ("/net/local/state.db", False),
        ("/my files/a/state.db", True),
        ("/covered/state.db", False),
    ],
)
def test_the_nearest_and_latest_mount_decides_what_is_on_a_network(mount_table, path, expected):
    mount_table.write_text(
        "/dev/a / ext4 rw 0 0\nfiles:/a /net nfs4 rw 0 0\ntmpfs /net/local tmpfs rw 0 0\n"
        "me@files: /my\\040files fuse.sshfs rw 0 0\n"
        "//files/b /covered cifs rw 0 0\n/dev/b /covered xfs rw 0 0\n"
    )
    assert mounts.is_on_network(path) is expected


def test_a_system_with_no_mount_table_is_asked_in_another_way(mount_table, tmp_path):
    assert not mounts.is_on_network(str(tmp_path))


def test_a_home_on_a_network_gets_no_wal_and_still_tells_a_crash(sp, mount_table, monkeypatch):
    def with_that_table(*arguments, usual=build.python_command):
        command = usual(*arguments)
        code = command.index("-c") + 1
        patch = f"import {mounts.__name__} as m; m.MOUNT_TABLE = {str(mount_table)!r}"
        return [*command[:code], f"{patch}; {command[code]}", *command[code + 1 :]]

    session = sp.session()
    say(session, "made on a local disk")
    sp.run("daemon", "stop")
    mount_table.write_text(f"files:/home {sp.home} nfs4 rw 0 0\n")
    monkeypatch.setattr(build, "python_command", with_that_table)
    seen = say(sp.resume(session.id), "moved")
    assert seen[-1]["seq"] < SEQ_JUMP
    assert not list(sp.home.glob("state.db-[ws]*"))
    sp.kill_daemon()
    session = sp.resume(session.id)
    assert session.replayed[-len(seen) :] == seen
    assert say(session, "after the crash")[0]["seq"] > SEQ_JUMP


def test_a_flood_of_deltas_beside_a_slow_replay_keeps_the_files_small(sp, model):
    text, burst, go_on = prose(100_000), 50, threading.Semaphore(0)

    def in_lock_step():
        for number, character in enumerate(text):
            if number % burst == 0:
                go_on.acquire(timeout=PATIENCE)
            yield character

    old, flooded = sp.session(), sp.session()
    history = say(old, prose(5 * MIB))
    sp.run("daemon", "restart")
    before = disk_use(sp)
    slow, flooded = sp.resume(old.id, afterSeq=0, replay=False), sp.resume(flooded.id)
    model.script(Reply(in_lock_step()))
    flooded.prompt()
    received, replayed = "", []
    for sent in range(burst, len(text) + 1, burst):
        go_on.release()
        while len(received) < sent:
            received += text_of(flooded.client.events_until("message.delta"))
        if sent % 5000 == 0:
            replayed += slow.client.events_until("message.delta")
            assert (sp.home / "state.db-wal").stat().st_size <= 12 * MIB
    assert (received, reason_of(flooded.finish())) == (text, "complete")
    assert text_of(replayed + slow.finish()) == text_of(history)
    sp.run("daemon", "stop")
    assert disk_use(sp) < before + 3 * len(text)


def test_deleting_sessions_gives_the_space_back_at_once(sp):
    sp.run("daemon", "start")
    sp.run("daemon", "stop")
    empty, session = disk_use(sp), sp.session()
    say(session, prose(3 * MIB))
    session.call("session.close")
    assert disk_use(sp) > MIB
    session.call("session.deleteSaved")
    assert disk_use(sp) - empty < MIB / 20


def test_a_client_that_reads_nothing_holds_up_nobody_and_misses_nothing(sp, model):
    session = sp.session()
    stalled = sp.resume(session.id)
    words = [f"{number} {prose(1000)}" for number in range(10_000)]  # more than any buffer holds
    model.script(Reply(words))
    events = session.turn()
    assert text_of(events) == "".join(words)
    late = stalled.finish()
    assert (text_of(late), late[-1]) == (text_of(events), events[-1])

    # With the answer's `message.done`, that is a history of 20 MB.
    assert text_of(sp.resume(session.id, replay=False, afterSeq=0).finish()) == text_of(events)
    assert text_of(sp.resume(session.id).replayed) == text_of(events)
    page = session.call("session.history", limit=5000, beforeSeq=events[len(events) // 2]["seq"])
    assert page["hasMore"]


class SmallDisk:
    """A daemon whose home is a tmpfs, which we reach through the namespace's first process."""

    def __init__(self, sp, holder):
        home = Path(f"/proc/{holder.pid}/root{sp.home}")
        hint = json.loads((home / "daemon.json").read_text())
        self.filler = home / "filler"
        self.client = Client(Connection.open(hint["port"], hint["token"], None))
        created = self.client.call("session.create", workdir=str(sp.project), env=sp.env)
        self.session = Session(sp, self.client, created["sessionId"])

    def failure(self):
        return self.client.call("system.info")["failedParts"].get("storage")


@pytest.fixture
def disk(sp, require):
    require(namespaces_work(), "user namespaces")
    script = """
        mount -t tmpfs -o size=32m tmpfs "$SNOWPEA_HOME" && snowpea daemon start >&2 && echo ready
        read -r _; snowpea daemon stop >&2
    """
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, env=sp.env, **streams) as holder:
        assert holder.stdout.readline() == b"ready\n"
        disk = SmallDisk(sp, holder)
        yield disk
        disk.client.connection.close()


def run_out_of_room(disk):
    """The events of a turn whose answer never ends."""

    def endless():
        for number in itertools.count():
            time.sleep(0.001)
            yield f"{number} "

    disk.session.model.script(Reply(endless()))
    disk.session.prompt()
    events = disk.client.events_until("message.delta")
    fill_disk(disk.filler)
    return events + disk.session.finish()


def test_a_full_disk_ends_the_turn_and_the_daemon_recovers_when_there_is_room(disk):
    events = run_out_of_room(disk)
    assert (reason_of(events), payloads(events, "error")[0]["code"]) == ("error", "storage_full")
    assert "disk full" in disk.failure()
    with pytest.raises(DaemonError, match="disk full"):
        disk.session.prompt()
    disk.filler.unlink()
    wait_until(lambda: not disk.failure())
    assert text_of(disk.session.call("session.resume")["events"]) == text_of(events)
    assert text_of(say(disk.session, "room again")) == "room again"


def test_deleting_a_session_makes_room_on_a_full_disk(disk):
    disk.client.call("settings.set", patch={"context": {"autoCompact": False}})
    for _ in range(4):
        say(disk.session, Random(0).randbytes(3 * MIB // 2).hex())
    run_out_of_room(disk)
    disk.session.call("session.close")
    assert disk.session.call("session.deleteSaved") == {"deleted": 1}
    wait_until(lambda: not disk.failure())
