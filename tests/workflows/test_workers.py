import os
import signal
import threading

import pytest

from snowpea.client.connection import DaemonError
from snowpea.scripted import Call, Failure, Reply
from tests.harness import PATIENCE, payloads, reason_of, records, wait_until
from tests.workflows.cast import APPROVE, OBJECT, in_turn, plan, section, shell, write


def task(name, command, *needs):
    return {"id": name, "title": f"Do {name}", "task": command, "depends_on": needs}


def obey(brief):
    return [shell(section(brief, "your_part")), "done"]


def branches(sp):
    return sp.git("branch", "--format=%(refname:short)").split()


def run_workers(sp, count, *options, **more):
    return sp.run("-c", f'/workers {count} "build it"', "--mode", "auto", *options, **more)


def test_four_workers_merge_one_after_a_real_conflict(sp, cast, repo):
    (repo / "mine.txt").write_text("staged\n")
    sp.git("add", "mine.txt")
    (repo / "mine.txt").write_text("edited\n")
    (repo / "notes.txt").write_text("untracked\n")
    before = sp.git("status", "--porcelain"), sp.git("diff"), sp.git("diff", "--cached")
    all_at_once = threading.Barrier(4)

    def work(brief):
        if "cat" not in section(brief, "your_part"):
            all_at_once.wait(PATIENCE)
        return obey(brief)

    cast.play(
        workers_plan=plan(
            task("A", "echo a > shared.txt"),
            task("B", "echo b > shared.txt"),
            task("C", "echo c > 'é -c.txt'"),
            task("D", "echo d > d.txt"),
            task("E", "cat shared.txt d.txt > e.txt", "A", "B", "D"),
        ),
        workers_task=work,
        workers_conflict=[shell("grep -q '^=======' shared.txt && echo ab > shared.txt"), "done"],
    )
    done = run_workers(sp, 4, "--json")
    assert done.returncode == 0, done.stderr
    assert (repo / "e.txt").read_text() == "ab\nd\n"
    assert (repo / "é -c.txt").exists()
    assert (sp.git("status", "--porcelain"), sp.git("diff"), sp.git("diff", "--cached")) == before
    assert len(sp.git("log", "--first-parent", "--merges", "--oneline").splitlines()) == 5
    assert (branches(sp), len(sp.git("worktree", "list").splitlines())) == (["main"], 1)
    assert "<<<<<<<" in section(cast.tasks_of("workers-conflict")[0], "hunks")

    board = sp.json("team", "status")
    assert (board["state"], board["worktrees"], board["branch"]) == ("done", [], "")
    (retried,) = (each for each in board["tasks"] if each["retries"])
    updates = payloads(records(done)[:-1], "team.task.update")
    history = [each["status"] for each in updates if each["taskId"] == retried["taskId"]]
    assert history == ["queued", "claimed", "running", "done", "conflict", "running", "merged"]
    assert {each["agentN"] for each in board["tasks"]} == {1, 2, 3, 4}

    sp.run("daemon", "restart")
    assert sp.json("team", "status", board["teamId"]) == board
    sp.run("session", "clear")
    assert sp.run("team", "status").returncode == 2


def test_what_cannot_be_merged_stays_on_a_branch(sp, cast, repo):
    both = threading.Barrier(2)

    def work(brief):
        if "half" in brief:
            return [write("half.txt", "half"), Failure(400, "gone")]
        both.wait(PATIENCE)
        return obey(brief)

    cast.play(
        workers_plan=plan(
            task("A", "echo A > shared.txt"),
            task("B", "echo B > shared.txt"),
            task("C", "half"),
            task("D", "never", "C"),
        ),
        workers_task=work,
        workers_conflict=in_turn(["I left the markers in."], [shell("git commit -qam x"), "Done."]),
    )
    done = run_workers(sp, 3)
    assert done.returncode == 1
    a, b, c, d = sp.json("team", "status")["tasks"]
    merged, lost = (a, b) if a["status"] == "merged" else (b, a)
    assert (repo / "shared.txt").read_text() == f"{merged['taskId']}\n"
    assert (lost["status"], lost["retries"], len(cast.tasks_of("workers-conflict"))) == (
        "failed",
        2,
        2,
    )
    assert sp.git("show", f"{lost['branch']}:shared.txt") == f"{lost['taskId']}\n"
    assert sp.git("show", f"{c['branch']}:half.txt") == "half"
    assert (d["status"], d["note"]) == ("failed", "it depends on C, which failed")
    assert sorted(branches(sp)) == sorted(["main", lost["branch"], c["branch"]])
    assert lost["branch"] in done.stdout


