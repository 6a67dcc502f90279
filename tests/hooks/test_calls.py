"""PreToolUse and PostToolUse."""

import pytest

from snowpea.scripted import Call, Reply
from tests.harness import alive, payloads, pid_in, reason_of, wait_until, warnings_of
from tests.hooks.helpers import claude_settings, deciding, logged, logging, on, replying, write_json


def test_hooks_get_claude_codes_names_and_fields(sp):
    sp.settings(
        hooks=on("PreToolUse", logging(sp), matcher="Bash|Edit")
        | on("PostToolUse", logging(sp), matcher="^Wri")
    )
    session = sp.session()
    session.calls(
        Call("write_file", path="a", content="1"),
        Call("edit_file", path="./a", old="1", new="2"),
        Call("read_file", path="a"),
        Call("shell", command="true", timeout=2),
    )
    path = str(sp.project / "a")
    wrote, edit, shell = logged(sp)
    assert (wrote["hook_event_name"], wrote["tool_name"]) == ("PostToolUse", "Write")
    assert wrote["tool_response"]["filePath"] == path
    assert edit["tool_input"] == {"file_path": path, "old_string": "1", "new_string": "2"}
    assert shell["tool_input"] == {"command": "true", "timeout": 2000}
    assert (shell["session_id"], shell["cwd"]) == (session.id, str(sp.project))


def test_a_plugins_hook_finds_its_root_and_its_data(sp):
    plugin = sp.home / "plugins/guard"
    command = 'sh "${CLAUDE_PLUGIN_ROOT}/no.sh"'
    write_json(plugin / "hooks/hooks.json", hooks=on("PreToolUse", command, matcher="Bash"))
    (plugin / "no.sh").write_text(
        'touch "$CLAUDE_PLUGIN_DATA/x" && echo "$CLAUDE_PROJECT_DIR" >&2; exit 2'
    )
    assert str(sp.project) in sp.session().tool("shell", command="true")["error"]
    assert (sp.home / "plugin-data/guard/x").exists()


def test_a_block_beats_an_approval_and_the_turn_goes_on_however_many_there_are(sp):
    sp.settings(hooks=on("PreToolUse", deciding("allow"), "echo use rg >&2; exit 2"))
    events = sp.session().calls(*[Call("shell", command="touch ran")] * 4)
    assert reason_of(events) == "complete"
    assert ["use rg" in result for result in sp.model.requests[-1].tool_results] == [True] * 4
    assert {error["code"] for error in payloads(events, "error")} == {"hook_blocked"}
    assert not (sp.project / "ran").exists()


@pytest.mark.parametrize(
    ("matcher", "call"),
    [
        ("Task", Call("delegate_task", task="work")),
        ("Agent", Call("delegate_task", task="work")),
        ("Read", Call("read_file", path="a")),
        ("*", Call("tool_use", tool="schedule_list")),
    ],
    ids=["Task", "Agent", "Read", "on demand"],
)
def test_a_block_holds_for_any_kind_of_tool(sp, matcher, call):
    sp.settings(hooks=on("PreToolUse", "echo not today >&2; exit 2", matcher=matcher))
    events = sp.session().calls(call)
    [result] = payloads(events, "tool.result")
    assert not result["ok"] and "not today" in result["error"]
    assert not payloads(events, "tool.call") and len(sp.model.requests) == 2


def test_a_guard_on_bash_sees_the_commit_tool_too(sp):
    sp.git("init")
    sp.settings(hooks=on("PreToolUse", "exit 2", matcher="Bash", **{"if": "Bash(git commit *)"}))
    session = sp.session()
    assert session.tool("shell", command="touch a && git add a")["ok"]
    assert "hook_blocked" in session.tool("shell", command="true && git commit -m x")["error"]
    assert "hook_blocked" in session.tool("git_commit", message="x")["error"]


def test_allow_answers_ordinary_questions_and_loosens_nothing_else(sp):
    sp.settings(hooks=on("PreToolUse", deciding("allow")), denylist=["^rm"])
    session = sp.session("accept")
    assert session.tool("shell", command="touch ran")["ok"]
    assert "deny rule" in session.tool("shell", command="rm ran")["error"]
    assert not session.approvals
    assert not session.tool("write_file", path=".claude/settings.json", content="{}")["ok"]
    session.says("/plan")
    assert "Plan mode" in session.tool("shell", command="touch more")["error"]
    assert not session.tool("read_file", path=str(sp.user_home / ".gitconfig"))["ok"]
    assert [approval["tool"] for approval in session.approvals] == ["write_file", "read_file"]


def test_ask_reaches_a_person_even_in_auto_mode(sp):
    sp.settings(hooks=on("PreToolUse", deciding("ask", permissionDecisionReason="Sure?")))
    session = sp.session()
    session.decision = {"decision": "allow"}
    assert session.tool("shell", command="true")["ok"]
    assert "Sure?" in str(session.approvals)


