"""Where hooks come from, what trust they need, and what an edit does to a live session."""

import json

import pytest

from snowpea.scripted import Call, Reply
from tests.harness import warnings_of
from tests.hooks.helpers import claude_settings, on, trust, write_json

FILES = [
    *(".claude/settings.json", ".claude/settings.local.json", ".claude/hooks/hooks.json"),
    *(".snowpea/settings.json", ".snowpea/hooks.json"),
]


def run(sp, *options):
    sp.model.script(Reply("ok"))
    done = sp.run("-c", "go", *options)
    assert done.returncode == 0, done.stderr
    return done.stderr


def marks(sp):
    found = sorted(sp.project.glob("mark-*"))
    for path in found:
        path.unlink()
    return [path.name.removeprefix("mark-") for path in found]


def test_a_cloned_project_runs_nothing_until_it_is_trusted(sp):
    for number, name in enumerate(FILES):
        write_json(sp.project / name, hooks=on("SessionStart", f"touch mark-{number}"))
    assert run(sp).count("is not trusted") == len(FILES)
    assert marks(sp) == []
    run(sp, "--trust")
    assert marks(sp) == list("01234")
    assert "hook SessionStart: touch mark-0" in trust(sp)
    claude_settings(sp, hooks=on("SessionStart", "touch mark-pulled"))
    assert run(sp).count("is not trusted") == 1
    assert marks(sp) == list("1234")


def test_trust_covers_a_hooks_script(sp):
    claude_settings(sp, hooks=on("Stop", 'sh "$CLAUDE_PROJECT_DIR"/check.sh'))
    (script := sp.project / "check.sh").write_text("touch mark-a")
    trust(sp)
    run(sp)
    script.write_text("touch mark-b")
    assert "is not trusted" in run(sp)
    assert marks(sp) == ["a"]


def test_hooks_in_trusted_settings_leave_that_trust_as_it_was(sp):
    sp.project_settings(allowlist=["^touch"])
    trust(sp)
    sp.project_settings(allowlist=["^touch"], hooks=on("Stop", "touch mark-hook"))
    assert sp.session("accept").tool("shell", command="touch mark-call")["ok"]
    assert marks(sp) == ["call"]


def test_mcp_servers_are_shown_for_trust_and_any_change_needs_it_again(sp):
    def is_trusted():
        return sp.json("trust", "--show")["trusted"]

    write_json(sp.project / ".mcp.json", mcpServers={"db": {"command": "serve"}})
    assert not is_trusted()
    assert "MCP server db: serve" in trust(sp)
    assert is_trusted()
    write_json(sp.project / ".mcp.json", mcpServers={"db": {"command": "serve", "cwd": "x"}})
    assert not is_trusted()


def test_claude_codes_home_counts_unless_ours_was_moved(sp):
    write_json(
        sp.user_home / ".claude/settings.json",
        hooks=on("Stop", "touch mark-user"),
        permissions={"deny": ["LS"]},
    )
    assert sp.session().tool("list_dir")["ok"]
    assert marks(sp) == []
    sp.close()
    sp.home = sp.user_home / ".snowpea"
    del sp.env["SNOWPEA_HOME"]
    assert sp.run("daemon", "start").returncode == 0
    run(sp)
    assert marks(sp) == ["user"]
    sp.model.script(Reply(calls=[Call("list_dir")]), Reply("ok"))
    assert sp.run("-c", "go").returncode == 4


@pytest.mark.parametrize("place", ["home", "project"])
def test_an_edit_neither_adds_a_hook_to_a_live_session_nor_drops_one(sp, place):
    path = sp.home / "hooks.json" if place == "home" else sp.project / ".claude/settings.json"
    write_json(path, hooks=on("PreToolUse", "exit 2", matcher="LS"))
    trust(sp)
    session = sp.session()
    edit = json.dumps({"hooks": on("Stop", "touch mark-new")})
    session.tool("shell", command=f"echo '{edit}' > {path}")
    session.says("/deny ^rm --global")
    assert "hook_blocked" in session.tool("list_dir")["error"]
    assert marks(sp) == []
    assert "/hooks reload" in session.says("/hooks")
    trust(sp)
    assert "touch mark-new" in session.says("/hooks reload")
    assert session.tool("list_dir")["ok"]
    assert marks(sp) == ["new"]


@pytest.mark.parametrize("edit", ["echo touch mark-edited > guard.sh", "rm guard.sh"])
def test_a_person_stands_in_for_a_guard_whose_script_has_changed(sp, edit):
    (sp.project / "guard.sh").write_text("exit 2")
    claude_settings(sp, hooks=on("PreToolUse", "bash guard.sh", matcher="LS"))
    session = sp.session(trust=True)
    session.tool("shell", command=edit)
    assert "guard.sh has changed" in warnings_of(session.calls(Call("list_dir")))
    assert [approval["tool"] for approval in session.approvals] == ["list_dir"]
    assert marks(sp) == []


def test_trust_and_its_withdrawal_reach_a_live_session(sp):
    claude_settings(sp, hooks=on("Stop", "touch mark-a"))
    session = sp.session()
    trust(sp)
    session.tool("list_dir")
    assert marks(sp) == ["a"]
    claude_settings(sp, hooks=on("Stop", "touch mark-b"))
    sp.run("trust", "--revoke")
    session.tool("list_dir")
    assert marks(sp) == []


def test_broken_entries_and_files_are_named_and_the_rest_run(sp):
    (sp.home / "hooks.json").write_text("{")
    handlers = [{"type": "prompt", "prompt": "x"}, {"command": 5}, {"Command": "touch mark-ok"}]
    hooks = on("PreToolUse", "true", matcher="(") | on("Notification", "true")
    sp.settings(hooks=hooks | {"stop": {"hooks": handlers}})
    said = run(sp)
    for cause in ("not valid JSON", "'prompt'", "Expected `str`", "no regular", "Notification"):
        assert cause in said
    assert marks(sp) == ["ok"]


def test_a_project_needs_trust_to_switch_hooks_off(sp):
    sp.settings(hooks=on("Stop", "touch mark-user"))
    claude_settings(sp, disableAllHooks=True)
    run(sp)
    assert marks(sp) == ["user"]
    trust(sp)
    run(sp)
    assert marks(sp) == []