@pytest.mark.parametrize(
    "users_work",
    [
        "echo mine > shared.txt",
        "rm shared.txt",
        "echo mine > new.txt; echo new.txt > .gitignore",
        "echo mine > deep; git add deep; rm deep",
        "git checkout -qb other",
        "git bisect start",
        "git merge -q --no-ff --no-commit $(git commit-tree -p HEAD -m Side HEAD^{tree})",
        "echo mine > shared.txt; git commit -qam Mine",
    ],
)
def test_the_users_work_is_never_overwritten(sp, cast, repo, users_work):
    look = "git rev-parse HEAD; git status --porcelain; cat *.txt"
    meanwhile = f"cd {repo}; {users_work}; ({look}) > ../before"
    cast.play(
        workers_plan=plan(
            task("A", f"mkdir deep; echo ours | tee shared.txt new.txt deep/a; {meanwhile}")
        ),
        workers_task=obey,
    )
    done = run_workers(sp, 1)
    assert (done.returncode, "was not merged" in done.stderr) == (1, True), done.stderr
    assert sp.session().tool("shell", command=look)["output"] == (repo / "../before").read_text()
    assert sp.git("show", f"{sp.json('team', 'status')['branch']}:shared.txt") == "ours\n"


def test_a_detached_head_keeps_the_branch_and_a_rebase_is_left_alone(sp, cast, repo):
    sp.git("checkout", "-q", "--detach")
    cast.play(workers_plan=plan(task("A", "echo a >> a.txt")), workers_task=obey)
    done = run_workers(sp, 1)
    assert (done.returncode, (repo / "a.txt").exists()) == (0, True)
    assert sp.git("show", f"{done.stdout.split()[-1].rstrip('.')}:a.txt") == "a\n"

    sp.git("-c", "sequence.editor=echo break >>", "rebase", "-qi", "main")
    done = run_workers(sp, 1)
    assert (done.returncode, "in the middle of a rebase" in done.stderr) == (1, True)
    assert (repo / "a.txt").read_text() == "a\n"


def test_workers_that_all_change_one_line_each_resolve_once(sp, cast, repo):
    all_at_once = threading.Barrier(4)
    cast.play(
        workers_plan=plan(*(task(name, f"echo {name} >> shared.txt") for name in "ABCD")),
        workers_task=lambda brief: all_at_once.wait(PATIENCE) is None or obey(brief),
        workers_conflict=[shell("sleep 0.2; sed -i '/^[<=>]/d' shared.txt"), "done"],
    )
    done = run_workers(sp, 4)
    assert (done.returncode, len(cast.tasks_of("workers-conflict"))) == (0, 3), done.stderr
    assert sorted((repo / "shared.txt").read_text().split()) == [*"ABCD", "first"]


def test_a_file_that_git_ignores_is_neither_merged_nor_lost(sp, cast, repo):
    (repo / ".git/info/exclude").write_text("lib/\n")
    steps = [write("lib/a.py", "a"), write("b.py", "b"), "done"]
    cast.play(workers_plan=plan(task("A", "write")), workers_task=steps)
    done = sp.run("-c", "/workers 1 build")
    assert (done.returncode, "git ignores lib/a.py" in done.stderr) == (1, True), done.stderr
    _, kept = branches(sp)
    assert (kept in done.stderr, sp.git("show", f"{kept}:lib/a.py")) == (True, "a")
    assert sp.git("ls-files", "*.py") == "b.py\n"


