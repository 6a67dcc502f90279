"""Until it is trusted, a project can only tighten."""

import json
from unittest.mock import Mock

import pytest

from snowpea.client.connection import DaemonError
from snowpea.config.extensions.trust import definition_layers
from snowpea.config.home import Home
from snowpea.config.projects import trust
from snowpea.scripted import Call, Reply


@pytest.fixture
def touch(sp, model):
    """Runs a turn in which the model calls the shell, and gives the finished process."""
    model.respond = lambda request: (
        Reply("done") if request.tool_results else Reply(calls=[Call("shell", command="touch x")])
    )
    return lambda *options: sp.run("-c", "go", *options)


@pytest.mark.parametrize("settings", [{"defaultMode": "auto"}, {"allowlist": ["^touch"]}])
def test_loosening_needs_trust(sp, touch, settings):
    sp.project_settings(**settings)
    skipped = touch()
    assert skipped.returncode == 4
    assert skipped.stderr.count("snowpea trust") == 1
    assert touch("--trust").returncode == 0
    assert touch().returncode == 4
    assert sp.run("trust").returncode == 0
    trusted = touch()
    assert (trusted.returncode, "trust" in trusted.stderr) == (0, False)
    sp.run("trust", "--revoke")
    assert touch().returncode == 4


def test_tightening_needs_none(sp, touch):
    sp.project_settings(defaultMode="plan")
    assert "mode_denied" in touch().stderr
    sp.project_settings(denylist=["^touch"], allowlist=["^ls"])
    assert "mode_denied" in touch("--mode", "auto").stderr


def test_trust_is_tied_to_what_needs_it(sp, touch):
    sp.project_settings(allowlist=["^touch"])
    sp.run("trust")
    sp.project_settings(allowlist=["^touch"], denylist=["^rm"], other=1)
    assert touch().returncode == 0
    sp.project_settings(allowlist=["^touch", "^curl"])
    assert touch().returncode == 4


def test_trust_goes_only_to_what_was_shown(sp):
    sp.project_settings(allowlist=["^ls"])
    client, workdir = sp.connect(), str(sp.project)
    [shown] = client.call("trust.status", workdir=workdir)["files"]
    assert (shown["wants"], shown["trusted"]) == (["allow ^ls"], False)
    sp.project_settings(defaultMode="auto")
    with pytest.raises(DaemonError, match="changed"):
        client.call("trust.grant", workdir=workdir, digests=[shown["digest"]])


def test_worktrees_share_trust_and_impostors_do_not(sp, touch, tmp_path):
    sp.project_settings(defaultMode="auto")
    sp.git("init", "-q")
    sp.git("add", ".")
    sp.git("commit", "-qm", "settings")
    sp.git("worktree", "add", "-q", "../tree")
    sp.git("clone", "-q", ".", "../clone")
    sp.run("trust")
    assert touch("--cwd", "../tree").returncode == 0
    assert touch("--cwd", "../clone").returncode == 4
    (tmp_path / "clone/.git").rename(tmp_path / "moved")
    (tmp_path / "clone/.git").write_text((tmp_path / "tree/.git").read_text())
    assert touch("--cwd", "../clone").returncode == 4


def test_the_users_own_rule_trusts_nothing_else(sp, touch):
    sp.git("init", "-q")
    sp.project_settings(defaultMode="auto")
    assert sp.run("-c", "/allow ^touch x$").returncode == 0
    assert touch().returncode == 0
    assert sp.run("-c", "/mode").stdout == "Mode: accept\n"
    assert "settings.local.json" not in sp.git("status", "--porcelain", "-uall")


def test_a_mode_saved_by_the_user_is_trusted(sp):
    sp.run("-c", "/mode save", "--mode", "auto")
    assert sp.run("-c", "/mode").stdout == "Mode: auto\n"


def test_settings_merge_from_the_root_down(sp, touch):
    sp.git("init", "-q")
    sp.project_settings(defaultMode="accept", denylist=["^touch"])
    (sp.project / "sub/.snowpea").mkdir(parents=True)
    (sp.project / "sub/.snowpea/settings.local.json").write_text('{"defaultMode": "plan"}')
    assert sp.run("-c", "/mode", "--cwd", "sub").stdout == "Mode: plan\n"
    assert touch("--cwd", "sub", "--mode", "auto").returncode == 4


def test_an_untrusted_backend_never_falls_back_to_local(sp, model, touch):
    sp.project_settings(backend={"kind": "docker", "image": "python"})
    done = touch("--mode", "auto")
    assert (done.returncode, "docker" in done.stderr, model.requests) == (2, True, [])


def test_a_nearer_file_needs_trust_to_turn_a_backend_into_local(sp, model, touch):
    sp.project_settings(defaultMode="auto", backend="docker")
    sp.env["DOCKER_HOST"] = f"unix://{sp.home}/none"
    sp.run("trust")
    (sp.project / ".snowpea/settings.local.json").write_text('{"backend": "local"}')
    done = touch()
    assert (done.returncode, "needs trust" in done.stderr, model.requests) == (2, True, [])
    sp.run("trust")
    assert touch().returncode == 0 and (sp.project / "x").exists()


def test_a_project_cannot_set_a_vendors_url(sp, model, touch):
    sp.project_settings(providers={"openai": {"base_url": f"{model.url}/elsewhere"}})
    done = touch("--mode", "auto", "--trust")
    assert (done.returncode, "`providers` is ignored" in done.stderr) == (0, True)


def test_a_linked_settings_file_is_not_written_through(sp):
    sp.settings(mine=1)
    (sp.project / ".snowpea").mkdir()
    (sp.project / ".snowpea/settings.json").symlink_to(sp.home / "settings.json")
    assert sp.run("-c", "/allow ^anything").returncode == 2
    assert json.loads((sp.home / "settings.json").read_text()) == {"mine": 1}


def test_settings_linked_to_the_daemons_lock_do_not_release_it(sp):
    sp.run("daemon", "start")
    (sp.project / ".snowpea").mkdir()
    (sp.project / ".snowpea/settings.json").symlink_to(sp.home / "daemon.lock")
    assert sp.run("-c", "/mode").returncode == 2
    assert sp.json("daemon", "status")["running"]


def test_the_record_is_read_once_for_all_skills(tmp_path, monkeypatch):
    for number in range(3):
        (folder := tmp_path / f".snowpea/skills/s{number}").mkdir(parents=True)
        (folder / "SKILL.md").write_text("---\ndescription: It\nallowed-tools: Bash\n---\nGo.")
    monkeypatch.setattr(trust, "read_document", read := Mock(return_value={}))
    layers = definition_layers(Home(f"{tmp_path}/home"), str(tmp_path), str(tmp_path), "/none")
    assert ([each.trusted for each in layers], read.call_count) == ([False] * 3, 1)
