import os

from snowpea.scripted import Call
from tests.harness import payloads, pid_in, wait_until
from tests.tools.helpers import error, output, runs


def test_a_background_command_keeps_its_worker_and_its_output_outlives_it(sp):
    sp.settings(daemon={"hibernateSec": 0})
    os.mkfifo(sp.project / "go")
    session = sp.session()
    command = "echo ready; cat go >&2; exit 4"
    assert "p1" in output(session, "shell", command=command, background=True)
    wait_until(lambda: output(session, "process_output", id="p1").startswith("ready\n[running"))
    assert command in output(session, "process_list")
    (sp.project / "go").write_text("done\n")
    assert output(session, "process_output", id="p1", offset=6, wait=30) == "done\n[exit 4]"
    wait_until(lambda: sp.worker_pid(session.id) is None)
    assert output(session, "process_output", id="p1", offset=-3) == "ne\n[exit 4]"
    assert output(session, "process_list") == f"p1 (exit 4) {command}"
    assert "p2" in output(session, "shell", command="true", background=True)


def test_what_a_command_left_running_can_be_read(sp, session):
    os.mkfifo(sp.project / "go")
    output(session, "shell", command="cat go &")
    (sp.project / "go").write_text("later\n")
    assert output(session, "process_output", id="p1", wait=30).startswith("later\n")


def test_commands_that_leave_processes_running_are_limited_too(session):
    events = session.calls(*[Call("shell", command="sleep 600 >/dev/null 2>&1 &")] * 65)
    *started, refused = payloads(events, "tool.result")
    assert all(each["ok"] for each in started) and "process_kill" in refused["error"]
    output(session, "process_kill", id="p1")
    assert output(session, "shell", command="echo room") == "room\n"


def test_killing_ends_children_that_ignore_term(sp, session):
    command = "trap '' TERM; sleep 600 & echo $! > child; wait"
    output(session, "shell", command=command, background=True)
    assert runs(sp.project / "child")
    assert output(session, "process_kill", id="p1") == "p1: killed by SIGKILL"
    wait_until(lambda: not runs(sp.project / "child"))
    assert output(session, "process_kill", id="p1") == "p1: killed by SIGKILL"


def test_another_signal_can_be_sent(sp, session):
    output(session, "shell", command="echo $$ > pid; exec sleep 600", background=True)
    pid_in(sp.project / "pid")
    output(session, "process_kill", id="p1", signal="INT")
    assert output(session, "process_output", id="p1", wait=30) == "[killed by SIGINT]"


def test_other_sessions_commands_are_listed_on_request_and_cannot_be_touched(sp, session):
    output(session, "shell", command="sleep 600", background=True)
    other = sp.session()
    assert output(other, "process_list") == "No background commands"
    listed = output(other, "process_list", allSessions=True)
    assert listed == f"session {session.id}: p1 (running) sleep 600"
    assert "no background command" in error(other, "process_kill", id="p1")
    assert "no background command" in error(other, "process_output", id=f"../{session.id}/p1")