def test_ignored_files_that_commands_made_outlast_the_worktree_but_caches_do_not(sp, cast, repo):
    (repo / ".git/info/exclude").write_text("lib/\n*.env\n*.pyc\n/target\n")
    made = "mv mine.txt lib; echo key > 'new/-a b.env'; touch new/a.pyc target/a"
    cast.play(workers_plan=plan(task("A", f"mkdir lib new target; {made}")), workers_task=obey)
    done = run_workers(sp, 1)
    assert (done.returncode, (repo / "mine.txt").exists()) == (0, False), done.stderr
    (kept,) = repo.glob(".snowpea/worktrees/tm*")
    files = {str(it.relative_to(kept)): it.read_text() for it in kept.rglob("*") if it.is_file()}
    assert files == {"lib/mine.txt": "committed\n", "new/-a b.env": "key\n"}
    assert f"{kept}: lib/, new/-a b.env" in done.stderr
    assert (sp.git("status", "--porcelain"), sp.git("worktree", "list").count("\n")) == ("", 1)


def test_a_team_that_changes_nothing_is_unfinished(sp, cast, repo):
    cast.play(workers_plan=plan(task("A", "write")), workers_task=["All done!"])
    done = run_workers(sp, 1)
    assert (done.returncode, "no task changed any file" in done.stderr) == (1, True)


def test_the_users_new_commits_are_merged_in(sp, cast, repo):
    meanwhile = f"cd {repo}; echo later > mine.txt; git commit -qam Later"
    cast.play(workers_plan=plan(task("A", f"echo a > a.txt; {meanwhile}")), workers_task=obey)
    assert run_workers(sp, 1).returncode == 0
    assert (sp.git("show", "HEAD:a.txt"), sp.git("show", "HEAD:mine.txt")) == ("a\n", "later\n")
    assert sp.git("status", "--porcelain") == ""


def test_a_worktree_that_lost_its_link_cannot_commit_the_users_files(sp, cast, repo):
    (repo / "notes.txt").write_text("mine\n")
    cast.play(workers_plan=plan(task("A", "echo a > a.txt; rm .git")), workers_task=obey)
    assert run_workers(sp, 1).returncode == 1
    assert (sp.git("status", "--porcelain"), len(sp.git("log", "--oneline").splitlines())) == (
        "?? notes.txt\n",
        1,
    )
    (kept,) = sp.json("team", "status")["worktrees"]
    assert os.path.exists(f"{kept}/a.txt")


