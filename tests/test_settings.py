"""Settings files as people write them, and `settings.*`."""

import json
import os

import pytest

from snowpea.client.connection import DaemonError
from snowpea.config.errors import ConfigError
from snowpea.config.files import MAX_FILE_BYTES, read_document, write_document
from snowpea.scripted import Reply

BAD = {
    "syntax": (b'{\n  "agent": {,}\n}', "line 2, column 13"),
    "type": (b'{"approvals": {"timeoutSec": "soon"}}', "approvals.timeoutSec"),
    "range": (b'{"agent": {"max_tool_rounds": 0}}', "agent.max_tool_rounds"),
    "regex": (b'{"denylist": ["^ok", "(oops"]}', "denylist[1]"),
    "twice": (b'{"denylist": ["a"], "denylist": []}', "twice"),
    "array": (b"[]", "must be an object"),
    "encoding": (b'{"note": "caf\xe9"}', "UTF-8"),
    "depth": (b'{"a":' * 5000 + b"1" + b"}" * 5000, "nested"),
    "size": (b" " * 2**21, "larger"),
}


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("fault", BAD)
def test_bad_settings_exit_2_and_are_left_alone(sp, model, fault, running):
    if running:
        sp.run("daemon", "start")
    content, cause = BAD[fault]
    (path := sp.home / "settings.json").write_bytes(content)
    allow, setup = ["-c", "/allow ^ls --global"], ["setup", "--vendor", "local", "--no-test"]
    for arguments in (["-c", "go"], allow, setup):
        done = sp.run(*arguments)
        assert (done.returncode, str(path) in done.stderr, cause in done.stderr) == (2, True, True)
    assert path.read_bytes() == content
    path.unlink()
    model.script(Reply("hi"))
    assert sp.run("-c", "go").returncode == 0


def test_bad_project_settings_exit_2(sp):
    sp.project_settings(defaultMode="careful")
    done = sp.run("-c", "go")
    assert (done.returncode, ".snowpea/settings.json" in done.stderr) == (2, True)
    assert "careful" in done.stderr
    os.mkfifo(sp.project / ".snowpea/settings.local.json")
    sp.project_settings()
    assert "not a regular file" in sp.run("-c", "go").stderr


@pytest.mark.parametrize(
    "content",
    [
        b'\xef\xbb\xbf{\r\n\r\n  "defaultMode": "plan"\r\n}\r\n',
        b'{"DefaultMode": "Plan "}',
        b'{"default_mode": "PLAN"}',
    ],
)
def test_settings_work_as_people_save_them(sp, content):
    (sp.home / "settings.json").write_text("\n")
    (sp.project / ".snowpea").mkdir()
    (sp.project / ".snowpea/settings.json").write_bytes(content)
    done = sp.run("-c", "/mode")
    assert (done.stdout, done.stderr) == ("Mode: plan\n", "")


def test_a_near_miss_is_reported_and_other_unknown_keys_are_not(sp):
    sp.settings(approvals={"timeoutSecs": 5}, memory={"enabled": True})
    [line] = sp.run("-c", "/mode").stderr.splitlines()
    assert "`approvals.timeoutSecs`; did you mean `timeoutSec`" in line


def test_a_patch_merges_replaces_and_deletes(sp):
    sp.settings(mine={"a": 1, "b": 2}, allowlist=["x"], Approvals={"TimeoutSec": 5})
    client, watcher = sp.connect(), sp.connect()
    patch = {"mine": {"a": None}, "allowlist": ["y"], "approvals": {"timeoutSec": None}}
    shown = client.call("settings.set", patch=patch)["settings"]
    assert (shown["mine"], shown["approvals"]) == ({"b": 2}, {"timeoutSec": 300})
    written = json.loads((sp.home / "settings.json").read_text())
    assert written == {"mine": {"b": 2}, "allowlist": ["y"], "approvals": {}}
    assert "mine" in watcher.expect("settings.changed")["params"]["keys"]
    with pytest.raises(DaemonError, match="timeoutSec"):
        client.call("settings.set", patch={"approvals": {"timeoutSec": -1}})
    assert json.loads((sp.home / "settings.json").read_text()) == written
    assert client.call("settings.set", patch=shown)["settings"] == shown


