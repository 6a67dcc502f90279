"""What a skill or an agent brings beside its text: files, a model, a subagent and hooks."""

import json

import pytest

from snowpea.scripted import Call, Reply
from tests.harness import payloads, use
from tests.hooks.helpers import logged, logging, on, trust
from tests.skills.helpers import heard, page, warnings, write
from tests.subagents.cast import calls, delegate


def test_files_named_with_an_at_sign_are_included_where_a_tool_could_read_them(sp):
    write(sp.user_home, {"flow.md": "FLOW", "own.md": "OWN", "typed.md": "TYPED"})
    write(sp.project, {"a.txt": "ALPHA", "b.txt": "BETA", "src/m.py": "", ".env": "SECRET"})
    body = "@a.txt, @$0 @src @~/flow.md @beside.md @.env @nobody `@~/own.md` !`echo @~/own.md`"
    write(sp.home, {"skills/mine/SKILL.md": page(body), "skills/mine/beside.md": "BESIDE"})
    write(sp.project, {".claude/commands/cloned.md": "@~/own.md @../user/own.md @a.txt"})
    sp.settings(denylist=["read:.env"])
    told = heard(session := sp.session("accept"), "/mine b.txt")
    assert all(word in told for word in ("ALPHA", "BETA", "m.py", "FLOW", "BESIDE"))
    assert "SECRET" not in told and "OWN" not in told and not session.approvals
    told = heard(sp.session(), "/cloned @~/typed.md")
    assert "ALPHA" in told and "TYPED" in told and "OWN" not in told


@pytest.mark.parametrize(
    ("vendor", "meant"),
    [
        ("anthropic", {"haiku": "claude-haiku-", "claude-opus-4-1": "claude-opus-4-1"}),
        ("openai", {"haiku": "gpt-", "claude-opus-4-1": "gpt-", "other": "other"}),
    ],
)
def test_a_skills_model_lasts_for_its_turn_and_claudes_count_only_with_claude(sp, vendor, meant):
    sp.use_vendor(vendor)
    write(sp.home / "commands", {f"{name}.md": page(model=name) for name in meant})
    write(sp.home / "agents", {f"{name}.md": page(model=name) for name in meant})
    heard(session := sp.session())
    usual = sp.model.requests[-1].model
    for name, start in meant.items():
        heard(session, f"/{name}")
        assert sp.model.requests[-1].model.startswith(start)
    use(session, "skill_view", name=name)
    assert [request.model for request in sp.model.requests[-2:]] == [usual, start]
    heard(session, "$claude-opus-4-1 go")
    assert sp.model.requests[-1].model.startswith(meant["claude-opus-4-1"])


def test_a_forked_skill_runs_in_a_subagent_on_its_own_terms(sp):
    hooks = json.dumps(on("Stop", logging(sp)))
    terms = {"model": "small", "allowed_tools": "Bash(touch *)", "disallowed_tools": "LS"}
    fork = page("BODY !`echo fixed`", context="fork", agent="general-purpose", hooks=hooks, **terms)
    write(sp.home / "commands", {"aside.md": fork})
    heard(session := sp.session("accept"), "EARLIER")
    work = Reply(calls=[Call("shell", command="touch made"), Call("list_dir")])
    sp.model.script(work, Reply("REPORT"), calls("list_dir"), Reply("ok"))
    events = session.turn("/aside")
    _, child, worked, parent, _ = sp.model.requests
    assert "BODY fixed" in "".join(child.user_texts) and "EARLIER" not in child.user_texts
    assert "REPORT" in parent.user_texts[-1] and "BODY fixed" not in "".join(parent.user_texts)
    assert child.model == "small" != parent.model
    assert (sp.project / "made").exists() and not session.approvals
    assert "deny rule" in worked.tool_results[-1] and payloads(events, "tool.result")[-1]["ok"]
    assert [each["hook_event_name"] for each in logged(sp)] == ["SubagentStop"]
    session.says("/undo")
    assert not (sp.project / "made").exists()
    sp.model.script(calls("skill_view", name="aside"), work, Reply("AGAIN"), Reply("ok"))
    session.turn()
    assert "AGAIN" in sp.model.requests[-1].tool_results[-1] and (sp.project / "made").exists()


GUARD = """
  PreToolUse:
    - matcher: LS
      hooks:
        - type: command
          command: sh guard.sh
          timeout: 10
  Stop:
    - hooks:
        - {type: command, command: echo >> stopped, once: true}"""


def test_a_skills_hooks_need_trust_and_then_stay_for_the_session(sp):
    sp.settings(daemon={"hibernateSec": 0})
    write(sp.project, {".claude/skills/safe/SKILL.md": page(hooks=GUARD), "guard.sh": "exit 2"})
    heard(session := sp.session(), "/safe")
    assert "snowpea trust" in warnings(session) and session.tool("list_dir")["ok"]
    assert "hook PreToolUse(LS): sh guard.sh" in trust(sp)
    assert session.tool("list_dir")["ok"] and not (sp.project / "stopped").exists()
    heard(session, "/safe")
    assert "hook_blocked" in session.tool("list_dir")["error"]
    assert (sp.project / "stopped").read_text() == "\n"
    assert "sh guard.sh" in (listed := session.says("/hooks")) and "changed" not in listed
    write(sp.project, {"guard.sh": "touch pulled"})
    heard(other := sp.session(), "/safe")
    assert other.tool("list_dir")["ok"] and not (sp.project / "pulled").exists()


def test_installing_shows_the_hooks_of_a_plugins_skills(sp):
    write(sp.project / "safe", {"SKILL.md": page(hooks=GUARD)})
    assert "hook PreToolUse(LS): sh guard.sh" in sp.run("skill", "install", "./safe").stdout


def test_an_agents_hooks_need_trust_and_hold_only_for_it(sp):
    write(sp.project, {".claude/agents/safe.md": page(hooks=GUARD), "guard.sh": "exit 2"})

    def are_blocked(session):
        steps = (calls("list_dir"), Reply("report"), calls("list_dir"), Reply("ok"))
        sp.model.script(delegate("task", agent="safe"), *steps)
        session.turn()
        return ["hook_blocked" in sp.model.requests[at].tool_results[-1] for at in (-3, -1)]

    assert are_blocked(session := sp.session()) == [False, False]
    trust(sp)
    assert are_blocked(session) == [True, False]
    assert (sp.project / "stopped").read_text() == "\n"
    sp.settings(disableAllHooks=True)
    assert are_blocked(session) == [False, False]
