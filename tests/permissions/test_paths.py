"""What the gate says about modes, tools and paths."""

import pytest
import trio

from snowpea.workers.permissions.access import Access

MODES = ["plan", "accept", "auto"]


@pytest.mark.parametrize(
    ("tag", "actions"),
    [
        ("read", "allow allow allow"),
        ("delegate", "allow allow allow"),
        ("network", "allow ask allow"),
        ("write", "deny allow allow"),
        ("exec", "deny ask allow"),
        ("send", "deny ask allow"),
        ("config", "deny ask allow"),
        ("unheard-of", "deny deny deny"),
    ],
)
def test_each_mode_treats_each_tag_as_documented(site, tag, actions):
    assert [site.judge("any", tag, mode=mode).action for mode in MODES] == actions.split()


def test_a_tool_is_remembered_by_name_and_that_turns_only_ask_into_allow(site):
    allow = list(map(str, site.judge("notify", "send").rules))
    assert allow == ["tool:notify"]
    assert site.judge("notify", "send", allow=allow).action == "allow"
    assert site.judge("notify", "send", allow=allow, mode="plan").action == "deny"
    assert site.judge("notify", "send", allow=allow, deny=allow).action == "deny"
    assert site.judge("notify", "config", allow=allow).action == "ask"


def test_a_write_that_runs_code_is_judged_as_exec(site):
    verdict = site.judge("git_commit", "write", Access(runs_code="It runs a hook."))
    assert (verdict.action, verdict.tag, verdict.reason) == ("ask", "exec", "It runs a hook.")


@pytest.mark.parametrize(
    "path",
    [
        *(".snowpea/settings.json", ".claude/agents/a.md", ".mcp.json", ".git/config", "sub/.git"),
        *("sub/.Claude/x", ".GIT/hooks/x", "sub/../.git/x", "planted/HEAD", "../home/trust.json"),
        *("../HOME/settings.json", "../other/.git/config"),
    ],
)
def test_no_rule_covers_a_write_to_config_and_none_is_offered(site, path):
    verdict = site.write(path, allow=["tool:write_file", "path:/**", "path:*"])
    assert (verdict.action, verdict.tag, verdict.rules) == ("ask", "config", ())


@pytest.mark.parametrize("path", [".gitignore", ".github/x.yml", "snowpea/git.py", "sub/config"])
def test_names_that_only_resemble_config_are_ordinary(site, path):
    assert site.write(path).action == "allow"


def test_config_is_known_from_either_end_of_a_link(site):
    (site.project / "hooks").symlink_to(".git/hooks")
    (site.project / ".claude").symlink_to("dotfiles")
    (site.project / "sub/.mcp.json").symlink_to("servers.json")
    for path in ("hooks/pre-commit", "dotfiles/hooks.json", "sub/.mcp.json"):
        assert site.write(path).tag == "config"


def test_a_bare_repository_in_the_project_is_config(site):
    (site.project / "sub/refs").mkdir()
    (site.project / "sub/HEAD").write_text("ref: refs/heads/main")
    assert site.write("sub/config").tag == site.write("sub/hooks/update").tag == "config"
    assert site.shell("cd sub/refs && git log", allow=["^git log"]).action == "ask"


def test_a_loop_of_links_does_not_stop_the_gate(site):
    (site.project / ".claude").symlink_to(".claude")
    (site.project / "link").symlink_to("sub")
    assert site.write("main.py", deny=["path:.claude"]).action == "allow"
    assert site.shell("cat .claude/../link $'\\ud800' $'\\0'", deny=["path:x"]).action == "ask"


@pytest.mark.parametrize("place", ["project/.snowpea/worktrees/one", "home/worktrees/one"])
def test_config_is_judged_from_the_sessions_own_worktree(site, place):
    site.project = site.folder / place
    site.project.mkdir(parents=True)
    assert site.write("main.py").action == "allow"
    assert site.write(".git").tag == site.write("../../settings.json").tag == "config"
    assert not site.gate().hidden(str(site.project / "main.py"))


@pytest.mark.parametrize("name", ["plain.txt", "a*[b]?\\.txt", "trailing ", "#!", "new\nline"])
def test_a_file_outside_is_remembered_exactly(site, name):
    allow = list(map(str, site.write(site.user / name).rules))
    assert site.write(site.user / name, allow=allow).action == "allow"
    for other in ("plainxtxt", "axbc.txt", "trailing", name + "2"):
        assert site.write(site.user / other, allow=allow).action == "ask"


