"""Whatever befalls a conversation, the next request is one that the vendor takes and has cached."""

import os
import signal

import pytest

from snowpea.scripted import Call, Redacted, Reply
from tests.conversations.test_compaction import use_window, wants_summary, work
from tests.harness import payloads, pid_in, reason_of, text_of, wait_until


@pytest.mark.parametrize("cause", ["denial", "interrupt", "timeout"])
def test_a_turn_that_ends_amid_its_calls_leaves_a_result_for_each(sp, model, vendor, cause):
    commands = ("touch first", "echo $$ > pid; sleep 300", "touch third")
    model.script(Reply(calls=[Call("shell", command=each) for each in commands]), Reply("next"))
    if cause == "denial":
        assert sp.run("-c", "go", "--allow", "^touch").returncode == 4
    elif cause == "timeout":
        sp.settings(approvals={"timeoutSec": 0.05})
        session = sp.session("accept", allow=["^touch"])
        session.prompt()
        session.client.expect("approval.request")
        assert reason_of(session.finish()) == "denied"
    else:
        with sp.start("-c", "go", "--mode", "auto") as run:
            pid_in(sp.project / "pid")
            run.send_signal(signal.SIGINT)
    assert sp.run("-c", "more", "--continue").stdout == "next\n"
    assert len(model.requests[-1].tool_results) == 3
    assert (sp.project / "first").exists() and not (sp.project / "third").exists()
    assert not model.refused


def test_signed_thinking_is_unchanged_by_compaction_and_a_restart(sp, model):
    def think(number):
        reasoning = [f"idea {number}", Redacted("hidden"), ""]
        return Reply("words " * 150, [Call("list_dir")], reasoning=reasoning)

    sp.use_vendor("anthropic")
    use_window(sp, "anthropic", 8000)
    work(model, 30, think)
    session = sp.session()
    assert payloads(session.turn(), "compaction")
    sp.run("daemon", "restart")
    assert reason_of(sp.resume(session.id).turn()) == "complete"
    assert not model.refused
    assert model.requests[-1].reasoning[-3:] == ["idea 29", "hidden", ""]
    summaries = list(filter(wants_summary, model.requests))
    assert summaries and not any(each.reasoning for each in summaries)


def test_the_prefix_outlasts_a_new_date_a_new_memory_and_a_killed_worker(sp, model):
    sp.env["TZ"] = "Etc/GMT+12"
    session = sp.session()
    assert session.tool("memory_write", text="Deploy with make ship.")["ok"]
    before = model.requests[-1]
    os.kill(sp.worker_pid(session.id), signal.SIGKILL)
    wait_until(lambda: sp.worker_pid(session.id) is None)
    sp.env["TZ"] = "Etc/GMT-14"  # where it is always another day
    model.script(Reply("ok"))
    assert text_of(sp.resume(session.id).turn()) == "ok"
    assert model.requests[-1].body.startswith(before.body[:-60])
