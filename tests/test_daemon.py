"""Starting, watching and stopping the daemon."""

import json
import logging
import os
import shutil
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import apsw
import psutil
import pytest
import trio
from trio.testing import MockClock, wait_all_tasks_blocked

from snowpea.client.connection import DaemonError
from snowpea.config.masking import MASK
from snowpea.scripted import Call, Reply
from snowpea.supervisor.log import Log
from tests.harness import Snowpea, alive, payloads, pid_in, reason_of, records, wait_until


def test_status_and_stop_start_nothing(sp):
    assert sp.json("daemon", "status") == {"running": False, "home": str(sp.home)}
    for command in ("status", "stop"):
        done = sp.run("daemon", command)
        assert (done.returncode, "No daemon is running" in done.stdout) == (0, True)
    assert sp.run("daemon", "status", "--check").returncode == 1
    assert list(sp.home.iterdir()) == []


def test_the_home_is_private_and_the_token_lasts(sp):
    sp.run("setup", "--vendor", "openai", "--key", "sk-0123456789", "--no-test")
    hint = json.loads((sp.home / "daemon.json").read_text())
    assert hint.keys() == {"port", "pid", "token", "startedAt", "protocolVersion", "version"}
    assert stat.S_IMODE(sp.home.stat().st_mode) == 0o700
    for name in ("token", "daemon.json", "credentials.json", "state.db", "state.db-wal"):
        assert stat.S_IMODE((sp.home / name).stat().st_mode) == 0o600
    assert sp.run("daemon", "restart").returncode == 0
    assert sp.daemon_pid() != hint["pid"]
    assert (sp.home / "token").read_text() == hint["token"]


def test_a_home_inside_a_repository_is_ignored_by_git(sp):
    sp.git("init", "-q")
    sp.run("--home", "state", "daemon", "start")
    untracked = sp.git("status", "--porcelain")
    sp.run("daemon", "stop", "--home", "state")
    assert (sp.project / "state/state.db").exists()
    assert untracked == ""


def test_the_daemon_keeps_nothing_of_its_starter(sp, model):
    model.script(Reply("hi"))
    reader, writer = os.pipe()
    done = sp.run("-c", "go", input="", pass_fds=[writer], env={"STARTER_ONLY": "1"})
    os.close(writer)
    with open(reader) as pipe:
        assert (done.stdout, pipe.read()) == ("hi\n", "")  # EOF, though the daemon lives
    daemon = psutil.Process(sp.daemon_pid())
    assert daemon.cwd() == "/"
    if psutil.LINUX:
        streams = [os.readlink(f"/proc/{daemon.pid}/fd/{number}") for number in range(3)]
        assert streams == [os.devnull, *[str(sp.home / "logs/daemon.log")] * 2]
    assert os.getsid(daemon.pid) != os.getsid(0)
    [template] = daemon.children()  # workers, which come and go, are copies of it
    assert "STARTER_ONLY" not in daemon.environ() | template.environ()


def test_a_client_with_no_environment_gets_the_fixed_one(sp, model):
    sp.settings(daemon={"env": {"FIXED": "yes", "HOME": str(sp.user_home)}})
    setup = (
        "setup",
        "--vendor",
        "openai",
        "--base-url",
        f"{model.url}/v1",
        "--key",
        "sk-stored-key",
    )
    sp.run(*setup, env={"STARTER_ONLY": "1"})
    output = sp.session(env=None).tool("shell", command="env")["output"]
    assert "FIXED=yes" in output
    assert "STARTER_ONLY" not in output
    assert "OPENAI" not in output


def test_stale_files_block_nothing_and_no_pid_is_signalled(sp, model):
    sp.run("daemon", "start")
    hint = json.loads((sp.home / "daemon.json").read_text())
    sp.kill_daemon()
    with subprocess.Popen(["sleep", "300"]) as bystander:
        try:
            (sp.home / "daemon.json").write_text(json.dumps(hint | {"pid": bystander.pid}))
            assert not sp.json("daemon", "status")["running"]
            assert sp.run("daemon", "stop").returncode == 0
            model.script(Reply("hi"))
            assert sp.run("-c", "go").stdout == "hi\n"
            assert bystander.poll() is None
        finally:
            bystander.kill()