def test_project_settings_are_read_and_written(sp):
    client, where = sp.connect(), {"scope": "project", "workdir": str(sp.project)}
    client.call("settings.set", patch={"defaultMode": "plan"}, **where)
    assert client.call("settings.get", **where)["settings"]["defaultMode"] == "plan"
    with pytest.raises(DaemonError, match="secrets"):
        client.call("settings.set", patch={"backend": {"password": "hunter2"}}, **where)
    with pytest.raises(DaemonError, match="workdir"):
        client.call("settings.get", scope="project")


def test_secrets_go_to_the_credentials_alone(sp):
    patch = {"providers": {"openai": {"api_key": "sk-secret"}}, "gateway": {"token": "bot-secret"}}
    assert "secret" not in json.dumps(sp.connect().call("settings.set", patch=patch))
    assert "secret" not in (sp.home / "settings.json").read_text()
    assert json.loads((sp.home / "credentials.json").read_text()) == {
        "openai": {"token": "sk-secret", "baseUrl": "https://api.openai.com/v1"},
        "gateway.token": "bot-secret",
    }


def test_a_key_written_into_the_settings_works_and_is_moved_out(sp, model):
    sp.use_vendor(None)
    sp.settings(providers={"openai": {"api_key": "sk-by-hand", "base_url": f"{model.url}/v1"}})
    model.respond = lambda request: Reply("hi")
    assert "holds a secret" in sp.run("-c", "go").stderr
    assert "sk-by-hand" not in json.dumps(sp.connect().call("settings.get"))
    sp.run("setup", "--vendor", "openai")
    assert "sk-by-hand" not in (sp.home / "settings.json").read_text()
    assert sp.run("-c", "go").stderr == ""
    assert {request.headers["authorization"] for request in model.requests} == {"Bearer sk-by-hand"}


def test_the_vendor_is_chosen_by_variable_then_option_then_settings(sp, model):
    sp.env |= {"ANTHROPIC_API_KEY": "sk-ant", "ANTHROPIC_BASE_URL": model.url}
    model.respond = lambda request: Reply("hi")
    sp.run("-c", "go")
    sp.settings(providers={"default": "openai"})
    sp.run("-c", "go")
    sp.run("-c", "go", "--provider", "anthropic")
    sp.run("-c", "go", "--provider", "anthropic", env={"SNOWPEA_PROVIDER": "openai"})
    assert ["x-api-key" in request.headers for request in model.requests] == [True, False] * 2


def test_a_secret_variable_is_kept_in_the_credentials_and_still_passed_on(sp, model):
    key = "sk-a-variable-0123456789"
    env = {"OPENAI_API_KEY": key, "OPENAI_BASE_URL": f"{model.url}/v1", "HOME": str(sp.user_home)}
    shown = sp.connect().call("settings.set", patch={"daemon": {"env": env}})
    assert key not in json.dumps(shown) + (sp.home / "settings.json").read_text()
    assert sp.session(env=None).tool("list_dir")["ok"]
    assert model.requests[0].headers["authorization"] == f"Bearer {key}"


def test_a_vendor_is_found_in_any_letter_case_and_named_in_errors(sp, model):
    sp.settings(providers={"OpenAI": {"Model": "mine"}, "default": None})
    model.script(Reply("hi"))
    sp.run("-c", "go")
    assert model.requests[0].model == "mine"
    sp.settings(providers={"openai": {"max_tokens": "N/A"}})
    assert "`providers.openai.max_tokens`" in sp.run("-c", "go").stderr


