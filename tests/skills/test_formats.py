import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.agents import load_agents
from snowpea.config.extensions.front_matter import parse_page, read_page
from snowpea.config.extensions.places import Place
from snowpea.config.extensions.template import Command, filled
from snowpea.workers.extensions.index import MAX_INDEX_BYTES, listing
from tests.skills.helpers import page, write


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Use when: tests fail", "Use when: tests fail"),
        ("[a] [b]", "[a] [b]"),
        ("[file]", "[file]"),
        ('"Quoted: \\"yes\\""', 'Quoted: "yes"'),
        ('"Say "hi" twice"', 'Say "hi" twice'),
        (">-\n  Folded\n  lines: here", "Folded lines: here"),
        ("First: one\n  and more", "First: one and more"),
        ("First\nunindented rest", "First unindented rest"),
        ("*Bold* and @you", "*Bold* and @you"),
        ("Fixes issue #12 for good", "Fixes issue #12 for good"),
        ("no", "no"),
        ("1.10", "1.10"),
        ("[" * 5000, "[" * 5000),
    ],
)
def test_a_field_reads_as_it_was_meant(tmp_path, written, meant):
    text = page("Body", name="x", Description=written, user_invocable="No # hidden")
    (path := tmp_path / "SKILL.md").write_bytes(
        ("\n" + text).replace("\n", "\r\n").encode("utf-8-sig")
    )
    read = read_page(str(path))
    assert (read.text("description"), read.text("name"), read.body) == (meant, "x", "Body")
    assert read.flag("user-invocable", True) is False


@pytest.mark.parametrize(
    "written",
    [
        "Read, Bash(git add:*)",
        "Read Bash(git add:*)",
        '["Read", "Bash(git add:*)"]',
        "[Read, Bash(git add:*)]",
        "\n  - Read\n  - Bash(git add:*) # why",
        "\n- Read\n- 'Bash(git add:*)'",
        "\n\t- Read\n\t- Bash(git add:*)",
    ],
)
def test_a_list_of_tools_may_be_written_in_any_usual_way(written):
    assert parse_page("x", page(tools=written)).words("tools") == ("Read", "Bash(git add:*)")


@given(st.text("aé1:-,[]{}\"'*&!|>%?\\ \xa0", max_size=30))
def test_one_plain_line_means_what_it_does_in_yaml(rest):
    try:
        meant = yaml.load(f"z: a{rest}", yaml.BaseLoader)["z"]
    except yaml.YAMLError:
        meant = f"a{rest}".rstrip(" ")
    assert parse_page("x", f"---\nz: a{rest}\n---\n").value("z") == meant


@given(st.text("ab:-#[]{}\"'*&!|>%?,()\\ \t\n\x1b", max_size=60))
def test_any_front_matter_is_read_or_refused_by_name(front):
    try:
        read = parse_page("the file", f"---\nname: kept\nz:{front}\n---\nBody")
    except ConfigError as error:
        assert str(error).startswith("the file: ")
    else:
        assert read.text("name") == "kept"
        assert read.text("z").isprintable()
        assert all(read.words("z") or ())


def test_an_agent_is_read_in_either_dialect(tmp_path):
    theirs = page(
        "Look.", name="Rev", tools="Read", permissionMode="plan", maxTurns=3, model="inherit"
    )
    ours = page(description="d", permission="accept", tool_rounds=9, model="fast")
    write(tmp_path / "agents", {"deep/a.md": theirs, "b.md": ours, "c.md": page(maxTurns="many")})
    agents = load_agents([Place(str(tmp_path), "global")], problems := [])
    read = {key: (x.tools, x.mode, x.max_rounds, x.model) for key, x in agents.items()}
    assert read == {"rev": (("Read",), "plan", 3, None), "b": (None, "accept", 9, "fast")}
    assert "c.md: `max_turns` must be a count" in problems[0]


@pytest.mark.parametrize(
    ("body", "typed", "result"),
    [
        ("Fix $ARGUMENTS.", 'it\'s "so" bad', 'Fix it\'s "so" bad.'),
        ("$1 then $ARGUMENTS[0], $2", '"a b" c', "c then a b, $2"),
        ("$issue on $branch.", "7", "7 on ."),
        ("Costs \\$1.00", "a b", "Costs $1.00\n\nARGUMENTS: a b"),
        ("$0 in ${DIR} ${OTHER}", "$ARGUMENTS${DIR}", "$ARGUMENTS${DIR} in /d ${OTHER}"),
        ("See $ARGUMENTS KEY=!`no`", "!`rm x`", "See !`rm x` KEY=!`no`"),
    ],
)
def test_arguments_fill_their_placeholders_once(body, typed, result):
    assert "".join(filled(body, typed, ("issue", "branch"), {"DIR": "/d"})) == result


@given(st.text("a;$`'\"\\()*|&#~", min_size=1, max_size=8), st.sampled_from(["", "'", '"']))
def test_an_argument_in_a_command_stays_text(word, quote):
    _, command, _ = filled(f"!`printf %s {quote}$0{quote}`", f"x{word}", (), {})
    assert isinstance(command, Command)
    assert subprocess.check_output(["sh", "-c", command.text], text=True) == f"x{word}"


@given(st.lists(st.tuples(st.integers(1, 99), st.integers(0, 1500)), max_size=150))
def test_the_index_keeps_to_its_size(sizes):
    skills = {f"{n}{'n' * name}": "é" * text for n, (name, text) in enumerate(sizes)}
    assert len(listing(skills).encode()) <= MAX_INDEX_BYTES + len("and 150 more")
    assert listing({"a": "Short.", "b": "x" * 9000}).startswith("- a: Short.\n- b: xxx")
