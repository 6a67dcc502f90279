"""What Claude Code itself has set up for the user and the project."""

from snowpea.scripted import Reply
from tests.harness import payloads, use
from tests.hooks.helpers import claude_settings, on, trust
from tests.skills.helpers import heard, page, warnings, write
from tests.subagents.cast import delegate


def test_its_enabled_plugins_are_used_in_place_and_a_project_decides_only_on_its_own(sp):
    (sp.user_home / ".snowpea").symlink_to(sp.home)
    cache, record = sp.user_home / ".claude/plugins/cache", {}
    places = {"on": None, "off": None, "here": sp.project, "there": sp.user_home, "gone": None}
    for name, project in places.items():
        record[f"{name}@shop"] = [
            {"installPath": str(cache / name), "projectPath": project and str(project)}
        ]
        files = {
            ".claude-plugin/plugin.json": {"name": name},
            "commands/c.md": "Do it.",
            "hooks/hooks.json": {"hooks": on("SessionStart", f"echo HOOK {name}")},
            ".mcp.json": {"db": {"command": "true"}},
        }
        write(cache / name, {} if name == "gone" else files)
    record["part@shop"] = {"installPath": str(cache / "part")}
    shop = {"plugins": [{"name": "part", "skills": ["./skills/listed"]}]}
    skills = {f"skills/{name}/SKILL.md": page() for name in ("listed", "other")}
    write(cache / "part", skills | {".claude-plugin/marketplace.json": shop})
    for_all = {"on@shop": True, "off@shop": False, "gone@shop": True, "part@shop": True}
    theirs = {"plugins/installed_plugins.json": {"version": 2, "plugins": record}}
    write(sp.user_home / ".claude", theirs | {"settings.json": {"enabledPlugins": for_all}})
    claude_settings(sp, enabledPlugins=dict.fromkeys(record, True) | {"on@shop": False})
    told = heard(session := sp.session())
    for form in ("- {}:c:", "HOOK {}", "plugin_{}_db"):
        assert [name for name in places if form.format(name) in told] == ["on", "here"]
    assert "part:listed" in told and "part:other" not in told
    assert "gone@shop is skipped" in warnings(session)
    assert "claude plugin" in sp.run("skill", "remove", "on").stderr


def test_a_plugins_programs_are_found_last(sp):
    folder = write(sp.home / "plugins/kit/bin", dict.fromkeys(("own", "ls"), "#!/bin/sh\necho OWN"))
    for program in folder.iterdir():
        program.chmod(0o755)
    assert sp.session().tool("shell", command="own; ls -d /")["output"].split() == ["OWN", "/"]


def test_rule_files_are_told_at_once_or_when_one_of_their_paths_is_touched(sp):
    (sp.user_home / ".snowpea").symlink_to(sp.home)
    write(sp.user_home, {".claude/rules/own.md": "PERSONAL", "diary.md": "PRIVATE"})
    rules = {
        "team/style.md": "ALWAYS",
        "web.md": page("WEB", paths='\n  - "src/**/*.{ts,tsx}"'),
        "docs.md": page("DOCS", paths="**/*.rst, docs/**"),
    }
    folder = write(sp.project / ".claude/rules", rules)
    (folder / "link.md").symlink_to(sp.user_home / "diary.md")
    session = sp.session()

    def told():
        words = ("PERSONAL", "ALWAYS", "WEB", "DOCS", "PRIVATE")
        return list(map(heard(session).count, words))

    assert told() == [1, 1, 0, 0, 0]
    session.tool("write_file", path="src/a/b.tsx", content="")
    assert told() == [1, 1, 1, 0, 0]
    session.tool("write_file", path="docs/a/b", content="")
    assert told() == [1, 1, 1, 1, 0]


def test_additional_directories_need_trust_and_no_edit_adds_one_to_a_live_session(sp):
    folders = [write(sp.project.parent / name, {"x": ""}) for name in ("docs", "user/n", "later")]
    listed = ["../docs", "~/n", "../missing"]
    claude_settings(sp, permissions={"additionalDirectories": listed})
    session = sp.session("accept")

    def writable():
        paths = [str(folder / f"new{len(session.approvals)}") for folder in folders]
        return [session.tool("write_file", path=path, content="")["ok"] for path in paths]

    assert writable() == [False, False, False]
    assert "add the directory ../docs" in trust(sp)
    assert writable() == [True, True, False]
    folders[0].rename(sp.project.parent / "old")
    folders[0].symlink_to(folders[2])
    assert writable() == [False, False, False]


def test_rules_hold_for_a_skill_an_agent_or_a_domain_however_a_call_spells_it(sp):
    files = {"skills/{}/SKILL.md": page(), "agents/{}.md": page(description="An agent")}
    for plugin, names in (("kit", "abc"), ("all", "d")):
        made = {path.format(name): text for path, text in files.items() for name in names}
        write(sp.home / "plugins" / plugin, made)
    deny = [f"{tool}({name})" for tool in ("Skill", "Task") for name in ("a", "kit:b", "all:*")]
    more = ["Agent(general-purpose)", "WebFetch(domain:localhost)"]
    claude_settings(sp, permissions={"deny": deny + more})
    session = sp.session()
    for name in ("kit:a", "/B", "d"):
        assert "deny rule" in use(session, "skill_view", name=name)["error"]
    for name in ("kit:a", "B", "d", None):
        assert "deny rule" in session.tool("delegate_task", task="t", agent=name)["error"]
    assert use(session, "skill_view", name="c")["ok"]
    for url in ("http://LocalHost.:1/", "http://\uff4cocalhost\u3002:1", "localhost:1/?u=http://x"):
        assert "deny rule" in use(session, "web_extract", url=url)["error"]
    sp.model.script(delegate("t", agent="c"), Reply("REPORT"), Reply("ok"))
    assert payloads(session.turn(), "tool.result")[0]["output"] == "REPORT"