def starts_in_the_log(sp):
    sp.run("daemon", "stop")
    log = map(json.loads, sp.log().splitlines())
    return [line["event"] for line in log].count("started")


def test_simultaneous_first_clients_share_one_daemon(sp, model):
    model.respond = lambda request: Reply("hi")
    with ThreadPoolExecutor(10) as pool:
        explicit = [pool.submit(sp.run, "daemon", "start") for _ in range(2)]
        runs = list(pool.map(lambda _: sp.run("-c", "go"), range(8)))
    assert [each.result().returncode for each in explicit] == [0, 0]
    assert [(run.returncode, run.stdout) for run in runs] == [(0, "hi\n")] * 8
    assert len(sp.json("session", "list", "--include-closed")) == 8
    assert starts_in_the_log(sp) == 1


def test_a_run_succeeds_however_close_it_comes_to_an_idle_exit(sp, model):
    model.respond = lambda request: Reply("hi")
    for seconds in (0.001, 0.02, 0.03, 0.045, 0.07):  # about as long as a run takes to connect
        sp.connect().call("settings.set", patch={"daemon": {"idleTimeoutSec": seconds}})
        sp.settings()  # or the next daemon could go idle before its starter has reached it
        assert sp.run("-c", "go").stdout == "hi\n"
    assert starts_in_the_log(sp) > 1


def test_only_an_open_session_holds_off_idle_exit(sp):
    session = sp.session()
    pid = sp.daemon_pid()
    session.client.call("settings.set", patch={"daemon": {"idleTimeoutSec": 0.2}})
    lifecycle = sp.json("daemon", "status")["lifecycle"]
    [reason] = lifecycle["keepAlive"]
    assert (reason["kind"], reason["id"], reason["label"]) == (
        "session",
        session.id,
        str(sp.project),
    )
    assert (lifecycle["willExit"], lifecycle["secondsUntilExit"]) == (False, None)
    session.call("session.close")
    wait_until(lambda: not alive(pid))
    assert not (sp.home / "daemon.json").exists()


def test_status_shows_the_countdown_and_each_worker(sp, model):
    sp.run("daemon", "start")
    assert 1700 < sp.json("daemon", "status")["lifecycle"]["secondsUntilExit"] <= 1800
    assert "exits in" in sp.run("daemon", "status").stdout
    model.script(Reply(hold=threading.Event()))
    session = sp.session()
    session.prompt()
    wait_until(lambda: model.requests)
    [worker] = [row for row in sp.json("daemon", "status")["workers"] if row["sessionId"]]
    assert (worker["sessionId"], worker["state"]) == (session.id, "running")
    assert worker["memoryBytes"] > 2**20
    assert psutil.Process(worker["pid"]).nice() > psutil.Process(sp.daemon_pid()).nice()
    shown = sp.run("daemon", "status", "--check")
    assert shown.returncode == 0
    [line] = [line for line in shown.stdout.splitlines() if line.startswith(str(worker["pid"]))]
    assert line.split()[1:3] == [session.id, "running"]


def test_stop_returns_when_every_process_is_gone_and_the_database_closed(sp, model):
    session = sp.session()
    session.tool("shell", command="setsid sh -c 'echo $$ > stray; exec sleep 300' & echo ok")
    model.script(Reply(calls=[Call("shell", command="echo $$ > pid; exec sleep 300")]))
    session.prompt()
    daemon = psutil.Process(sp.daemon_pid())
    pids = [pid_in(sp.project / "stray"), pid_in(sp.project / "pid"), daemon.pid]
    pids += [child.pid for child in daemon.children(recursive=True)]
    assert sp.run("daemon", "stop").returncode == 0
    assert [pid for pid in pids if alive(pid)] == []
    assert [path.name for path in sp.home.glob("state.db*")] == ["state.db"]
    [done] = payloads(session.finish(), "turn.done")
    assert (done["reason"], done["synthetic"]) == ("interrupted", True)