def test_accept_mode_needs_no_approval_and_runs_no_hook(sp, cast, repo):
    for name in ("post-checkout", "post-merge", "pre-commit", "reference-transaction"):
        (repo / ".git/hooks" / name).write_text(f"#!/bin/sh\ntouch {repo}/hooked\n")
        (repo / ".git/hooks" / name).chmod(0o755)
    (sp.user_home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    (repo / "sub").mkdir()
    sp.settings(team={"review": True})
    cast.play(
        workers_plan=plan(task("A", "write")),
        workers_task=[write("a.txt", "a"), "done"],
        review=in_turn([OBJECT], [APPROVE]),
        mend=[write("b.txt", "b"), "done"],
    )
    from_a_hook = {"GIT_INDEX_FILE": str(repo / ".git/index")}
    done = sp.run("-c", "/team 2 build", "--cwd", "sub", env=from_a_hook)
    assert done.returncode == 0, done.stderr
    assert sp.git("ls-files", "sub").split() == ["sub/a.txt", "sub/b.txt"]
    assert sp.git("status", "--porcelain") == ""


def test_git_goes_through_the_gate(sp, cast, repo):
    cast.play(workers_plan=plan(task("A", "echo a > a.txt")), workers_task=obey)
    assert run_workers(sp, 1, "--deny", "tool:git_merge").returncode == 4
    assert not (repo / "a.txt").exists()
    assert sp.git("show", f"{sp.json('team', 'status')['branch']}:a.txt") == "a\n"
    sp.git("config", "filter.x.smudge", "cat")
    refused = sp.run("-c", "/workers 1 build")
    assert (refused.returncode, len(branches(sp))) == (4, 2)


def test_a_worker_needs_leave_to_write_in_the_users_checkout(sp, cast, repo):
    stray = write(str(repo / "stray.txt"), "")
    cast.play(workers_plan=plan(task("A", "stray")), workers_task=[stray, "done"])
    assert sp.run("-c", "/workers 1 build").returncode == 4
    assert (sp.git("status", "--porcelain"), branches(sp)) == ("", ["main"])


def test_the_projects_rules_hold_in_the_worktrees(sp, cast, repo):
    (repo / "keys").mkdir()
    (repo / "keys/a.txt").write_text("hush")
    sp.git("add", ".")
    sp.git("commit", "-qm", "Keys")
    sp.project_settings(denylist=["path:keys/a.txt"])
    steps = [Call("read_file", path="keys/a.txt"), Call("grep", pattern="h.sh"), "done"]
    cast.play(workers_plan=plan(task("A", "read")), workers_task=steps)
    assert run_workers(sp, 1).returncode == 4
    assert b"hush" not in sp.model.requests[-1].body


@pytest.fixture
def halfway(sp, cast, repo):
    """A session whose team has merged A, and is in the middle of B."""
    (repo / ".git/info/exclude").write_text(".env\n")
    reached = threading.Event()

    def stall(request):
        reached.set()
        return Reply("never", hold=threading.Event())

    cast.play(
        workers_plan=plan(task("A", "echo a > a.txt"), task("B", "hang", "A")),
        workers_task=lambda brief: (
            [write("b.txt", "b"), write(".env", "b"), stall]
            if section(brief, "your_part") == "hang"
            else obey(brief)
        ),
    )
    session = sp.session()
    session.team_id = session.call("team.start", n=2, task="build it")["teamId"]
    board = session.client.call("team.status", teamId=session.team_id)
    assert (board["state"], sum(map(os.path.isdir, board["worktrees"]))) == ("running", 2)
    assert reached.wait(PATIENCE)
    return session


def assert_all_is_on_branches(sp):
    board = sp.json("team", "status")
    a, b = board["tasks"]
    assert (board["state"], a["status"], b["status"]) == ("failed", "merged", "failed")
    assert sp.git("show", f"{board['branch']}:a.txt") == "a\n"
    assert sp.git("show", f"{b['branch']}:b.txt") == "b"
    assert [it.read_text() for it in sp.project.glob(".snowpea/worktrees/*.ignored/.env")] == ["b"]
    assert sorted(branches(sp)) == sorted(["main", board["branch"], b["branch"]])
    assert (board["worktrees"], len(sp.git("worktree", "list").splitlines())) == ([], 1)
    assert sp.git("status", "--porcelain") == ""


def test_an_interrupt_leaves_all_work_on_branches(sp, halfway):
    assert sp.session().says("/workers tidy") == "Nothing was left."
    halfway.call("session.interrupt")
    events = halfway.finish()
    assert reason_of(events) == "interrupted"
    assert f"snowpea/team-{halfway.team_id}" in payloads(events, "warning")[-1]["message"]
    assert_all_is_on_branches(sp)


@pytest.mark.parametrize("victim", ["worker", "daemon"])
def test_a_crash_leaves_all_work_on_branches(sp, halfway, victim):
    os.kill(sp.worker_pid(halfway.id) if victim == "worker" else sp.daemon_pid(), signal.SIGKILL)
    wait_until(lambda: "/workers tidy" in sp.run("team", "status").stdout)
    assert sp.run("-c", "/workers tidy").returncode == 0
    assert_all_is_on_branches(sp)


def test_a_team_that_cannot_start_says_why(sp, cast):
    session = sp.session()
    with pytest.raises(DaemonError, match="needs a git repository"):
        session.call("team.start", n=2, task="build it")
    for command in ("/workers", "/workers 0 x", "/workers 17 x", '/workers 2 ""', "/team use"):
        refused = sp.run("-c", command)
        assert (refused.returncode, "usage:" in refused.stderr) == (2, True), command
    assert not sp.model.requests
