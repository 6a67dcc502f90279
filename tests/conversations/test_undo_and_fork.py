"""Taking turns back, and branching off."""

import os
import signal

import pytest

from snowpea.scripted import Call, Reply
from tests.harness import payloads, pid_in, reason_of


def shell(command):
    return Call("shell", command=command)


def turn(session, prompt, *calls):
    session.model.script(*[Reply(calls=calls)] * bool(calls), Reply(f"did {prompt}"))
    events = session.turn(prompt)
    assert reason_of(events) == "complete"
    return events


def answers_seen_next(session):
    turn(session, "probe")
    messages = session.model.requests[-1].json["messages"]
    return [each["content"] for each in messages if each["role"] == "assistant" and each["content"]]


def files(sp):
    return {path.name: path.read_text() for path in sp.project.iterdir() if path.is_file()}


@pytest.mark.parametrize("place", ["folder", "repository", "hibernating"])
def test_undo_and_redo_move_files_and_conversation_together(sp, place):
    sp.settings(daemon={"hibernateSec": 0} if place == "hibernating" else {})
    (sp.project / "a").write_text("old\n")
    (sp.project / "b").write_text("doomed\n")
    if place == "repository":
        sp.git("init", "-q")
        sp.git("add", "a")
        index = (sp.project / ".git/index").read_bytes()
    session, states = sp.session(), [files(sp)]
    turn(session, "one", Call("edit_file", path="a", old="old", new="new"))
    states.append(files(sp))
    turn(session, "two", shell("rm b; echo made > c"))
    states.append(files(sp))
    assert ("+made" in (last := session.says("/diff")), "+new" in last) == (True, False)
    assert "+new" in session.says("/diff all")
    for command, state in (("/undo", 1), ("/undo", 0), ("/redo", 1), ("/redo", 2), ("/undo", 1)):
        session.says(command)
        assert files(sp) == states[state]
    assert answers_seen_next(session) == ["did one"]
    assert "nothing to redo" in payloads(session.turn("/redo"), "error")[0]["message"]
    if place == "repository":
        assert (sp.project / ".git/index").read_bytes() == index


def test_session_undo_keeps_what_the_user_has_changed_since(sp, model):
    session = sp.session()
    turn(session, "write", shell("echo 1 > mine; echo 1 > theirs"))
    sp.run("daemon", "stop")
    (sp.project / "theirs").write_text("edited by hand")
    sp.use_vendor(None)
    done = sp.run("session", "undo", session.id)
    assert done.returncode == 0
    assert done.stdout == "Undid: write\n  reverted mine\n  left theirs: it has changed since\n"
    assert files(sp) == {"theirs": "edited by hand"}
    assert sp.run("session", "undo", session.id).returncode == 2


@pytest.mark.parametrize("ending", ["closed", "crashed"])
def test_an_ended_session_keeps_copies_only_of_what_it_changed(sp, ending):
    (sp.project / "changed").write_text("old\n")
    (sp.project / "untouched").write_text("the rest of a large folder\n")
    session = sp.session()
    turn(session, "write", shell("echo new > changed"))
    if ending == "closed":
        session.call("session.close")
    else:
        sp.kill_daemon()
        sp.run("daemon", "start")
    kept = {path.read_bytes() for path in (sp.home / "undo").rglob("*") if path.is_file()}
    assert kept == {b"old\n", b"new\n"}
    assert sp.run("session", "undo", session.id).returncode == 0
    assert files(sp)["changed"] == "old\n"


def test_an_interrupted_or_killed_turn_can_be_undone(sp, model, tmp_path):
    session = sp.session()
    for name in ("interrupted", "killed"):
        wait = shell(f"echo $$ > {tmp_path}/{name}; exec sleep 300")
        model.script(Reply(calls=[Call("write_file", path="made", content="x"), wait]))
        session.prompt()
        pid_in(tmp_path / name)
        if name == "killed":
            os.kill(sp.worker_pid(session.id), signal.SIGKILL)
        else:
            session.call("session.interrupt")
        session.finish()
        assert "reverted made" in session.says("/undo")
        assert files(sp) == {}


@pytest.mark.parametrize(("answer", "left"), [(None, {"ours", "theirs"}), ("All of them", set())])
def test_a_change_that_may_be_anothers_is_asked_about(sp, model, answer, left):
    session, other = sp.session(), sp.session()

    def meanwhile(request):
        turn(other, "other", shell("touch theirs"))
        return Reply("done")

    model.script(
        Reply(calls=[Call("write_file", path="edit", content=""), shell("touch ours")]), meanwhile
    )
    session.turn()
    session.answers = [{"selected": [answer]}] if answer else []
    session.says("/undo")
    assert set(files(sp)) == left


def test_sessions_that_took_turns_are_not_asked(sp):
    session, other = sp.session(), sp.session()
    turn(other, "theirs", shell("touch theirs"))
    turn(session, "ours", shell("touch ours"))
    session.answers = [{"selected": ["Cancel"]}]
    session.says("/undo")
    assert set(files(sp)) == {"theirs"}


def test_a_fork_has_the_conversation_up_to_its_turn_and_a_life_of_its_own(sp, model):
    session = sp.session()
    first = turn(session, "one", Call("write_file", path="a", content="1"))
    turn(session, "two")
    turn(session, "three")
    session.says("/undo")
    by_id = session.call("session.fork", turn=payloads(first, "turn.done")[0]["turnId"])[
        "sessionId"
    ]
    by_number = sp.run("session", "fork", session.id, "--at", "1").stdout.strip()
    latest = session.says("/fork").split()[-1]
    assert sp.run("session", "fork", session.id, "--at", "3").returncode == 2
    assert "starts at 1" in sp.run("session", "fork", session.id, "--at", "0").stderr
    assert answers_seen_next(session) == ["did one", "did two"]
    session.call("session.close")
    session.call("session.deleteSaved")
    assert answers_seen_next(sp.resume(latest)) == ["did one", "did two"]
    assert answers_seen_next(sp.resume(by_number)) == ["did one"]
    assert "reverted a" in sp.resume(by_id).says("/undo")