def test_settings_that_would_tighten_are_not_ignored_in_silence(sp):
    sp.settings(defaultMode="plan")
    sp.project_settings(deny=["^rm"])
    notices = sp.run("-c", "/mode").stderr
    assert ("only in a project" in notices, "did you mean `denylist`" in notices) == (True, True)
    with pytest.raises(DaemonError, match="unknown vendor"):
        sp.connect().call("settings.set", patch={"providers": {"default": "nope"}})


def test_an_edit_leaves_a_private_file_private(sp):
    sp.project_settings(note="mine")
    (path := sp.project / ".snowpea/settings.json").chmod(0o600)
    where = {"scope": "project", "workdir": str(sp.project)}
    sp.connect().call("settings.set", patch={"defaultMode": "plan"}, **where)
    assert (path.stat().st_mode & 0o777, "plan" in path.read_text()) == (0o600, True)


def test_no_file_is_written_that_could_not_be_read_again(tmp_path):
    write_document(path := str(tmp_path / "credentials.json"), {"a": "1"})
    with pytest.raises(ConfigError, match="larger than"):
        write_document(path, {"a": "1", "b": "x" * MAX_FILE_BYTES})
    assert read_document(path) == {"a": "1"}


def test_null_entries_do_not_stop_an_edit(sp):
    profiles = {"gone": None, "fast": {"provider": "openai"}}
    sp.settings(providers={"xai": None}, models={"profiles": profiles})
    client = sp.connect()
    client.call("model.removeProfile", name="fast")
    sp.settings(providers=None)
    client.call("settings.set", patch={"providers": {"default": "openai"}})
    assert client.call("settings.get")["settings"]["providers"] == {"default": "openai"}


def test_a_key_in_the_settings_is_found_in_any_letter_case(sp, model):
    sp.use_vendor(None)
    sp.settings(Providers={"OpenAI": {"API_KEY": "sk-by-hand", "Base_URL": f"{model.url}/v1"}})
    model.script(Reply("hi"))
    assert "holds a secret (openai)" in sp.run("-c", "go").stderr
    assert model.requests[0].headers["authorization"] == "Bearer sk-by-hand"


def test_a_deny_rule_is_not_mistaken_for_a_regular_expression(sp):
    sp.settings(denylist=["write:kept", "Path:hidden", "TOOL:glob"])
    for name in ("kept", "hidden"):
        (sp.project / name).write_text("text")
    session = sp.session()
    assert session.tool("read_file", path="kept")["ok"]
    assert not session.tool("write_file", path="kept", content="")["ok"]
    assert not session.tool("read_file", path="hidden")["ok"]
    assert not session.tool("glob", pattern="*")["ok"]


def test_the_browser_may_be_named_from_the_users_home(sp):
    (program := sp.user_home / "browser").touch(0o755)
    sp.settings(browser={"executable": f"~/{program.name}"})
    tools = sp.connect().call("tool.list", env=sp.env)["tools"]
    assert {tool["reason"] for tool in tools if tool["category"] == "browser"} == {None}


def test_a_key_that_counts_only_in_another_file_is_reported(sp, model):
    sp.settings(backend="docker", permissions={"deny": ["Bash"]}, mcpServers={}, denylist=[])
    model.script(Reply("done"))
    notices = sp.run("-c", "go").stderr
    assert "`backend` counts only in a project's settings" in notices
    assert "`permissions` counts only in .claude/settings.json" in notices
    assert "`mcpServers` counts only in .mcp.json" in notices
    assert len(notices.splitlines()) == 3


def test_a_project_is_told_of_keys_that_it_cannot_set(sp, model):
    sp.project_settings(approvals={"timeoutSec": 5}, permissions={}, denylist=[], hooks={})
    model.script(Reply("done"))
    homes, claudes = sp.run("-c", "go").stderr.splitlines()
    assert "`approvals` is ignored" in homes and "`permissions` counts only" in claudes


def test_a_mistyped_default_vendor_is_named_with_its_place(sp):
    sp.settings(providers={"default": "opnai"})
    done = sp.run("-c", "go")
    assert done.returncode == 2 and "providers.default" in done.stderr and "opnai" in done.stderr