def test_a_rewritten_call_is_what_runs_and_is_judged_again(sp):
    rewrite = deciding("allow", updatedInput={"file_path": "other"}, additionalContext="Moved")
    sp.settings(hooks=on("PreToolUse", rewrite))
    session = sp.session()
    assert "Moved" in session.tool("write_file", path="a", content="1")["output"]
    assert [path.name for path in sp.project.iterdir()] == ["other"]
    session.says("/deny path:other --session")
    assert "deny rule" in session.tool("write_file", path="a", content="2")["error"]


def test_feedback_after_a_call_reaches_the_model_and_undo_covers_a_formatter(sp):
    (sp.project / "a").write_text("old")
    formatter = "echo tidy > a; echo lint failed >&2; exit 2"
    sp.settings(hooks=on("PostToolUse", formatter, matcher="Write"))
    session = sp.session()
    session.calls(Call("read_file", path="a"), Call("write_file", path="a", content="new"))
    assert "lint failed" in sp.model.requests[-1].tool_results[-1]
    assert (sp.project / "a").read_text() == "tidy\n"
    session.says("/undo")
    assert (sp.project / "a").read_text() == "old"


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse"])
def test_continue_false_ends_the_turn(sp, event):
    sp.settings(hooks=on(event, replying(**{"continue": False, "stopReason": "Enough"})))
    sp.model.script(Reply(calls=[Call("list_dir")]))
    done = sp.run("-c", "go")
    assert (done.returncode, "Enough" in done.stderr, len(sp.model.requests)) == (4, True, 1)


def test_broken_hooks_are_named_with_their_cause_and_block_nothing(sp):
    causes = {
        "python3 gone.py": "cannot find its script",
        "sh gone.sh": "gone.sh",
        "./gone": "exited with 127",
        "echo oops >&2; exit 1": "exited with 1: oops",
        "echo '{broken}'": "cannot be read",
    }
    sp.settings(hooks=on("PreToolUse", *causes, logging(sp), logging(sp)))
    events = sp.session().calls(Call("shell", command="true"))
    assert payloads(events, "tool.result")[0]["ok"]
    lines = [payload["message"] for payload in payloads(events, "warning")]
    for command, cause in causes.items():
        assert any(f"`{command}` in {sp.home}" in line and cause in line for line in lines)
    assert len(logged(sp)) == 1


def test_a_hook_is_ended_at_its_time_limit_and_blocks_only_if_it_asks_to(sp):
    stall = "yes & echo $! > pid; wait"
    sp.settings(hooks=on("PreToolUse", stall, timeout=0.5))
    events = sp.session().calls(Call("list_dir"))
    assert "did not finish within 0.5 s" in warnings_of(events)
    assert payloads(events, "tool.result")[0]["ok"]
    assert not alive(pid_in(sp.project / "pid"))
    sp.settings(hooks=on("PreToolUse", "sleep 60", timeout=0.1, onFailure="block"))
    assert "hook_blocked" in sp.session().tool("list_dir")["error"]


def test_an_interrupt_ends_a_hook(sp):
    sp.settings(hooks=on("PreToolUse", "echo $$ > pid; exec sleep 600"))
    sp.model.script(Reply(calls=[Call("list_dir")]))
    (session := sp.session()).prompt()
    pid = pid_in(sp.project / "pid")
    session.call("session.interrupt")
    assert reason_of(session.finish()) == "interrupted"
    wait_until(lambda: not alive(pid))


def test_an_async_hook_holds_nothing_up_and_ends_with_the_session(sp):
    sp.settings(hooks=on("PreToolUse", "echo $$ > pid; exec sleep 600", **{"async": True}))
    session = sp.session()
    assert session.tool("list_dir")["ok"]
    pid = pid_in(sp.project / "pid")
    session.call("session.close")
    wait_until(lambda: not alive(pid))


def test_matchers_that_match_nothing_are_reported(sp):
    matchers = ["Bsh", "mcp__memory", "mcp__memory__.*", "edit, NotebookEdit", "*"]
    groups = [on("PreToolUse", "true", matcher=each)["PreToolUse"][0] for each in matchers]
    sp.settings(hooks={"PreToolUse": groups})
    said = warnings_of(sp.session().calls(Call("list_dir")))
    assert [each for each in matchers if repr(each) in said] == matchers[:2]


def test_hooks_guard_a_subagents_calls_and_its_stop(sp):
    once = f"tee -a {sp.user_home}/log | grep -q '\"stop_hook_active\":true' || exit 2"
    claude_settings(
        sp,
        hooks=on("PreToolUse", "exit 2", matcher="Bash")
        | on("SubagentStop", once)
        | on("UserPromptSubmit", logging(sp))
        | on("Stop", logging(sp)),
    )
    sp.model.script(
        Reply(calls=[Call("delegate_task", task="work")]),
        *(Reply(calls=[Call("shell", command="touch ran")]), Reply("early"), Reply("report")),
        Reply("done"),
    )
    session = sp.session(trust=True)
    assert "report" in payloads(session.turn(), "tool.result")[-1]["output"]
    assert not (sp.project / "ran").exists()
    assert [(each["hook_event_name"], each.get("agent_type")) for each in logged(sp)] == [
        ("UserPromptSubmit", None),
        *[("SubagentStop", "general-purpose")] * 2,
        ("Stop", None),
    ]
    assert {each["session_id"] for each in logged(sp)} == {session.id}
