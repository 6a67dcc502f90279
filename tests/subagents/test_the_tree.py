"""What holds for a session holds for all that it delegates."""

import os
import signal
import threading

import pytest

from snowpea.scripted import Reply
from tests.harness import alive, payloads, pid_in, reason_of, records, wait_until
from tests.subagents.cast import asked, calls, cast, define, delegate, endings, task_of

SLEEP = calls("shell", command="echo $$ > pid; exec sleep 300")


def test_an_approval_reaches_the_root_and_is_remembered_for_the_whole_tree(sp):
    touch = calls("shell", command="touch made")
    cast(
        sp.model,
        go=[delegate("mid"), delegate("next")],
        mid=[delegate("leaf")],
        leaf=[touch],
        next=[touch],
    )
    session = sp.session("accept")
    session.prompt()
    request = session.client.expect("approval.request")["params"]
    assert (request["sessionId"], request["agent"]) == (session.id, '"leaf"')
    assert session.call("session.list")["sessions"][0]["waiting"]
    session.client.connection.close()

    session = sp.resume(session.id)
    session.decision = {"decision": "allow", "scope": "session"}
    assert reason_of(session.finish()) == "complete"
    assert [each["requestId"] for each in session.approvals] == [request["requestId"]]
    assert (sp.project / "made").exists()


def test_with_nobody_to_ask_a_grandchilds_approval_ends_the_run_at_once(sp):
    cast(
        sp.model,
        go=[delegate("mid", "slow")],
        mid=[delegate("leaf")],
        leaf=[calls("shell", command="touch made")],
        slow=[Reply("late", hold=threading.Event())],
    )
    result = records(sp.run("-c", "go", "--json"))[-1]
    assert (result["exitCode"], result["reason"]) == (4, "denied")
    assert [each["args"] for each in result["refused"]] == [{"command": "touch made"}]
    assert not (sp.project / "made").exists()


def test_no_child_has_a_looser_mode_than_its_parent(sp):
    define(sp.project / ".snowpea", "bold", permissionMode="bypassPermissions")
    attempts = [calls("write_file", path="made", content=""), calls("shell", command="touch made")]
    cast(sp.model, go=[delegate("write", agent="bold")], write=attempts)
    result = records(sp.run("-c", "go", "--mode", "plan", "--json"))[-1]
    assert result["exitCode"] == 4
    assert [each["code"] for each in result["refused"]] == ["mode_denied"] * 2
    assert not (sp.project / "made").exists()


def test_a_change_of_mode_and_the_deny_rules_bind_a_running_child(sp):
    hold = threading.Event()
    write = Reply(calls=calls("write_file", path="made", content="").calls, hold=hold)
    cast(sp.model, go=[delegate("work")], work=[calls("list_dir"), write])
    session = sp.session("auto", deny=["tool:list_dir"])
    session.prompt()
    wait_until(lambda: len(asked(sp.model, "work")) == 2)
    session.call("session.setMode", mode="plan")
    hold.set()
    assert [each["tool"] for each in payloads(session.finish(), "error")] == [
        "list_dir",
        "write_file",
    ]


def test_what_a_skill_forbids_its_subagents_may_not_do(sp):
    (sp.home / "commands").mkdir()
    (sp.home / "commands/careful.md").write_text("---\ndisallowed-tools: Bash\n---\nTake care.")
    sp.model.script(delegate("work"), calls("shell", command="touch made"), Reply("a"), Reply("b"))
    assert sp.run("-c", "/careful", "--mode", "auto").returncode == 4
    assert not (sp.project / "made").exists()


def test_after_a_crash_the_transcript_shows_no_child_as_running(sp):
    cast(sp.model, go=[delegate("work")], work=[SLEEP])
    session = sp.session()
    session.prompt()
    pid = pid_in(sp.project / "pid")
    sp.kill_daemon()
    wait_until(lambda: not alive(pid))
    assert "• subagent: work (unknown" in sp.run("session", "show", session.id).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_ending_a_headless_run_ends_its_subagents_commands(sp, number):
    cast(sp.model, go=[delegate("mid")], mid=[delegate("leaf")], leaf=[SLEEP])
    with sp.start("-c", "go", "--mode", "auto") as run:
        pid = pid_in(sp.project / "pid")
        run.send_signal(number)
    wait_until(lambda: not alive(pid))
    client = sp.connect()
    wait_until(lambda: not client.call("session.list")["sessions"])
    assert client.call("system.info")["lifecycle"]["willExit"]


def test_an_interrupt_ends_running_and_queued_children_before_the_turn(sp):
    cast(sp.model, go=[delegate("one", "two")], one=[SLEEP], two=[SLEEP])
    session = sp.session(maxConcurrent=1)
    session.prompt()
    pid = pid_in(sp.project / "pid")
    session.call("session.interrupt")
    events = session.finish()
    assert [each["reason"] for each in endings(events).values()] == ["interrupted"] * 2
    assert not alive(pid) and len(sp.model.requests) == 2
    assert session.says("again") == "again is done"


def test_a_child_that_runs_out_of_time_hands_back_what_it_said_last(sp):
    slow = Reply("Half way.", SLEEP.calls)
    cast(sp.model, go=[delegate("work", timeout=1.5)], work=[slow])
    assert reason_of(sp.session().turn()) == "complete"
    [told] = asked(sp.model, "go")[1].tool_results
    assert told == "Half way.\n[the subagent did not finish: it ran out of time]"


