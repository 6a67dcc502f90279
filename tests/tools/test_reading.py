import os
import re
import unicodedata

from snowpea.config.masking import MASK
from tests.tools.helpers import SECRET, error, make_files, output


def test_a_file_is_read_whole_or_by_lines(sp, session):
    make_files(sp.project, {"a.txt": "one\ntwo\nthree", "empty": ""})
    assert output(session, "read_file", path="a.txt") == "one\ntwo\nthree"
    assert output(session, "read_file", path="a.txt", offset=2, limit=1) == (
        "two\n[lines 2-2 of 3; continue with offset=3]"
    )
    assert output(session, "read_file", path="a.txt", offset=3, limit=9) == "three"
    assert "it has 3 lines" in error(session, "read_file", path="a.txt", offset=5)
    assert output(session, "read_file", path="empty") == "[empty is empty]"
    assert error(session, "read_file", path="nothing") == "nothing does not exist"
    assert "NUL" in error(session, "read_file", path="a\0b")


def test_following_the_notes_gives_exactly_the_file(sp):
    sp.settings(tools={"max_output_chars": 1000})
    text = "".join(f"línea {n}\n" for n in range(150)) + "é" * 2000 + "\nend\n"
    make_files(sp.project, {"long.txt": text})
    session, pages, place = sp.session(), [], {}
    while True:
        page = output(session, "read_file", path="long.txt", **place)
        assert len(page) <= 1000
        body, _, note = page.partition("[line")
        place = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", note)}
        pages.append(body.removesuffix("\n") if "column" in place else body)
        if not place:
            break
    assert "".join(pages) == text


def test_a_file_larger_than_one_read_is_paged_to_its_end(sp, session):
    make_files(sp.project, {"big.log": "x" * 5_000_000 + "tail\n" + "line\n" * 1_500_000 + "last"})
    assert len(output(session, "read_file", path="big.log")) <= 20_000
    assert output(session, "read_file", path="big.log", column=5_000_001).startswith("tail\nline")
    assert output(session, "read_file", path="big.log", offset=1_500_001) == "line\nlast"
    assert "too large" in error(session, "edit_file", path="big.log", old="last", new="end")


def test_binary_and_special_files_are_described_and_never_waited_for(sp, session):
    make_files(sp.project, {"a.png": b"\x89PNG\0\0", "sparse": "", "folder/x": ""})
    os.truncate(sp.project / "sparse", 4 << 30)
    os.mkfifo(sp.project / "notes.md")
    assert "binary" in output(session, "read_file", path="a.png")
    assert f"{4 << 30} bytes" in output(session, "read_file", path="sparse")
    assert "list_dir" in error(session, "read_file", path="folder")
    assert "not a regular file" in error(session, "read_file", path="notes.md")
    assert "not a regular file" in error(session, "read_file", path="/dev/zero")
    assert "not a regular file" in error(session, "write_file", path="notes.md", content="x")
    assert "not a regular file" in error(session, "grep", pattern="x", path="notes.md")


def test_a_name_that_only_looks_the_same_is_found(sp, session):
    decomposed = unicodedata.normalize("NFD", "é/café.py")
    make_files(sp.project, {decomposed: "accent", "9.41\u202fAM.txt": "narrow", "-n": "dash"})
    assert output(session, "read_file", path="é/café.py") == "accent"
    assert output(session, "read_file", path="9.41 AM.txt") == "narrow"
    assert output(session, "read_file", path="-n") == "dash"
    make_files(sp.project, {"9.41\u00a0AM.txt": "another"})
    assert "does not exist" in error(session, "read_file", path="9.41 AM.txt")
    assert output(session, "read_file", path="9.41\u202fAM.txt") == "narrow"
    make_files(sp.project, {"ü.py": "composed"})
    assert output(session, "read_file", path=unicodedata.normalize("NFD", "ü.py")) == "composed"


def test_names_that_are_not_text_are_listed_in_a_form_that_opens_them(sp, session):
    make_files(sp.project, {os.fsdecode(b"bad\xff"): b"caf\xe9", "two\nlines": "x"})
    assert output(session, "list_dir") == "bad\\xff (4 B)\ntwo\\x0alines (1 B)"
    assert output(session, "read_file", path="bad\\xff") == "caf\ufffd"
    output(session, "edit_file", path="bad\\xff", old="caf", new="CAF")
    assert (sp.project / os.fsdecode(b"bad\xff")).read_bytes() == b"CAF\xe9"
    assert output(session, "read_file", path="two\\x0alines") == "x"


def test_the_tilde_is_the_sessions_home(sp, session):
    make_files(sp.user_home, {"note": "mine"})
    assert output(session, "read_file", path="~/note") == "mine"


def test_a_listing_marks_kinds_and_is_bounded(sp):
    sp.settings(tools={"maxResultLines": 3})
    make_files(sp.project, {"a/x": "", "c": "123", "d": ""})
    (sp.project / "b").symlink_to("nowhere")
    *entries, note = output(sp.session(), "list_dir").splitlines()
    assert entries == ["a/", "b@", "c (3 B)"]
    assert "only the first 3" in note


def test_no_page_holds_part_of_a_secret(sp, session):
    make_files(sp.project, {"config": "x" * 19_780 + SECRET + "y" * 100})
    assert MASK in output(session, "read_file", path="config")
    assert SECRET[-8:] not in output(session, "read_file", path="config", column=19_790)
