import os
import stat
import subprocess
import sys

import pytest

from snowpea.config.masking import MASK
from snowpea.scripted import Call, Reply
from tests.harness import payloads, wait_until
from tests.subagents.cast import cast
from tests.tools.helpers import SECRET, error, make_files, output


def test_a_new_file_gets_its_folders_the_sessions_umask_and_a_diff(sp):
    events = sp.session(umask=0o027).calls(Call("write_file", path="a/b.txt", content="hi\n"))
    assert (sp.project / "a/b.txt").read_text() == "hi\n"
    assert stat.S_IMODE((sp.project / "a/b.txt").stat().st_mode) == 0o640
    assert os.listdir(sp.project / "a") == ["b.txt"]
    [diff] = payloads(events, "diff")
    assert diff["path"] == "a/b.txt"
    assert diff["patch"] == "--- a/a/b.txt\n+++ b/a/b.txt\n@@ -0,0 +1,1 @@\n+hi\n"


def test_git_can_apply_the_diff_of_an_edit(sp, session):
    before = "".join(f"line {n}\n" for n in range(30)) + "line 2 again"
    make_files(sp.project, {"a": before})
    events = session.calls(Call("edit_file", path="a", old="line 2", new="x\ny", replaceAll=True))
    patch = payloads(events, "diff")[0]["patch"]
    subprocess.run(["git", "apply", "-R"], input=patch.encode(), cwd=sp.project, check=True)
    assert (sp.project / "a").read_text() == before


def test_only_a_file_that_was_read_and_is_unchanged_can_be_replaced(sp, session):
    make_files(sp.project, {"a": "one\n"})
    assert "stale_file" in error(session, "write_file", path="a", content="mine\n")
    output(session, "read_file", path="a")
    make_files(sp.project, {"a": "one\ntheirs\n"})
    assert "has changed" in error(session, "write_file", path="a", content="mine\n")
    output(session, "edit_file", path="a", old="one", new="two")
    assert "stale_file" in error(session, "write_file", path="a", content="mine\n")
    assert output(session, "read_file", path="a") == "two\ntheirs\n"
    output(session, "edit_file", path="a", old="two", new="three")
    output(session, "write_file", path="a", content="mine\n")
    output(session, "write_file", path="a", content="mine again\n")
    assert (sp.project / "a").read_text() == "mine again\n"


def test_pages_read_in_order_add_up_to_a_whole_read(sp, session):
    make_files(sp.project, {"a": "1\n2\n3\n"})
    output(session, "read_file", path="a", limit=1)
    output(session, "read_file", path="a", offset=3)
    assert "only in part" in error(session, "write_file", path="a", content="new")
    output(session, "read_file", path="a", offset=2)
    output(session, "read_file", path="a", limit=1)
    assert "Replaced" in output(session, "write_file", path="a", content="new")


def test_read_before_write_can_be_turned_off(sp):
    sp.settings(tools={"readBeforeWrite": False})
    make_files(sp.project, {"a": "old"})
    output(sp.session(), "write_file", path="a", content="new")
    assert (sp.project / "a").read_text() == "new"


def test_edits_in_one_reply_all_land(sp, session):
    make_files(sp.project, {"a": "x y"})
    (sp.project / "link").symlink_to("a")
    session.calls(
        Call("edit_file", path="a", old="x", new="X"),
        Call("edit_file", path="link", old="y", new="Y"),
    )
    assert (sp.project / "a").read_text() == "X Y"


def test_sessions_that_edit_one_file_together_lose_no_edit(sp):
    names = ["ann", "bob", "cy"]
    make_files(sp.project, {"a": "".join(f"{name} {n};\n" for name in names for n in range(15))})

    def edits(name):
        return [Call("edit_file", path="a", old=f"{name} {n};", new="done") for n in range(15)]

    cast(sp.model, **{name: [Reply(calls=edits(name))] for name in names})
    sessions = [sp.session() for _ in names]
    for session, name in zip(sessions, names, strict=True):
        session.prompt(name)
    results = [result for each in sessions for result in payloads(each.finish(), "tool.result")]
    assert all(result["ok"] or "stale_file" in result["error"] for result in results)
    assert (sp.project / "a").read_text().count("done") == sum(each["ok"] for each in results) > 0
    for session in sessions:
        session.call("session.close")


def test_a_change_made_while_a_person_decides_is_not_overwritten(sp):
    session = sp.session(mode="accept")
    outside = sp.user_home / "a"
    outside.write_text("old\n")
    output(session, "read_file", path=str(outside))

    def change_then_allow(request):
        assert "-old\n+new\n" in request["preview"]
        outside.write_text("theirs\n")
        return {"decision": "allow"}

    sp.model.script(Reply(calls=[Call("write_file", path="~/a", content="new\n")]), Reply("done"))
    session.prompt()
    events = session.client.events_until("turn.done", change_then_allow)
    assert "stale_file" in payloads(events, "tool.result")[0]["error"]
    assert outside.read_text() == "theirs\n"


def test_an_edit_leaves_every_other_byte_alone(sp, session):
    make_files(sp.project, {"mixed": b"\xef\xbb\xbfa\r\nb\nc\rd\r\n", "old": b"caf\xe9\nx=1\n"})
    output(session, "edit_file", path="mixed", old="a\nb", new="a\nB")
    output(session, "edit_file", path="old", old="x=1", new="x=2")
    assert (sp.project / "mixed").read_bytes() == b"\xef\xbb\xbfa\r\nB\nc\rd\r\n"
    assert (sp.project / "old").read_bytes() == b"caf\xe9\nx=2\n"