def test_one_budget_covers_the_tree(sp):
    def costly(reply):
        return Reply(reply.text, reply.calls, usage=(400, 0))

    forever = [costly(calls("list_dir"))] * 50
    cast(sp.model, go=[costly(delegate("work"))], work=forever)
    result = records(sp.run("-c", "go", "--max-tokens", "1000", "--json"))[-1]
    assert (result["exitCode"], result["reason"]) == (1, "budget")
    assert result["error"] == "the turn has used 1200 tokens; its limit is 1000"

    cast(sp.model, go=[costly(delegate("work")), *forever], work=[costly(Reply("short"))])
    result = records(sp.run("-c", "go", "--max-tokens", "1000", "--json"))[-1]
    assert (result["reason"], result["usage"]["inputTokens"]) == ("budget", 1200)


def test_a_killed_child_fails_alone_and_its_parent_is_told(sp):
    hold = threading.Event()
    cast(sp.model, go=[delegate("victim", "other")], victim=[SLEEP], other=[Reply("ok", hold=hold)])
    session = sp.session()
    session.prompt()
    pid = pid_in(sp.project / "pid")
    [row] = [row for row in session.call("agent.list")["agents"] if row["task"] == "victim"]
    os.kill(sp.worker_pid(row["sessionId"]), signal.SIGKILL)
    wait_until(lambda: not alive(pid))
    hold.set()
    assert reason_of(session.finish()) == "complete"
    failure, success = asked(sp.model, "go")[1].tool_results
    assert "did not finish" in failure and "worker died" in failure and success == "ok"


def test_a_killed_parent_takes_its_children_along(sp):
    cast(sp.model, go=[delegate("work")], work=[SLEEP])
    session = sp.session()
    session.prompt()
    pid = pid_in(sp.project / "pid")
    os.kill(sp.worker_pid(session.id), signal.SIGKILL)
    events = session.finish()
    assert (reason_of(events), endings(events)["work"]["reason"]) == ("error", "interrupted")
    assert not alive(pid)


@pytest.mark.parametrize("cap", [1, 2])
def test_a_tree_deeper_and_wider_than_the_cap_finishes(sp, cap):
    def branch(request):
        task = task_of(request)
        if "delegate_task" in request.tool_names and not request.tool_results:
            return delegate(*(task + digit for digit in "123"))
        return Reply(" ".join(request.tool_results) or task)

    sp.settings(daemon={"maxWorkers": cap})
    sp.model.respond = branch
    leaves = sp.session().says("t").split()
    assert leaves == [f"t{a}{b}{c}" for a in "123" for b in "123" for c in "123"]


def test_past_each_limit_delegation_fails_clearly(sp):
    def deeper(request):
        return Reply(request.tool_results[0]) if request.tool_results else delegate("deeper")

    sp.model.respond = deeper
    for settings, cause in (
        ({"agents": {"maxDepth": 1}}, "no such tool"),
        ({"agents": {"maxPerTurn": 2}}, "at most 2 subagents (agents.maxPerTurn)"),
        ({"agents": {"maxDepth": 9}, "daemon": {"maxWorkers": 1}}, "raise daemon.maxWorkers"),
    ):
        sp.settings(**settings)
        session = sp.session()
        assert cause in session.says("go")
        session.call("session.close")


def test_undo_takes_back_what_the_whole_tree_changed(sp):
    def write(path, content):
        return calls("write_file", path=path, content=content)

    (sp.project / "old").write_text("0")
    cast(
        sp.model,
        go=[write("shared", "1"), delegate("a", "b"), calls("shell", command="echo 3 >> shared")],
        a=[calls("read_file", path="shared"), write("shared", "2"), write("new/deep", "a")],
        b=[delegate("c")],
        c=[calls("shell", command="echo c > old")],
    )
    session = sp.session()

    def files():
        found = (path for path in sp.project.rglob("*") if path.is_file())
        return {path.name: path.read_text() for path in found}

    session.turn()
    assert (after := files()) == {"old": "c\n", "shared": "23\n", "deep": "a"}
    session.says("/undo")
    assert files() == {"old": "0"} and not (sp.project / "new").exists()
    session.says("/redo")
    assert files() == after

    cast(sp.model, edit=[calls("read_file", path="old"), write("old", "edited")])
    session.says("$executor edit")
    session.says("/undo")
    assert files() == after


def test_undo_takes_back_the_edits_of_a_tree_whose_root_was_killed(sp):
    def write(path, content):
        return calls("write_file", path=path, content=content)

    (sp.project / "old").write_text("0")
    cast(
        sp.model,
        go=[write("shared", "1"), delegate("a")],
        a=[calls("read_file", path="shared"), write("shared", "2"), delegate("b")],
        b=[calls("read_file", path="old"), write("old", "b"), write("new/deep", "b"), SLEEP],
    )
    session = sp.session()
    session.prompt()
    pid_in(sp.project / "pid")
    os.kill(sp.worker_pid(session.id), signal.SIGKILL)
    session.finish()
    report = session.says("/undo")
    assert sorted(os.listdir(sp.project)) == ["old", "pid"]
    assert (sp.project / "old").read_text() == "0"
    assert "Shell changes were not captured" in report and "very last edit" in report
    session.says("/redo")
    assert [(sp.project / name).read_text() for name in ("shared", "old", "new/deep")] == [*"2bb"]


def test_undo_keeps_what_a_person_wrote_over_a_subagents_edit(sp):
    cast(sp.model, go=[delegate("work")], work=[calls("write_file", path="a", content="its")])
    respond = sp.model.respond

    def edit_meanwhile(request):
        if request.tool_results:
            (sp.project / "a").write_text("mine")
        return respond(request)

    sp.model.respond = edit_meanwhile
    session = sp.session()
    session.turn()
    assert "left a: it has changed since" in session.says("/undo")
    assert (sp.project / "a").read_text() == "mine"
