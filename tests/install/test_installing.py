"""Real installs outside the checkout, and real updates between tags of a repository."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from snowpea.scripted import Call, Reply
from tests.harness import Snowpea, alive, records, wait_until
from tests.install.conftest import ROOT
from tests.tui.terminal import terminal

pytestmark = pytest.mark.timeout(600)
UV = str(Path(sys.executable).with_name("uv"))
EAGER_DAEMON = """import sys
from snowpea import boot
from snowpea.supervisor import daemon
daemon.FIRST_UPDATE_CHECK_SEC = 0
boot.main(sys.argv[1])"""


def run(sp, *command, **options):
    options = {"cwd": sp.user_home, "env": sp.env, "capture_output": True, "text": True} | options
    done = subprocess.run(command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def does_the_main_job(sp):
    """And uses each kind of data file: prompts, SQL, prices and agent definitions."""
    sp.model.script(Reply(calls=[Call("shell", command="echo made > file")]), Reply("done"))
    done = sp.run("-c", "go", "--mode", "auto", "--json")
    assert done.returncode == 0, done.stderr
    assert (sp.project / "file").read_text() == "made\n"
    assert "executor" in sp.run("agents").stdout
    return records(done)[-1]["sessionId"]


def test_the_installer_runs_twice_and_an_update_keeps_the_sessions(sp: Snowpea, model, repository):
    sp.env |= {"PATH": "/usr/bin:/bin", "PYTHON": sys.executable}
    sp.env["GITHUB_PATH"] = str(next_steps := sp.user_home / "path")
    script = repository.path / "installer/install.sh"
    assert "snowpea 1.0.0" in run(sp, "sh", "-s", repository.url, input=script.read_text())
    assert "snowpea 1.0.0" in run(sp, script)
    sp.command = shutil.which("snowpea", path=next_steps.read_text().splitlines()[0])
    session_id = does_the_main_job(sp)
    assert "is up to date" in run(sp, sp.command, "update")

    repository.release("1.9.0")
    repository.release("1.10.0")
    old_daemon = sp.daemon_pid()
    assert "Updated to 1.10.0." in run(sp, sp.command, "update")
    assert not alive(old_daemon)
    assert sp.json("daemon", "status")["version"] == "1.10.0"
    model.script(Reply("again"))
    assert sp.run("-c", "more", "--resume", session_id).stdout == "again\n"
    assert len(model.requests[-1].tool_results) == 1


def test_the_daemon_finds_an_update_and_a_uv_tool_takes_it_from_the_banner(sp, repository, require):
    require(shutil.which("tmux"), "tmux")
    run(sp, UV, "tool", "install", "--python", sys.executable, f"git+{repository.url}")
    sp.command = str(sp.user_home / ".local/bin/snowpea")
    does_the_main_job(sp)
    repository.release("1.1.0")
    sp.settings(updates={"check": False})
    assert not sp.connect().call("system.checkUpdate", unasked=True)["available"]
    assert not (sp.home / "update-check.json").exists()
    sp.settings()
    sp.run("daemon", "stop")
    [python] = sp.user_home.glob(".local/share/uv/tools/*/bin/python")
    assert subprocess.check_output([python, "-Ic", EAGER_DAEMON, sp.home]) == b"ok"
    wait_until((sp.home / "update-check.json").exists)
    sp.run("daemon", "stop")
    assert json.loads((sp.home / "update-check.json").read_text())["latest"] == "1.1.0"
    sp.run("daemon", "start")
    old_daemon = sp.daemon_pid()
    with terminal(sp) as tmux:
        tmux.open(sp.command)
        tmux.sees("snowpea 1.1.0 is available")
        assert sp.connect().call("system.checkUpdate")["cached"]
        tmux.press("U")
        tmux.sees("Enter installs")
        assert sp.run("--version").stdout == "snowpea 1.0.0\n"
        tmux.press("Enter")
        wait_until(lambda: not alive(old_daemon), patience=300)
        tmux.sees("Updated to 1.1.0.")
    wait_until(lambda: sp.json("daemon", "status").get("version") == "1.1.0")


def test_a_broken_release_is_taken_back_and_a_shallow_clone_is_followed(sp, repository):
    clone = sp.user_home / "clone"
    sp.git("clone", "--depth=1", repository.url, str(clone))
    sp.env["SNOWPEA_BIN_DIR"] = "~/bin"
    run(sp, clone / "installer/install.sh")
    sp.command = str(sp.user_home / "bin/snowpea")
    assert "is up to date" in run(sp, sp.command, "update")

    (repository.path / "snowpea/boot.py").write_text("raise SystemExit('a broken release')")
    repository.release("1.1.0")
    sp.git("-C", str(clone), "pull")
    assert re.match(r"1.1.0 \(\w+\) is available", run(sp, sp.command, "update", "--check"))
    sp.run("daemon", "start")
    daemon = sp.daemon_pid()
    failed = sp.run("update")
    assert failed.returncode == 1 and "a broken release" in failed.stderr
    assert sp.run("--version").stdout == "snowpea 1.0.0\n"
    assert sp.json("daemon", "status")["pid"] == daemon
    does_the_main_job(sp)

    sp.run("daemon", "stop")
    environment = os.open(Path(sp.command).resolve().parents[1], os.O_RDONLY)
    fcntl.flock(environment, fcntl.LOCK_EX)  # as an update does
    refused = sp.run("daemon", "start")
    os.close(environment)
    assert refused.returncode == 3 and "is being updated" in refused.stderr


def test_a_wheel_holds_every_file_of_the_package_and_runs(sp, repository):
    run(sp, UV, "build", "--wheel", "--python", sys.executable, "-o", "dist", repository.path)
    run(sp, UV, "venv", "--python", sys.executable, "env")
    [wheel] = sp.user_home.glob("dist/*.whl")
    run(sp, sys.executable, "-m", "pip", "--python", "env", "install", wheel)
    [package] = sp.user_home.glob("env/lib/*/site-packages/snowpea")

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    assert files(package) == files(repository.path / "snowpea")
    sp.command = str(sp.user_home / "env/bin/snowpea")
    does_the_main_job(sp)
    refused = sp.run("update")
    assert refused.returncode == 1 and "not installed from git" in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        ([], {}, "name the git URL or clone"),
        (["nowhere"], {}, "neither a folder nor a git URL"),
        (["."], {}, "not a clone of snowpea"),
        ([str(ROOT)], {"SNOWPEA_EXTRAS": "desktop, brwoser"}, "not brwoser"),
        ([str(ROOT)], {"PYTHON": "false"}, "Python 3.11 or later"),
    ],
)
def test_the_installer_names_what_is_missing(sp, arguments, env, cause):
    done = subprocess.run(
        ["sh", "-s", *arguments],
        input=(ROOT / "installer/install.sh").read_text(),
        cwd=sp.project,
        env=sp.env | env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and cause in done.stderr
    assert not (sp.user_home / ".local").exists()


@pytest.mark.parametrize("recipe", [0, 1], ids=["GitHub", "GitLab"])
def test_the_commands_of_each_ci_recipe_run(sp, model, repository, recipe):
    page = (ROOT / "docs/headless.md").read_text()
    document = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[recipe])
    job = document.get("jobs", document)["review"]
    steps = [step["run"] for step in job.get("steps", ()) if "run" in step]
    bin_dir, home = sp.user_home / ".local/bin", sp.user_home / "snowpea"
    env = sp.env | dict.fromkeys(("URL", "SNOWPEA_URL"), repository.url)
    env |= {"PATH": f"{bin_dir}:{Path(UV).parent}:/usr/bin:/bin", "SNOWPEA_HOME": str(home)}
    env |= {"RUNNER_TEMP": str(sp.user_home), "GITHUB_ENV": "/dev/null"}
    model.script(Reply("Looks fine."))
    script = "\n".join(steps or [*job["script"], *job["after_script"]])
    output = run(sp, "bash", "-ec", script, env=env, cwd=sp.project)
    assert "snowpea 1.0.0" in output
    assert output.endswith("Looks fine.\nThe daemon has stopped.\n")
