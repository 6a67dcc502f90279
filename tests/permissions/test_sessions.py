"""The gate's decisions, as a session meets them."""

import pytest

from snowpea.scripted import Call, Reply
from tests.harness import payloads, reason_of

MODES = ["plan", "accept", "auto"]


def refusals(session, *calls):
    """The error codes of a turn in which none of these calls may start."""
    events = session.calls(*calls)
    assert not payloads(events, "tool.call")
    assert not any(result["ok"] for result in payloads(events, "tool.result"))
    return [error["code"] for error in payloads(events, "error")]


def test_an_allowed_command_does_not_carry_the_rest_of_a_chain(sp):
    sp.git("init")
    session = sp.session("accept", allow=[r"^git (status)\b"])
    assert session.tool("shell", command="git status")["ok"]
    for rest in (" && touch x", "; touch x", "\ntouch x", " $(touch x)"):
        assert refusals(session, Call("shell", command="git status" + rest)) == ["approval_denied"]
    assert not (sp.project / "x").exists()


def test_a_chain_of_allowed_commands_does_not_ask(sp):
    (sp.project / "sub").mkdir()
    sp.settings(allowlist=[r"^echo\b", {"pattern": r"^tr\b", "target": "shell"}])
    session = sp.session("accept")
    result = session.tool("shell", command="cd sub && echo quiet 2>&1 | tr a-z A-Z")
    assert "QUIET" in result["output"]
    assert session.approvals == []


def test_a_reading_command_cannot_write_unasked(sp):
    sp.git("init")
    (sp.project / "kept").touch()
    session = sp.session("accept", allow=[r"^git (log|diff)\b", r"^find\b"])
    assert session.tool("shell", command="git diff; find . -name kept")["ok"]
    for command in ("git log > x", "git diff --output=x", "find . -name kept -delete"):
        assert refusals(session, Call("shell", command=command)) == ["approval_denied"]
    assert {path.name for path in sp.project.iterdir()} == {".git", "kept"}


def test_plan_mode_binds_every_tool_whatever_is_allowlisted(sp):
    sp.git("init")
    session = sp.session("plan", allow=[".*", "tool:shell", "tool:write_file", "tool:git_commit"])
    events = session.calls(
        Call("shell", command="touch x"),
        Call("write_file", path="x", content=""),
        Call("git_commit", message="x"),
    )
    assert [error["code"] for error in payloads(events, "error")] == ["mode_denied"] * 3
    assert reason_of(events) == "denied"
    assert session.approvals == []
    assert not (sp.project / "x").exists()


def test_plan_mode_asks_before_reading_outside_the_project(sp):
    (sp.user_home / "notes").write_text("private")
    (sp.project / "notes").write_text("public")
    session = sp.session("plan")
    assert "public" in session.tool("read_file", path="notes")["output"]
    assert refusals(session, Call("read_file", path="../user/notes")) == ["approval_denied"]
    assert session.approvals[0]["rules"] == [f"read:{sp.user_home.resolve()}/notes"]


def test_the_agent_cannot_edit_its_own_controls_unasked(sp):
    sp.git("init")
    session = sp.session("accept", allow=["tool:write_file", "path:**"])
    assert session.tool("write_file", path="main.py", content="")["ok"]
    for path in (".snowpea/settings.json", ".git/hooks/pre-commit", "../home/settings.json"):
        write = Call("write_file", path=path, content='{"allowlist": [".*"]}')
        assert refusals(session, write) == ["approval_denied"]
        assert not session.approvals[-1].get("rules")
        assert not (sp.project / path).exists()


def test_a_commit_asks_once_it_would_run_a_hook(sp):
    sp.git("init")
    (sp.project / "a").write_text("a")
    sp.git("add", "a")
    hook = sp.project / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ntouch ran\n")
    hook.chmod(0o755)
    session = sp.session("accept")
    assert refusals(session, Call("git_commit", message="a")) == ["approval_denied"]
    assert not (sp.project / "ran").exists()
    hook.unlink()
    assert session.tool("git_commit", message="a")["ok"]


def test_a_link_does_not_lead_outside_unasked(sp):
    (sp.project / "out").symlink_to("../user")
    (sp.project / "dangling").symlink_to("../user/x")
    session = sp.session("accept")
    for path in ("out/x", "dangling"):
        assert refusals(session, Call("write_file", path=path, content="")) == ["approval_denied"]
    assert not (sp.user_home / "x").exists()


@pytest.mark.parametrize("mode", MODES)
def test_deny_rules_hold_in_every_mode(sp, mode):
    (sp.project / ".env").write_text("x")
    sp.settings(allowlist=[".*"], denylist=[r"^touch\b", "path:.env", "tool:list_dir"])
    session = sp.session(mode)
    for call in (
        Call("shell", command="sh -c 'touch x'"),
        Call("shell", command="cat .env"),
        Call("read_file", path=".env"),
        Call("list_dir"),
    ):
        assert refusals(session, call) == ["mode_denied"]
    assert session.approvals == []


def test_a_tilde_in_a_rule_is_the_sessions_own_home(sp):
    session = sp.session(deny=["path:~/notes"])
    write = Call("write_file", path=str(sp.user_home / "notes"), content="")
    assert refusals(session, write) == ["mode_denied"]


def test_searches_leave_out_denied_files(sp):
    (sp.project / "open.txt").write_text("needle")
    (sp.project / "closed.txt").write_text("needle")
    (sp.project / "alias.txt").symlink_to("closed.txt")
    session = sp.session(deny=["read:closed.txt"])
    found = session.tool("grep", pattern="needle")["output"]
    assert "alias.txt" not in found
    listed = [session.tool("glob", pattern="*.txt")["output"], session.tool("list_dir")["output"]]
    for output in (found, *listed):
        assert "open.txt" in output
        assert "closed.txt" not in output


@pytest.mark.parametrize("mode", MODES)
def test_file_and_search_tools_keep_away_from_the_homes_secrets(sp, mode):
    session = sp.session(mode, allow=["path:/**"])
    (sp.project / "alias").symlink_to(sp.home / "token")
    for path in ("../home/token", "../home/state.db", "alias"):
        assert refusals(session, Call("read_file", path=path)) == ["mode_denied"]
    (sp.home / ".gitignore").unlink()  # or the search would skip everything anyway
    (sp.home / "note").write_text("seen")
    found = session.tool("grep", pattern=".", path=str(sp.home))["output"]
    assert "seen" in found
    assert (sp.home / "token").read_text().strip() not in found
    assert "daemon.json:" not in found


def test_the_agent_cannot_allow_itself_more_by_snowpeas_own_commands(sp):
    command = "/allow tool:shell --global"
    session = sp.session("accept")
    assert refusals(session, Call("shell", command=f"snowpea -c '{command}'")) == [
        "approval_denied"
    ]
    sp.model.respond = lambda request: Reply("done")
    assert session.tool("delegate_task", task=command)["ok"]
    assert sp.model.requests[-2].user_texts[-1] == command  # the child took it as text
    assert not (sp.home / "settings.json").exists()


def test_quotes_around_a_typed_rule_or_folder_are_no_part_of_it(sp):
    (folder := sp.user_home / "my notes").mkdir()
    session = sp.session()
    assert session.says(f'/add-dir "{folder}"') == f"Added {folder}."
    session.says('/deny "touch x" --session')
    assert refusals(session, Call("shell", command="touch x")) == ["mode_denied"]
