"""The hooks of prompts, stops, compactions, and a session's start and end."""

import json
from pathlib import Path

import pytest

from snowpea.scripted import Call, Reply
from tests.harness import alive, payloads, pid_in, reason_of, wait_until, warnings_of
from tests.hooks.helpers import logged, logging, on, replying


def test_start_and_end_fire_once_for_each_opening_through_hibernation(sp):
    hooks = on("SessionStart", logging(sp), "echo Branch is main") | on("SessionEnd", logging(sp))
    sp.settings(hooks=hooks, daemon={"hibernateSec": 0})
    sp.model.respond = lambda _: Reply("ok")
    session = sp.session()
    session.turn()
    session.turn()
    assert str(sp.model.requests[-1].user_texts).count("Branch is main") == 1
    session.call("session.close")
    assert sp.run("-c", "more", "--resume", session.id).returncode == 0
    wait_until(lambda: len(logged(sp)) == 4)
    said = [each.get("source") or each["hook_event_name"] for each in logged(sp)]
    assert said == ["startup", "SessionEnd", "resume", "SessionEnd"]


def test_a_stalled_end_hook_does_not_outlast_the_daemon(sp):
    sp.settings(hooks=on("SessionEnd", "echo $$ > pid; exec sleep 600"))
    sp.session().tool("list_dir")
    assert sp.run("daemon", "stop").returncode == 0
    wait_until(lambda: not alive(pid_in(sp.project / "pid")))


def test_what_a_start_hook_exports_reaches_commands(sp):
    export = 'echo export STAGE=test >> "$CLAUDE_ENV_FILE"'
    sp.settings(hooks=on("SessionStart", export), daemon={"hibernateSec": 0})
    session = sp.session()
    for _ in range(2):
        assert session.tool("shell", command="echo $STAGE")["output"].strip() == "test"


def test_a_blocked_prompt_never_reaches_the_model_and_others_gain_context(sp):
    screen = "grep -q hunter2 && { echo No passwords >&2; exit 2; }; echo It is noon"
    sp.settings(hooks=on("UserPromptSubmit", screen))
    session = sp.session()
    events = session.turn("my password is hunter2")
    assert reason_of(events) == "denied"
    assert "No passwords" in payloads(events, "error")[0]["message"]
    sp.model.script(Reply("ok"))
    session.turn("hello")
    (request,) = sp.model.requests
    assert "It is noon" in request.user_texts[-1]
    assert b"my password" not in request.body


@pytest.mark.parametrize(
    "block",
    ["echo Run the tests >&2; exit 2", replying(decision="block", reason="Run the tests")],
    ids=["by exit code", "by reply"],
)
def test_a_stop_hook_that_always_blocks_is_told_so_and_capped(sp, block):
    sp.settings(hooks=on("Stop", logging(sp), block))
    sp.model.respond = lambda _: Reply("finished")
    events = sp.session().turn()
    assert reason_of(events) == "complete"
    assert [each["stop_hook_active"] for each in logged(sp)] == [False] + [True] * 8
    assert "Run the tests" in sp.model.requests[1].user_texts[-1]
    assert "8 times" in warnings_of(events)
    assert len(payloads(events, "message.done")) == 1


def test_the_transcript_has_claude_codes_shape(sp):
    sp.settings(hooks=on("Stop", logging(sp)))
    sp.session().calls(Call("shell", command="echo hi"))
    (stop,) = logged(sp)
    with open(stop["transcript_path"]) as file:
        use, result, answer = (json.loads(line)["message"]["content"][0] for line in [*file][-3:])
    assert (use["name"], use["input"]) == ("Bash", {"command": "echo hi"})
    assert (result["tool_use_id"], result["content"].strip()) == (use["id"], "hi")
    assert answer["text"] == stop["last_assistant_message"] == "done"


def test_the_transcript_grows_in_place_and_is_written_anew_if_it_must_be(sp):
    sp.settings(hooks=on("Stop", logging(sp)))
    session = sp.session()

    def transcript_after(word):
        sp.model.script(Reply(f"{word} " * 500))
        session.turn()
        return Path(logged(sp)[-1]["transcript_path"])

    path = transcript_after("first")
    with path.open() as followed:
        assert "first" in followed.read()
        transcript_after("second")
        assert "second" in (added := followed.read()) and "first" not in added
    path.write_text("")
    assert "first" in transcript_after("third").read_text()
    sp.model.script(Reply("In short."))
    session.says("/compact")
    assert "In short." in transcript_after("fourth").read_text()
    assert "first first" not in path.read_text()


def test_a_hook_guides_or_blocks_a_compaction_and_start_hooks_follow_it(sp):
    guide = "grep -q never && exit 2; echo Keep the ticket"
    sp.settings(
        hooks=on("PreCompact", guide, matcher="manual")
        | on("SessionStart", "echo Use tabs", matcher="compact")
    )
    sp.model.respond = lambda _: Reply("words " * 200)
    session = sp.session()
    for _ in range(6):
        session.turn()
    assert "stays at" in session.says("/compact never")
    assert len(sp.model.requests) == 6
    session.says("/compact")
    assert b"Keep the ticket" in sp.model.requests[-1].body
    session.turn()
    assert [b"Use tabs" in each.body for each in sp.model.requests[-2:]] == [False, True]
