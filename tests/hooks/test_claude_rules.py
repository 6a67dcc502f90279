"""The `permissions` of Claude Code's settings."""

import re
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.front_matter import parse_page
from snowpea.config.permissions.claude_rules import gate_rules
from snowpea.config.permissions.tool_names import ToolRule, subject_of
from snowpea.workers.permissions.restrictions import rule_for
from tests.hooks.helpers import claude_settings, trust


def covers(text, command):
    return bool(re.search(gate_rules(text, allows=True)[0].pattern, command))


@pytest.mark.parametrize(
    ("rule", "covered", "spared"),
    [
        ("Bash(npm run build)", "npm run build", "npm run build --watch"),
        ("Bash(git add:*)", "git add", "git addendum"),
        ("Bash(npm run test:*)", "npm run test:unit", "npm run tests"),
        ("Bash(ls *)", "ls -la", "lsof"),
        ("Bash(ls*)", "lsof", "als"),
        ("bash(git * main)", "git push origin main", "git push main2"),
        ("Bash(* --help *)", "tar --help", "tar --helper"),
        ("Bash(curl http://a.b/:*)", "curl http://a.b/c", "curl http://axb/c"),
    ],
)
def test_command_patterns(rule, covered, spared):
    assert (covers(rule, covered), covers(rule, spared)) == (True, False)


@given(st.text("ab.*", min_size=2), st.text("ab."))
def test_stars_match_as_in_a_glob(pattern, command):
    assert covers(f"Bash({pattern})", command) == fnmatchcase(command, pattern)


@given(st.sampled_from(["Bash", "Read", "Edit", "Task", "mcp__a", ""]), st.text(), st.booleans())
def test_any_text_is_a_rule_or_a_clear_error(tool, specifier, allows):
    try:
        assert gate_rules(f"{tool}({specifier})", allows=allows)
    except ConfigError as error:
        assert str(error).startswith(("'", '"'))


def test_a_line_of_rules_is_split_outside_brackets():
    rules = parse_page("a.md", "---\ntools: Read, Bash(git add:*, x) mcp__db\n---").words("tools")
    assert [*map(ToolRule.parse, rules)] == [
        ("read_file", ""),
        ("shell", "git add:*, x"),
        ("mcp__db", ""),
    ]


@pytest.mark.parametrize(
    ("rule", "tool", "args", "is_covered"),
    [
        ("mcp__db", "mcp__db__query", {}, True),
        ("mcp__db", "mcp__db2__query", {}, False),
        ("mcp__db__*", "mcp__db__Query", {}, True),
        ("WebFetch(domain:a.com)", "web_extract", {"url": "https://u@A.com.:8/x"}, True),
        ("WebFetch(domain:a.com)", "web_extract", {"url": "https://a.com@b.com"}, False),
        ("WebFetch(domain:*.a.com)", "web_extract", {"url": "docs.a.com/x"}, True),
        ("Agent(Explore)", "delegate_task", {"agent": "explore"}, True),
        ("Task(Explore)", "delegate_task", {}, False),
        ("Edit", "write_file", {}, True),
    ],
)
def test_rules_for_tools_and_their_subjects(rule, tool, args, is_covered):
    found = rule_for(gate_rules(rule, allows=False), tool, subject_of(tool, args))
    assert bool(found) == is_covered


def test_deny_rules_hold_without_trust_and_in_auto_mode(sp):
    sp.git("init")
    (sp.project / ".env").write_text("needle")
    (sp.project / "docs").mkdir()
    (sp.project / "docs/a").write_text("text")
    deny = ["Read(./.env)", "Edit(/docs/**)", "Bash(git commit:*)"]
    claude_settings(sp, permissions={"deny": deny})
    session = sp.session()
    for name, args in [
        ("read_file", {"path": ".env"}),
        ("shell", {"command": "cat .env"}),
        ("write_file", {"path": "docs/b", "content": ""}),
        ("shell", {"command": "echo > docs/a"}),
        ("shell", {"command": "true; git commit -m x"}),
        ("git_commit", {"message": "x"}),
    ]:
        assert "deny rule" in session.tool(name, **args)["error"]
    assert ".env" not in session.tool("grep", pattern="needle")["output"]
    assert session.tool("shell", command="cat docs/a")["ok"]
    rule_id = session.says("/allowlist").split()[0]
    assert "never edits" in str(session.turn(f"/allowlist remove {rule_id}"))
    claude_settings(sp)
    assert not session.tool("read_file", path=".env")["ok"]


def test_allow_needs_trust_and_ask_beats_it_in_every_mode(sp):
    claude_settings(sp, permissions={"allow": ["Bash(echo:*)"], "ask": ["Bash(echo push *)"]})
    session = sp.session("accept")
    assert not session.tool("shell", command="echo hi")["ok"]
    assert "allow Bash(echo:*)" in trust(sp)
    assert session.tool("shell", command="echo hi")["ok"]
    assert not session.tool("shell", command="echo hi && touch x")["ok"]
    assert not session.tool("shell", command="echo push")["ok"]
    session.says("/auto")
    claude_settings(sp)
    assert not session.tool("shell", command="echo push")["ok"]
    assert len(session.approvals) == 4


def test_settings_that_may_hold_deny_rules_are_never_skipped(sp):
    claude_settings(sp, permissions={"deny": "Bash"})
    done = sp.run("-c", "go")
    assert done.returncode == 2
    assert ".claude/settings.json" in done.stderr
    assert "permissions.deny" in done.stderr
