import pytest

from snowpea.client.connection import DaemonError
from tests.harness import payloads, pid_in
from tests.subagents.cast import asked, calls, cast, define, delegate
from tests.workflows.conftest import repo  # noqa: F401


@pytest.fixture(autouse=True)
def loner(sp, repo):  # noqa: F811
    define(sp.home, "loner", isolation="worktree")


def write(path):
    return calls("write_file", path=path, content=path)


def test_isolated_children_leave_their_work_on_branches(sp, vendor):
    (sp.project / "mine.txt").write_text("uncommitted")
    cast(sp.model, go=[delegate("a", "b", "idle", agent="loner")], a=[write("a")], b=[write("b")])
    done = sp.run("-c", "go")
    assert done.returncode == 0, done.stderr
    *reports, idle = sp.model.requests[-1].tool_results
    for name, report in zip("ab", reports, strict=True):
        assert sp.git("diff", "--name-only", "main", report.split()[-1].rstrip("]")) == f"{name}\n"
    assert "changed no file" in idle
    assert (sp.git("status", "--porcelain"), sp.git("branch").count("\n")) == (" M mine.txt\n", 3)
    assert sp.git("worktree", "list").count("\n") == 1


def test_its_ignored_files_are_kept_and_named(sp):
    (sp.project / ".git/info/exclude").write_text("*.csv\n")
    cast(sp.model, work=[write("a.csv"), calls("shell", command="echo b > b.csv")])
    done = sp.run("-c", "$loner work", "--mode", "auto")
    (kept,) = sp.project.glob(".snowpea/worktrees/*.ignored")
    assert f"{kept}: a.csv, b.csv" in done.stdout
    assert ((kept / "a.csv").read_text(), (kept / "b.csv").read_text()) == ("a.csv", "b\n")


def test_a_file_that_it_writes_among_a_tools_output_is_kept_without_that(sp):
    (sp.project / ".git/info/exclude").write_text("target/\nout/\n")
    build = calls("shell", command="touch target/program")
    cast(sp.model, work=[write("target/report.md"), write("out/a"), build])
    sp.run("-c", "$loner work", "--mode", "auto")
    (kept,) = sp.project.glob(".snowpea/worktrees/*.ignored")
    assert sorted(kept.glob("*/*")) == [kept / "out/a", kept / "target/report.md"]


def test_one_that_is_cut_off_keeps_its_worktree(sp):
    wait = calls("shell", command=f"echo $$ > {sp.home}/pid; sleep 300")
    cast(sp.model, work=[write("a"), wait])
    session = sp.session()
    session.prompt("$loner work")
    pid_in(sp.home / "pid")
    session.call("session.interrupt")
    (kept,) = sp.project.glob(".snowpea/worktrees/*/a")
    assert str(kept.parent) in payloads(session.finish(), "warning")[-1]["message"]


def test_with_no_worktree_it_runs_only_where_it_can_change_nothing(sp):
    cast(sp.model)
    assert sp.run("-c", "$loner look", "--mode", "plan").stdout == "look is done\n"
    assert sp.run("-c", "$loner work", "--deny", "tool:git_worktrees").returncode == 4
    outside = sp.run("-c", "$loner work", cwd=sp.user_home)
    assert (outside.returncode, "needs a git repository" in outside.stderr) == (2, True)
    with pytest.raises(DaemonError, match="needs a worktree"):
        sp.session().call("agent.spawn", name="loner", task="work")
    assert not asked(sp.model, "work")


def test_an_isolated_child_hears_of_agents_that_are_not_committed_as_they_now_are(sp):
    session = sp.session()
    for task in ("first", "second"):
        define(sp.project / ".snowpea", "poet", description=task)
        cast(sp.model, go=[delegate(task, agent="loner")])
        session.turn()
        assert f"- poet: {task}" in "".join(asked(sp.model, task)[0].user_texts)
