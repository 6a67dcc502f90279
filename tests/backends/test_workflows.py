import re
import shutil
import subprocess
from pathlib import Path

from tests.backends.engine import busybox_disk
from tests.backends.test_docker import contained
from tests.backends.test_ssh import on_ssh
from tests.workflows.cast import APPROVE, plan, write
from tests.workflows.conftest import cast, repo  # noqa: F401
from tests.workflows.test_ralph import story
from tests.workflows.test_workers import branches, obey, task

GIT = shutil.which("git")
TWO_TASKS = plan(task("A", "hostname > a.txt"), task("B", "echo b > b.txt"))


def test_worktrees_and_checks_are_on_the_ssh_host(sp, cast, host):  # noqa: F811
    session = on_ssh(sp, host.config)
    begin = "git init -q && git -c user.name=t -c user.email=t@t commit --allow-empty -qm Begin"
    assert session.tool("shell", command=begin)["ok"]
    cast.play(
        workers_plan=TWO_TASKS,
        workers_task=obey,
        ralph_plan=plan(story("S1", f"test $(hostname) = {host.hostname} -a -f c.txt")),
        ralph_story=[write("c.txt", ""), "ok"],
        review=[APPROVE],
    )
    assert "2 of 2 tasks merged" in session.says("/workers 2 build it")
    assert host.disk("a.txt").read_text() == f"{host.hostname}\n"
    assert "S1: passes" in session.says("/ralph do it")
    assert host.disk(".snowpea/ralph/prd.json").exists()
    assert not list(sp.project.iterdir())


def test_workers_merge_in_a_container(sp, cast, repo, engine):  # noqa: F811
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", GIT], text=True))
    files = {path: Path(path).read_bytes() for path in libraries}
    engine.add_image("with-git:1", busybox_disk(files | {"bin/git": Path(GIT).read_bytes()}))
    sp.env["DOCKER_HOST"] = engine.host
    cast.play(workers_plan=TWO_TASKS, workers_task=obey)
    assert "2 of 2 tasks merged" in contained(sp, "with-git:1").says("/workers 2 build it")
    assert engine.container_of(sp.json("session", "list")[0]["sessionId"]).startswith(
        (repo / "a.txt").read_text().strip()
    )
    assert (branches(sp), sp.git("status", "--porcelain")) == (["main"], "")
