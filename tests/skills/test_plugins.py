import hashlib
import io
import os
import shutil
import tarfile
import zipfile

import pytest

from snowpea.client.connection import DaemonError
from tests.harness import use
from tests.skills.helpers import heard, page, refusal, write
from tests.web.conftest import site  # noqa: F401

HOOK = {"Stop": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/stop.sh"}]}]}


def plugin(folder, name="kit", body="ONE", **manifest):
    files = {
        ".claude-plugin/plugin.json": {"name": name, "version": "1.0"} | manifest,
        "skills/lint/SKILL.md": page(f"{body} ${{CLAUDE_PLUGIN_ROOT}}", description="Lints"),
    }
    return write(folder, files)


def commit(sp, folder):
    for step in (["init", "-b", "main"], ["add", "-A"], ["commit", "-m", "Change"]):
        sp.git("-C", str(folder), *step)
    return sp.git("-C", str(folder), "rev-parse", "HEAD").strip()


@pytest.fixture
def call(sp):
    client = sp.connect()
    return lambda verb, **params: client.call(f"skill.{verb}", env=sp.env, **params)


def names(result):
    return [row["name"] for row in result["contents"]]


def copies(sp):
    return os.listdir(sp.home / "plugins/.copies")


def test_a_plugin_is_installed_used_updated_and_removed(sp):
    source = plugin(sp.project / "src", hooks=HOOK)
    more = {"agents/rev.md": page(description="Reviews"), "commands/fix.md": "FIX"}
    server = {".mcp.json": {"db": {"command": "true", "args": ["--db"]}}}
    write(source, more | server | {"stop.sh": '#!/bin/sh\necho >> "$CLAUDE_PROJECT_DIR/stopped"'})
    (source / "stop.sh").chmod(0o755)
    session = sp.session()
    shown = sp.run("skill", "install", "src").stdout
    for line in ("kit 1.0", "kit:lint", "kit:rev", "kit:fix", "hook Stop", "db: true --db"):
        assert line in shown
    changed = session.client.expect("commands.changed")["params"]
    assert {row["name"]: row["source"] for row in changed["commands"]}["kit:fix"] == "plugin:kit"
    assert f"ONE {(sp.home / 'plugins/kit').resolve()}" in heard(session, "/lint")
    plugin(source, body="TWO", hooks=HOOK)
    assert "Updated kit" in sp.run("skill", "update").stdout
    assert "TWO" in heard(session, "/kit:lint") and len(copies(sp)) == 1
    assert sp.run("skill", "remove", "KIT").returncode == 0
    assert "no command" in refusal(session, "/kit:lint") and not copies(sp)
    heard(session)
    assert (sp.project / "stopped").read_text() == "\n\n"
    assert "no plugin 'kit'" in sp.run("skill", "remove", "kit").stderr


def test_a_terminal_asks_before_anything_that_runs_is_installed(sp, terminal):
    plugin(sp.project / "src", hooks=HOOK)
    for answer, code in (("n", 1), ("y", 0)):
        assert "stop.sh" in terminal("skill", "install", "./src").expect("Go on?")
        terminal.type(answer)
        assert terminal.exit_code() == code
        assert (sp.home / "plugins/kit").exists() == (answer == "y")


def test_a_refused_or_broken_update_leaves_the_old_plugin(sp, call):
    source = plugin(sp.project / "src")
    call("install", source=str(source))
    plugin(source, body="TWO", hooks=HOOK)
    assert not call("update", name="kit", approvedRuns=[])["ok"]
    write(source, {"hooks/hooks.json": "{"})
    with pytest.raises(DaemonError, match=r"hooks\.json.*not valid JSON"):
        call("update", name="kit")
    with pytest.raises(DaemonError, match="another source"):
        call("install", source=str(plugin(sp.project / "other")))
    assert "ONE" in (sp.home / "plugins/kit/skills/lint/SKILL.md").read_text()
    assert len(copies(sp)) == 1


def test_git_sources_and_marketplaces(sp, call, tmp_path):
    sp.git("config", "--global", f"url.file://{tmp_path}/hub/.insteadOf", "https://github.com/")
    pinned = commit(sp, alone := plugin(tmp_path / "hub/me/alone.git", "alone"))
    commit(sp, plugin(alone, "alone", "TWO"))
    entries = [
        {"name": "near", "source": "near", "description": "Formats code"},
        {"name": "docs", "source": "./", "strict": False, "skills": ["./skills/pdf"]},
        {"name": "pinned", "source": {"source": "github", "repo": "me/alone", "sha": pinned}},
        {"name": "node", "source": {"source": "npm", "package": "../x"}},
        {"name": "made", "source": {"source": "command", "command": "true"}},
    ]
    index = {"name": "shop", "metadata": {"pluginRoot": "./plugins"}, "plugins": entries}
    files = {f"skills/{name}/SKILL.md": page() for name in ("pdf", "art")}
    shop = write(tmp_path / "hub/me/shop.git", files | {".claude-plugin/marketplace.json": index})
    (plugin(shop / "plugins/near") / "skills/art").symlink_to("../../../skills/art")
    commit(sp, shop)

    assert names(call("install", source=f"file://{alone}#main")) == ["alone:lint"]
    assert names(call("install", source="github:me/shop@docs")) == ["docs:pdf"]
    assert "shop" in sp.run("skill", "sources", "add", "me/shop").stdout
    assert names(call("install", source="near@shop")) == ["near:art", "near:lint"]
    call("install", source="shop/pinned")
    assert "ONE" in (sp.home / "plugins/pinned/skills/lint/SKILL.md").read_text()
    assert sp.run("skill", "search", "FORMATS").stdout.split()[:2] == ["shop/near", "installed"]
    assert call("update", name="docs")["ok"]
    failures = {
        "github:me/shop": "for one of near, docs",
        "shop/nope": "has no plugin 'nope'",
        "shop/node": "not an npm package",
        "shop/made": "'command' is not supported",
        "github:me/missing": "cannot fetch",
        "github:me/alone#--upload-pack=x": "not a branch",
        "https://me:secret@localhost/x.git": "cannot hold a login",
        str(tmp_path / "nothing"): "there is nothing at",
        str(sp.user_home): "has no skill",
    }
    for source, cause in failures.items():
        with pytest.raises(DaemonError, match=cause):
            call("install", source=source)
    assert call("removeSource", name="shop") == {"sources": {}}


def test_the_registry_is_an_index_that_only_a_search_or_an_install_contacts(sp, call, web):
    shutil.make_archive(web.folder / "kit", "zip", plugin(sp.project / "top/kit-1.0").parent)
    digest = hashlib.sha256((web.folder / "kit.zip").read_bytes()).hexdigest()
    entries = [
        {"name": name, "source": {"source": "archive", "url": f"{web.url}/kit.zip", "sha256": sha}}
        for name, sha in (("kit", digest), ("forged", "0" * 64))
    ]
    write(web.folder, {"v1": {"plugins": entries}})
    write(sp.home, {"marketplaces.json": {"marketplaces": {"gone": str(sp.project / "gone")}}})
    sp.env |= {"SNOWPEA_REGISTRY_URL": f"{web.url}/v1", "SNOWPEA_REGISTRY_TOKEN": "t0ken"}
    heard(session := sp.session())
    call("list"), call("sources"), call("reload")
    assert web.seen == []
    found = call("search", query="kit")
    assert [row["installSpec"] for row in found["skills"]] == ["registry/kit"]
    assert found["unavailable"][0].startswith("gone: there is no folder")
    assert "registry/kit" in use(session, "skill_search", query="kit")["output"]
    assert names(call("install", source="registry:kit")) == ["kit:lint"]
    assert set(web.seen) == {("/v1", "Bearer t0ken"), ("/kit.zip", None)}
    with pytest.raises(DaemonError, match="sha256"):
        call("install", source="registry:forged")


def test_a_redirect_takes_neither_the_token_nor_the_proxy_along(sp, call, site):  # noqa: F811
    index = site.serves("/index", {"plugins": [{"name": "kit"}]})
    site.serves(registry := "http://registry.test/v1", "", status=302, location=index)
    sp.env |= {"SNOWPEA_REGISTRY_URL": registry, "SNOWPEA_REGISTRY_TOKEN": "t0ken"}
    sp.env |= {"http_proxy": site.url, "no_proxy": "127.0.0.1"}
    assert [row["name"] for row in call("search", query="kit")["skills"]] == ["kit"]
    seen = [(each.path, each.headers["authorization"]) for each in site.requests]
    assert seen == [(registry, "Bearer t0ken"), ("/index", None)]


def test_an_npm_package_is_fetched_without_running_its_scripts(sp, call, web, require):
    sp.env["PATH"] += f":{os.path.dirname(require(shutil.which('npm'), 'npm'))}"
    sp.env |= {"npm_config_registry": web.url, "npm_config_update_notifier": "false"}
    scripts = dict.fromkeys(("prepack", "prepare", "install"), f"touch {sp.project}/ran")
    package = {"name": "kit", "version": "1.2.0", "scripts": scripts}
    top = write(plugin(sp.project / "top/package"), {"package.json": package}).parent
    shutil.make_archive(web.folder / "kit", "gztar", top, "package")
    version = package | {"dist": {"tarball": f"{web.url}/kit.tar.gz"}}
    entry = {"name": "kit", "source": {"source": "npm", "package": "kit", "version": "^1"}}
    index = {"name": "shop", "plugins": [entry]}
    write(web.folder, {"kit": {"name": "kit", "versions": {"1.2.0": version}}, "shop.json": index})
    call("addSource", source=f"{web.url}/shop.json")
    assert names(call("install", source="shop/kit")) == ["kit:lint"]
    assert not (sp.project / "ran").exists()


def test_no_archive_link_or_manifest_reaches_outside_its_folder(sp, call, tmp_path):
    def tar(name, **member):
        with tarfile.open(path := tmp_path / f"{len(causes)}.tar.gz", "w:gz") as archive:
            archive.addfile(tarfile.TarInfo("SKILL.md"), io.BytesIO())
            for key, value in member.items():
                setattr(name, key, value)
            archive.addfile(name, io.BytesIO())
        return path

    escaped, causes = tmp_path / "escaped", {}
    for name in (str(escaped), "../" * 20 + str(escaped)):
        causes[tar(tarfile.TarInfo(name))] = "leads outside"
        with zipfile.ZipFile(path := tmp_path / f"{len(causes)}.zip", "w") as archive:
            archive.writestr(name, "x")
        causes[path] = "leads outside"
    causes[tar(tarfile.TarInfo("up"), type=tarfile.SYMTYPE, linkname=str(tmp_path))] = "is a link"
    causes[write(tmp_path, {"junk.zip": "junk"}) / "junk.zip"] = "not a readable"
    causes[plugin(tmp_path / "a", "../../escaped")] = "name is letters"
    causes[plugin(tmp_path / "b", commands="../a")] = "leads outside"
    (plugin(tmp_path / "c") / "key").symlink_to(sp.home / "token")
    causes[tmp_path / "c"] = "leads outside"
    index = {"plugins": [{"name": "d", "source": "../a"}]}
    causes[write(tmp_path / "d", {"marketplace.json": index})] = "leads outside"
    with open(plugin(tmp_path / "e") / "huge", "wb") as file:
        file.truncate(2**30)
    causes[tmp_path / "e"] = "200 MiB"
    for source, cause in causes.items():
        with pytest.raises(DaemonError, match=cause):
            call("install", source=str(source))
    assert not escaped.exists() and not copies(sp)
    assert os.listdir(sp.home / "plugins") == [".copies"]


def test_the_model_installs_only_what_a_person_saw(sp):
    plugin(sp.project / "src", hooks=HOOK)
    assert "mode_denied" in use(sp.session("plan"), "skill_install", spec="src")["error"]
    session = sp.session("accept")
    session.decision = {"decision": "allow"}
    assert "not installed" in use(session, "skill_install", spec="src")["error"]
    runs = ["hook Stop: ${CLAUDE_PLUGIN_ROOT}/stop.sh"]
    assert "Installed kit" in use(session, "skill_install", spec="src", runs=runs)["output"]
    assert runs[0] in session.approvals[-1]["preview"]
    assert use(session, "skill_remove", name="kit")["ok"] and not copies(sp)