def test_text_that_could_not_be_decoded_is_not_written_back(sp, session):
    make_files(sp.project, {"old": b"caf\xe9\n", "wide": "x=1\n".encode("utf-16")})
    content = output(session, "read_file", path="old") + "more\n"
    assert "not UTF-8" in error(session, "write_file", path="old", content=content)
    assert "UTF-16" in error(session, "edit_file", path="wide", old="x", new="y")
    assert (sp.project / "old").read_bytes() == b"caf\xe9\n"
    assert (sp.project / "wide").read_text("utf-16") == "x=1\n"


def test_spaces_match_a_tab_and_the_tab_stays(sp, session):
    make_files(sp.project, {"Makefile": "all:\n\tcc a.c\n"})
    output(session, "edit_file", path="Makefile", old="    cc a.c", new="    cc b.c\n    strip b")
    assert (sp.project / "Makefile").read_text() == "all:\n\tcc b.c\n\tstrip b\n"


def test_a_failed_edit_says_how_to_mend_it(sp, session):
    make_files(sp.project, {"a": "x = 1\n\treturn total + 1 \nx = 1\n"})
    assert "lines 1, 3" in error(session, "edit_file", path="a", old="x = 1", new="x = 2")
    missed = error(session, "edit_file", path="a", old="return totals + 1", new="")
    assert "line 2" in missed
    assert "→return total + 1·" in missed
    assert "empty" in error(session, "edit_file", path="a", old="", new="x")
    assert "not change" in error(session, "edit_file", path="a", old="total", new="total")
    assert "write_file" in error(session, "edit_file", path="b", old="x", new="y")


def test_modes_and_links_survive_an_edit(sp, session):
    make_files(sp.project, dict.fromkeys(["run.sh", "private", "AGENTS.md", "hard"], "some old"))
    (sp.project / "run.sh").chmod(0o755)
    (sp.project / "private").chmod(0o600)
    (sp.project / "CLAUDE.md").symlink_to("AGENTS.md")
    (sp.project / "twin").hardlink_to(sp.project / "hard")
    names = ["run.sh", "private", "CLAUDE.md", "hard"]
    session.calls(*(Call("edit_file", path=name, old="some old", new="new") for name in names))
    assert {path.read_text() for path in sp.project.iterdir()} == {"new"}
    assert stat.S_IMODE((sp.project / "run.sh").stat().st_mode) == 0o755
    assert stat.S_IMODE((sp.project / "private").stat().st_mode) == 0o600
    assert (sp.project / "CLAUDE.md").is_symlink()
    assert (sp.project / "hard").samefile(sp.project / "twin")


def test_the_owner_survives_an_edit(sp, session):
    if os.getuid():
        pytest.skip("only root can give a file away")
    make_files(sp.project, {"a": "old"})
    os.chown(sp.project / "a", 1234, 4321)
    output(session, "edit_file", path="a", old="old", new="new")
    status = (sp.project / "a").stat()
    assert (status.st_uid, status.st_gid) == (1234, 4321)


@pytest.mark.parametrize("path", ["out/x", "dangling", "loop/../out/x"])
def test_a_link_that_leads_outside_is_not_written_through_unasked(sp, path):
    (sp.project / "out").symlink_to(sp.user_home)
    (sp.project / "dangling").symlink_to(sp.user_home / "x")
    (sp.project / "loop").symlink_to("loop")
    assert not sp.session(mode="accept").tool("write_file", path=path, content="x")["ok"]
    assert not (sp.user_home / "x").exists()


def test_a_secret_is_neither_shown_in_a_diff_nor_replaced_by_its_mask(sp, session):
    make_files(sp.project, {".env": f"TOKEN={SECRET}\nDEBUG=0\n"})
    masked = output(session, "read_file", path=".env")
    assert "secret" in error(session, "write_file", path=".env", content=masked)
    assert "secret" in error(session, "edit_file", path=".env", old="DEBUG=0", new=MASK)
    events = session.calls(Call("edit_file", path=".env", old="DEBUG=0", new="DEBUG=1"))
    assert f" TOKEN={MASK}\n" in payloads(events, "diff")[0]["patch"]
    assert (sp.project / ".env").read_text() == f"TOKEN={SECRET}\nDEBUG=1\n"


@pytest.mark.parametrize("name", ["a b", "two\nlines", "back\\new\\c%s\\"])
def test_a_writer_that_is_killed_leaves_no_staged_file(tmp_path, name):
    folder = tmp_path / name
    dying = f"""
import os, trio
from snowpea.workers.backends.local import LocalBackend
os.replace = lambda staged, path: (print(staged, flush=True), os.kill(os.getpid(), 9))
trio.run(lambda: LocalBackend(None, {{}}).write({str(folder / "a")!r}, b"new", replacing=None))
"""
    killed = subprocess.run([sys.executable, "-c", dying], capture_output=True, text=True)
    assert killed.returncode == -9 and killed.stdout.startswith(f"{folder}/.snowpea-")
    wait_until(lambda: not list(folder.iterdir()))