def test_drain_lets_running_turns_finish_and_takes_no_new_ones(sp, model):
    release = threading.Event()
    model.script(Reply("made it", hold=release))
    idle = sp.session()
    with sp.start("-c", "go") as run:
        wait_until(lambda: model.requests)
        with sp.start("daemon", "stop", "--drain", "60") as stop:

            def is_refusing():
                try:
                    idle.turn("/mode")
                except DaemonError as error:
                    return error.code == "stopping"

            wait_until(is_refusing)
            assert sp.run("-c", "late").returncode == 3  # and it starts no other daemon
            release.set()
            assert stop.wait() == 0
        assert (run.communicate()[0], run.returncode) == ("made it\n", 0)


def test_a_daemon_whose_home_is_deleted_exits(sp):
    sp.session()
    pid = sp.daemon_pid()
    shutil.rmtree(sp.home)
    wait_until(lambda: not alive(pid))
    assert not sp.home.exists()


def test_two_homes_share_nothing(sp, model, tmp_path):
    other = Snowpea(tmp_path / "other", model)
    try:
        ours, theirs = sp.session(), other.session()
        theirs.tool("shell", command="setsid sh -c 'echo $$ > pid; exec sleep 300' & echo ok")
        ours.tool("shell", command="true")
        assert [row["sessionId"] for row in sp.json("session", "list")] == [ours.id]
        assert (sp.home / "token").read_text() != (other.home / "token").read_text()
        sp.run("daemon", "stop")
        assert alive(pid_in(other.project / "pid"))
    finally:
        other.close()


def test_an_unusable_home_is_named(sp):
    (sp.project / "file").write_text("")
    done = sp.run("-c", "go", "--home", "file/home")
    assert done.returncode == 2
    assert "file/home" in done.stderr


def test_a_database_from_a_newer_release_is_left_alone(sp):
    sp.run("daemon", "start")
    sp.run("daemon", "stop")
    database = apsw.Connection(str(sp.home / "state.db"))
    assert (database.pragma("user_version"), database.pragma("auto_vacuum")) == (2, 2)
    database.pragma("user_version", 99)
    database.close()
    before = (sp.home / "state.db").read_bytes()
    done = sp.run("daemon", "start")
    assert (done.returncode, "format 99" in done.stderr) == (2, True)
    assert (sp.home / "state.db").read_bytes() == before


def test_turns_queue_at_the_cap_and_say_so(sp, model):
    sp.settings(daemon={"maxWorkers": 1})
    release = threading.Event()
    model.script(Reply("1", hold=release), Reply("2"), Reply("3"))
    first, *others = (sp.session() for _ in range(3))
    first.prompt()
    wait_until(lambda: model.requests)
    for place, session in enumerate(others, 1):
        session.prompt()
        queued = session.client.events_until("turn.queued")[-1]["payload"]
        assert (queued["waitingFor"], queued["position"]) == ("worker", place)
    assert sp.json("daemon", "status")["queuedTurns"] == 2
    release.set()
    texts = [payloads(each.finish(), "message.done")[0]["text"] for each in (first, *others)]
    assert texts == ["1", "2", "3"]
    assert len([row for row in sp.json("daemon", "status")["workers"] if row["sessionId"]]) == 1


def test_a_turn_that_waits_for_a_person_holds_up_no_other(sp, model):
    sp.settings(daemon={"maxWorkers": 1})
    model.script(Reply(calls=[Call("shell", command="true")]), Reply("other"), Reply("done"))
    waiting = sp.session("accept")
    waiting.prompt()
    request = waiting.client.expect("approval.request")
    assert reason_of(sp.session().turn()) == "complete"
    waiting.client.connection.reply(request["id"], {"decision": "allow"})
    assert reason_of(waiting.finish()) == "complete"


def test_the_log_is_rotated(sp, model):
    (sp.home / "logs").mkdir()
    (sp.home / "logs/daemon.log").write_text("old\n" * 2_000_000)
    model.script(Reply("hi"))
    session_id = records(sp.run("-c", "go", "--json"))[-1]["sessionId"]
    sp.run("daemon", "stop")
    lines = list(map(json.loads, sp.log().splitlines()))
    assert [line["session"] for line in lines if line["event"] == "turn done"] == [session_id]
    assert (sp.home / "logs/daemon.log.1").read_text() == "old\n" * 2_000_000