def test_reading_outside_asks_only_in_plan_mode_and_its_rule_allows_no_write(site):
    outside = site.user / "notes"
    allow = list(map(str, site.read(outside, mode="plan").rules))
    assert allow == [f"read:{outside}"]
    assert site.read(outside).action == "allow"
    assert site.read(outside, mode="plan", allow=allow).action == "allow"
    assert site.write(outside, allow=allow).action == "ask"


def test_long_output_can_be_paged_in_plan_mode(site):
    assert site.read(site.home / "outputs/s-1/call.txt", mode="plan").action == "allow"


def test_added_directories_count_as_the_project_and_lookalikes_do_not(site):
    assert site.write(site.user / "x", added=[site.user]).action == "allow"
    assert site.write("../project-two/x").action == "ask"


def test_an_allow_pattern_reaches_outside_only_when_it_says_so(site):
    assert site.write(site.user / "a.md", allow=["path:*.md"]).action == "ask"
    assert site.write(site.user / "a.md", allow=["path:~/*.md"]).action == "allow"
    assert site.write(site.user / "a.md", allow=["path:../user"]).action == "allow"


@pytest.mark.parametrize(
    ("pattern", "covered", "spared"),
    [
        (".env", [".env", "a/b/.env", ".ENV", "../user/.env"], [".envrc", "a.env"]),
        (" .env ", [".env"], [" .env "]),
        ('"my keys"', ["my keys/a"], ["my"]),
        ("*.pem", ["a.pem", "new\nline/b.pem"], ["a.pem.txt"]),
        ("keys/", ["keys", "keys/a", "sub/keys/a/b"], ["keystore"]),
        ("sub/*", ["sub/a", "sub/a/b"], ["a/sub/b"]),
        ("**/a/b", ["a/b", "x/a/b/c"], ["a/c"]),
        ("./build", ["build/x"], ["sub/build"]),
        ("/etc/**", ["/etc/passwd", "etc/x"], ["sub/etc/x", "/etcetera"]),
        ("~/.ssh", ["../user/.ssh/id"], [".ssh/id"]),
        ("project", ["project/x"], ["x"]),
        ("**", ["a", "a/b"], []),
        ("!x", ["!x"], ["x", "y"]),
        ("[z-a]", ["[z-a]"], ["z"]),
    ],
)
def test_a_path_deny_rule_refuses_and_hides_what_it_matches(site, pattern, covered, spared):
    policy = {"mode": "auto", "deny": [f"path:{pattern}"]}
    for path in covered + spared:
        refused = [act(path, **policy).action == "deny" for act in (site.read, site.write)]
        hidden = site.gate(**policy).hidden(str((site.project / path).resolve()))
        assert [*refused, hidden] == [path in covered] * 3, path


def test_a_read_deny_rule_leaves_writing_alone(site):
    assert site.read("log", deny=["read:log"]).action == "deny"
    assert site.write("log", deny=["read:log"]).action == "allow"


def test_a_deny_rule_holds_at_both_ends_of_a_link(site):
    (site.user / ".ssh").symlink_to(site.project / "sub")
    (site.project / "alias").symlink_to(".env")
    gate = site.gate(deny=["path:~/.ssh/**"])
    assert trio.run(gate.judge, "grep", "read", Access()).action == "allow"
    assert gate.hidden(str(site.project / "sub/id"))
    assert site.read("alias", deny=["path:.env"]).action == "deny"


@pytest.mark.parametrize("name", ["token", "TOKEN", "credentials.json", "state.db-wal"])
def test_secret_files_are_refused_and_hidden_whatever_the_rules(site, name):
    for act in (site.read, site.write):
        assert act(site.home / name, mode="auto", allow=["path:/**"]).action == "deny"
    assert site.gate().hidden(str(site.home / name))


def test_a_home_is_hidden_whole_only_inside_the_project(site):
    assert not site.gate().hidden(str(site.home / "settings.json"))
    site.home = site.project / "state"
    assert site.gate().hidden(str(site.home / "settings.json"))
    assert not site.gate().hidden(str(site.project / "statement"))
    assert site.write("state/settings.json").tag == "config"
