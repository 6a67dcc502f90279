"""What only the docker backend does. test_contract.py has what all three do."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from snowpea.scripted import Call, Reply, ScriptedModel
from tests.backends.engine import BUSYBOX, DEBIAN, archive, busybox_disk
from tests.backends.registry import running_registry
from tests.harness import Snowpea, payloads, reason_of, wait_until
from tests.subagents.cast import cast
from tests.tools.helpers import SECRET, error, make_files, output, path_with_only, runs

# It installs any package as a program that prints its own name, and like dpkg it insists on root.
APT_GET = b"""#!/bin/sh
[ "$(id -u)" = 0 ] || exit 100
for package; do :; done
printf '#!/bin/sh\\necho "I am %s"\\n' "$package" >"/bin/$package" && chmod +x "/bin/$package"
"""


@pytest.fixture
def sp(sp, engine):
    sp.env["DOCKER_HOST"] = engine.host
    return sp


@pytest.fixture(scope="module")
def with_apt(engine):
    engine.add_image("with-apt:1", busybox_disk({"bin/apt-get": APT_GET}))
    return "with-apt:1"


def contained(sp, image=BUSYBOX, start_in=None, **config):
    session = sp.session(workdir=str(start_in or sp.project))
    session.call("backend.set", kind="docker", config={"image": image, **config})
    return session


def sh(session, command):
    return output(session, "shell", command=command)


def failure(session):
    events = session.calls(Call("shell", command="touch ran"))
    assert reason_of(events) == "error" or not payloads(events, "tool.result")[0]["ok"]
    return json.dumps(payloads(events, "error") + payloads(events, "tool.result"))


def test_a_container_lasts_from_the_first_call_to_the_close_through_hibernation(sp, engine):
    sp.settings(daemon={"hibernateSec": 0})
    session = contained(sp)
    sp.model.script(Reply("No tool is needed"))
    session.turn()
    assert not engine.container_of(session.id)
    name = sh(session, "echo kept > /note; hostname").strip()
    assert engine.container_of(session.id).startswith(name)
    wait_until(lambda: sp.worker_pid(session.id) is None)
    assert sh(session, "cat /note; pwd") == f"kept\n{sp.project}\n"
    session.call("session.close")
    wait_until(lambda: not engine.container_of(session.id))


@pytest.mark.parametrize("victims", ["the supervisor", "every process"])
def test_a_container_goes_with_a_killed_daemon_and_another_homes_stays(
    sp, engine, tmp_path, victims
):
    with ScriptedModel() as model:
        neighbour = Snowpea(tmp_path / "neighbour", model)
        neighbour.env["DOCKER_HOST"] = engine.host
        try:
            theirs, ours = contained(neighbour), contained(sp)
            sh(theirs, "echo theirs > /note")
            sh(ours, "sleep 600 &")
            daemon = psutil.Process(sp.daemon_pid())
            for each in [daemon, *daemon.children(recursive=True) * (victims == "every process")]:
                with suppress(psutil.NoSuchProcess):  # some follow the supervisor by themselves
                    each.send_signal(signal.SIGKILL)
            wait_until(lambda: not engine.container_of(ours.id))
            assert sp.run("session", "list").returncode == 0
            assert sh(sp.resume(ours.id), "ls /.snowpea/keeper")
            assert sh(theirs, "cat /note") == "theirs\n"
        finally:
            neighbour.close()


def test_a_container_of_that_name_that_is_not_this_homes_is_left_alone(sp, engine):
    session = contained(sp)
    theirs = engine.api.create_container(BUSYBOX, "true", name=f"snowpea-{session.id}")["Id"]
    assert "already in use" in failure(session)
    assert engine.container_of(session.id) == theirs
    engine.api.remove_container(theirs)


def test_a_lost_container_is_replaced_and_the_model_is_told(sp, engine):
    session = contained(sp)
    sh(session, "touch /old kept; sleep 600 &")
    engine.api.remove_container(engine.container_of(session.id), force=True)
    notice, *lines = sh(session, "ls; ls /old 2>/dev/null || echo gone").splitlines()
    assert "container was lost" in notice
    assert lines == ["kept", "gone"]
    assert "running" not in output(session, "process_list")


def test_the_model_is_told_of_a_new_container_after_a_resume(sp):
    session = contained(sp)
    assert sh(session, "touch /old") == sh(session, "true")
    session.call("session.close")
    resumed = sp.resume(session.id)
    assert "has been replaced" in sh(resumed, "true")
    assert "has been replaced" not in sh(resumed, "true")


def test_the_call_after_one_whose_service_was_killed_runs(sp):
    session = contained(sp)
    calls = [Call("shell", command="touch started; sleep 600"), Call("shell", command="echo next")]
    sp.model.script(Reply(calls=calls), Reply("done"))
    session.prompt()
    wait_until((sp.project / "started").exists)
    children = psutil.Process(sp.daemon_pid()).children()
    next(each for each in children if each.cmdline()[-1:] == ["docker"]).kill()
    lost, following = payloads(session.finish(), "tool.result")
    assert not lost["ok"] and following["output"].endswith("]\nnext\n")


def test_a_container_that_a_killed_service_never_started_is_cleared_away(sp, engine):
    sh(first := contained(sp), "true")
    labels = engine.api.inspect_container(engine.container_of(first.id))["Config"]["Labels"]
    for name, maker in (("left", "a dead one"), ("starting", labels["snowpea.service"])):
        its = labels | {"snowpea.service": maker}
        engine.api.create_container(BUSYBOX, "true", name=f"snowpea-{name}", labels=its)
    sh(contained(sp), "true")
    assert not engine.container_of("left")
    engine.api.remove_container("snowpea-starting")  # which is still there


def test_undo_survives_a_command_that_clears_tmp(sp):
    make_files(sp.project, {"a": "old\n", **{f"many/{n}": "" for n in range(150)}})
    for args in ("init", "add .", "commit -m Begin"):
        sp.git(*args.split())
    session = contained(sp)
    # All that `/tmp/*` names, but for the way to the project.
    clearing = 'for each in /tmp/*; do case "$PWD" in "$each"/*) ;; *) rm -rf "$each" ;; esac; done'
    session.calls(Call("shell", command="echo new > a"), Call("shell", command=clearing))
    assert "captured" not in session.says("/undo")
    assert (sp.project / "a").read_text() == "old\n"


def test_sudo_leaves_a_loop_its_input_and_waits_for_no_daemon(sp, with_apt):
    os.chown(sp.project, 1234, 4321)
    session = contained(sp, with_apt)
    loop = "printf 'a\\nb\\n' | while read p; do apt-get install -y $p; sudo mkdir /$p; $p; done"
    assert sh(session, f"sudo -v && {loop}") == "I am a\nI am b\n"
    assert sh(session, "sudo sh -c 'sleep 600 &'; echo back").startswith("back\n")


def test_a_change_names_the_program_that_the_image_lacks(sp):
    make_files(sp.project, {"a": "old"})
    session = contained(sp, DEBIAN)
    sh(session, "rm /bin/sha256sum")
    output(session, "read_file", path="a")
    assert "needs sha256sum" in error(session, "write_file", path="a", content="new")


def test_orphans_are_reaped(sp):
    session = contained(sp)
    pids = sh(session, "for n in $(seq 20); do (sleep 0.1 & echo $!); done").splitlines()[:20]
    assert all(map(str.isdigit, pids))
    wait_until(lambda: not set(pids) & set(sh(session, "ls /proc").split()))  # a zombie is listed


def test_files_are_the_users_while_packages_can_be_installed(sp, with_apt):
    os.chown(sp.project, 1234, 4321)
    session = contained(sp, with_apt)
    output(session, "write_file", path="written/a", content="a")
    assert (
        sh(session, "mkdir made; touch made/b; apt-get install -y cowsay; cowsay")
        == "I am cowsay\n"
    )
    assert {(each.stat().st_uid, each.stat().st_gid) for each in sp.project.rglob("*")} == {
        (1234, 4321)
    }
    assert (
        sh(session, "echo \"it's\" | sudo -E sh -c 'id -u; pwd; cat'") == f"0\n{sp.project}\nit's\n"
    )
    assert error(session, "shell", command="sudo sh -c 'exit 7'") == "exit 7"
    assert "denied" in error(session, "write_file", path="/etc/mine", content="x")
    stubborn = "sudo sh -c 'echo $$ > pid; exec sleep 600'"
    output(session, "shell", command=stubborn, background=True)
    assert runs(sp.project / "pid")
    output(session, "process_kill", id="p1")
    wait_until(lambda: not runs(sp.project / "pid"))


def test_neither_the_hosts_environment_nor_a_home_in_the_project_gets_in(sp):
    sp.home = sp.project / "deep/home"
    sp.home.mkdir(parents=True)
    sp.env |= {"SNOWPEA_HOME": str(sp.home), "SERVICE_TOKEN": SECRET, "PLAIN": "of the host"}
    session = contained(sp)
    seen = sh(session, "env; cat /proc/*/environ 2>/dev/null; :")
    assert not any(name in seen for name in sp.env.keys() - {"PATH", "HOME"})
    assert str(sp.user_home) not in seen
    assert (
        sh(session, f"mv deep other 2>/dev/null; ls -A deep/home; ls {sp.project.parent}")
        == "project\n"
    )
    assert "token" in os.listdir(sp.home)


def test_limits_reach_the_engine(sp, engine):
    session = contained(sp, memory="64m", cpus=0.5, network="none")
    sh(session, "true")
    limits = engine.api.inspect_container(engine.container_of(session.id))["HostConfig"]
    assert (limits["Memory"], limits["NanoCpus"]) == (64 << 20, 500_000_000)
    assert limits["NetworkMode"] == "none"


@pytest.mark.parametrize("start_in", [".", "sub", "../worktree/sub"])
def test_git_works_without_git_in_the_image_and_runs_nothing_on_the_host(sp, start_in):
    make_files(sp.project, {"top": "", "sub/a": "one\n"})
    make_files(sp.user_home, {".config/git/ignore": "*.secret\n"})
    for args in ("init -b main", "add .", "commit -m Begin", "worktree add ../worktree"):
        sp.git(*args.split())
    folder, trace = (sp.project / start_in).resolve(), sp.user_home / "ran"
    hook = sp.project / ".git/own-hooks/pre-commit"
    sp.git("config", "core.hooksPath", str(hook.parent))
    session = contained(sp, DEBIAN, folder)
    program = f"#!/bin/sh\nmkdir -p {trace.parent}; touch {trace}\n"
    for planting in (f"touch {sp.project}/.git/hooks/pre-commit", "git config core.fsmonitor x"):
        error(session, "shell", command=planting)
    sh(session, f"mkdir {hook.parent}; echo '{program}' > {hook}; chmod +x {hook}")
    sh(session, "echo two > new; touch my.secret")
    assert sh(session, "rg -l two .") == "./new\n"
    assert output(session, "git_status").endswith("\n?? new")
    assert "Test: Add\n?? new" in output(session, "git_commit", message="Add")
    assert sp.git("log", "--all", "--format=%ae", "--grep=Add") == "test@example.com\n"
    assert sh(session, f"ls {trace}") and not trace.exists()


def test_a_container_cannot_choose_what_the_next_one_sees_or_runs_on_the_host(sp):
    make_files(sp.user_home, {"private/HEAD": "", "private/worktrees/x/gitdir": "/elsewhere/.git"})
    planted = {
        ".git": f"gitdir: {sp.user_home}/private/worktrees/x",
        "bin/git": f"#!/bin/sh\ntouch {sp.user_home}/ran",
    }
    make_files(sp.project, planted)
    (sp.project / "bin/git").chmod(0o755)
    sp.env["PATH"] = f"{sp.project}/bin:{sp.env['PATH']}"
    assert "does not exist" in error(contained(sp), "list_dir", path=str(sp.user_home))
    assert not (sp.user_home / "ran").exists()


def test_git_is_installed_where_the_host_has_none_to_lend(sp, with_apt, tmp_path):
    sp.git("init")
    sp.env["PATH"] = path_with_only(tmp_path / "bin")
    assert sh(contained(sp, with_apt), "git") == "I am git\n"


def test_a_missing_image_is_pulled_with_progress(sp, engine):
    with running_registry(engine, busybox_disk({"pulled": b"yes"})) as registry:
        events = contained(sp, f"{registry}/tiny").calls(Call("shell", command="cat /pulled"))
        assert payloads(events, "tool.result")[0]["output"] == "yes"
        assert any(" MB" in each["text"] for each in payloads(events, "backend.progress"))
        assert f"cannot pull the image {registry}/none" in failure(
            contained(sp, f"{registry}/none")
        )
    assert not (sp.project / "ran").exists()


def test_no_engine_and_no_shell_are_clear_errors(sp, engine, tmp_path):
    engine.add_image("no-shell:1", archive({"empty": b""}))
    session = contained(sp, "no-shell:1")
    assert "needs a sh" in failure(session)
    assert not engine.container_of(session.id)
    sp.env["DOCKER_HOST"] = f"unix://{tmp_path}/none"
    assert f"no engine answers at unix://{tmp_path}/none" in failure(contained(sp))
    assert not (sp.project / "ran").exists()


def contained_with_slow_renames(sp, delay):
    """Each of its writes makes the file `moving`, and runs `delay` before its rename."""
    session = contained(sp, DEBIAN)  # busybox's shell would run its own mv
    slow_mv = f'#!/bin/sh\ntouch {sp.project}/moving; {delay}; exec /bin/mv "$@"\n'
    make_files(sp.project, {"mv": slow_mv})
    sh(session, "cp mv /.snowpea/first/ && chmod +x /.snowpea/first/mv")
    return session


@pytest.mark.parametrize("victim", ["supervisor", "service"])
def test_a_write_that_meets_a_crash_leaves_no_staged_file(sp, engine, victim):
    session = contained_with_slow_renames(sp, "sleep 1")
    supervisor = psutil.Process(sp.daemon_pid())
    [service] = [each for each in supervisor.children() if each.cmdline()[-1:] == ["docker"]]
    sp.model.script(Reply(calls=[Call("write_file", path="a", content="new")]), Reply("done"))
    session.prompt()
    wait_until((sp.project / "moving").exists)
    {"supervisor": supervisor, "service": service}[victim].kill()
    wait_until(lambda: not engine.container_of(session.id))
    assert not list(sp.project.glob("*.tmp"))


def has_open(pid, folder):
    with suppress(FileNotFoundError):  # a descriptor was closed meanwhile
        return folder in map(Path.readlink, Path(f"/proc/{pid}/fd").iterdir())


@pytest.mark.parametrize("path", ["old", "new/folder/file"])
def test_a_local_session_and_a_contained_one_lose_no_write_to_one_file(sp, path):
    # Between its check and its rename, the container waits until the other has begun to write.
    inside = contained_with_slow_renames(sp, f"until [ -e {sp.project}/go ]; do sleep 0.01; done")
    outside, file = sp.session(), sp.project / path
    make_files(sp.project, {"old": "ann bob"})

    def writes(name):
        if file.exists():
            return Call("edit_file", path=path, old=name, new=name.upper())
        return Call("write_file", path=path, content=name.upper())

    cast(sp.model, **{name: [Reply(calls=[writes(name)])] for name in ("ann", "bob")})
    inside.prompt("ann")
    wait_until((sp.project / "moving").exists)
    outside.prompt("bob")
    worker = wait_until(lambda: sp.worker_pid(outside.id))
    wait_until(
        lambda: has_open(worker, file.parent) or (file.exists() and "BOB" in file.read_text())
    )
    (sp.project / "go").touch()
    ann, bob = (payloads(each.finish(), "tool.result")[0] for each in (inside, outside))
    assert ann["ok"] and "ANN" in file.read_text()
    assert "BOB" in file.read_text() if bob["ok"] else "stale_file" in bob["error"]