@pytest.mark.parametrize("arguments", [["frobnicate"], ["daemon", "stop", "--drain", "-1"], []])
def test_a_bad_subcommand_exits_2(sp, arguments):
    done = sp.run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr


@pytest.mark.parametrize("secret", ["7:dummy-token", 'a "pass" word\\', "geheimes-Paßwort"])
def test_the_log_masks_a_secret_in_fields_exceptions_and_what_libraries_say(tmp_path, secret):
    log, url = Log(str(tmp_path / "log"), lambda: [secret]), f"/bot{secret}/getMe"

    async def main():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(log.run)
            await wait_all_tasks_blocked()
            log.info("asked", urls=[url])
            log.error("failed", exc_info=OSError(url))
            await trio.to_thread.run_sync(logging.getLogger("http").warning, "GET %s", url)
            nursery.cancel_scope.cancel()

    trio.run(main, clock=MockClock())
    log.write()
    asked, failed, library = map(json.loads, (tmp_path / "log").read_text().splitlines())
    shown = f"/bot{MASK}/getMe"
    assert (asked["urls"], failed["exception"]) == ([shown], f"OSError: {shown}")
    assert (library["library"], library["event"]) == ("http", f"GET {shown}")


def test_logs_prints_the_end_and_follows_through_a_rotation(sp):
    assert "no log yet" in sp.run("daemon", "logs").stderr
    (sp.home / "logs").mkdir()
    (log := sp.home / "logs/daemon.log").write_text("one\ntwo\nthree\n")
    assert sp.run("daemon", "logs", "-n", "2").stdout == "two\nthree\n"
    with sp.start("daemon", "logs", "-f", "-n", "1") as follower:
        assert follower.stdout.readline() == "three\n"
        log.write_text("new\n")
        assert follower.stdout.readline() == "new\n"
        follower.terminate()


def test_watch_shows_sessions_as_they_come(sp, model):
    model.script(Reply(hold=threading.Event()))
    with sp.start("daemon", "status", "--watch") as watcher:
        assert any("No daemon" in line for line in watcher.stdout)
        session = sp.session()
        session.prompt("a long job")
        expected = [session.id, "running", "auto", "a", "long", "job"]
        assert any(line.split() == expected for line in watcher.stdout)
        watcher.terminate()


def test_the_template_rehearses_and_keeps_nothing_open(sp):
    for _ in range(8):
        assert sp.session().tool("shell", command="exit 3")["error"] == "exit 3"
    [template] = psutil.Process(sp.daemon_pid()).children()
    assert any("tree_sitter" in each.path for each in template.memory_maps())
    assert template.num_threads() == 1
    wait_until(lambda: template.num_fds() == 4)
    assert "could not rehearse" not in (sp.home / "logs/daemon.log").read_text()


def test_a_deleted_hint_comes_back_and_a_deleted_database_stops_the_daemon(sp):
    sp.session()
    pid = sp.daemon_pid()
    (sp.home / "daemon.json").unlink()
    assert sp.json("daemon", "status")["pid"] == pid
    (sp.home / "state.db").unlink()
    wait_until(lambda: not alive(pid))


def test_a_folder_with_other_uses_is_not_taken_over(sp):
    sp.home.chmod(0o1777)
    (theirs := sp.home / "somebody's").touch()
    assert sp.run("daemon", "start").returncode == 2
    assert (stat.S_IMODE(sp.home.stat().st_mode), list(sp.home.iterdir())) == (0o1777, [theirs])
    sp.git("init", "-q")
    (sp.project / "src").mkdir()
    (sp.project / "src/code.py").touch()
    sp.run("daemon", "start", "--home", "src")
    untracked = sp.git("status", "--porcelain", "-uall")
    sp.run("daemon", "stop", "--home", "src")
    assert untracked == "?? src/code.py\n"
