"""Names, variables and secrets, without a daemon."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snowpea.config.errors import ConfigError
from snowpea.config.mcp.entry import describe_servers, parse_entry
from snowpea.config.mcp.launch import Expansion, Origin, Surroundings, prepare_launch
from snowpea.config.mcp.names import prefix_of, public_names
from snowpea.config.mcp.vault import take_secrets

NAMES = st.text("ab._é", max_size=4) | st.text("ab.", min_size=60, max_size=90)
WORDS = st.sampled_from(["--token", "API_KEY=k1", "k1", "k2", "db://u:p@h", "${A}", "-v", ""])


def launch_of(written, stored=None):
    around = Surroundings("/project", {"HOME": "/home/me"}, 0o022, 1)
    return prepare_launch(Origin("s"), parse_entry("s", written, []), around, stored)


@given(st.text("ab-", min_size=1, max_size=64), st.lists(NAMES, unique=True))
def test_names_are_legal_distinct_and_independent_of_order(server, tools):
    names = public_names(server, tools)
    assert sorted(names.values()) == sorted(tools)
    assert names == public_names(server, reversed(tools))
    for name in names:
        assert re.fullmatch(r"[\w-]+", name, re.ASCII) and name.startswith(prefix_of(server))


@given(st.text(), st.text("ab ${"))
def test_a_value_is_filled_in_once_and_as_it_is(value, default):
    filled = Expansion({"A": value})(f"$A ${{A}} ${{B:-{default}}} ${{C}}")
    assert filled == f"$A {value} {default} ${{C}}"


@given(st.lists(WORDS), st.dictionaries(st.sampled_from(["KEY", "A_TOKEN", "a-token", "B"]), WORDS))
def test_taking_the_secrets_out_changes_nothing_for_the_server(args, env):
    written = {"command": "run", "args": args, "env": env}
    plain, secrets = take_secrets("s", written, parse_entry("s", written, []))
    assert launch_of(plain, secrets).identity == launch_of(written).identity
    assert "u:p@" not in str(plain)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ({"command": "db", "args": ["pg://me:pw@host/db"]}, "db 'pg://me:***@host/db'"),
        ({"command": "x", "args": ["--api-key", "abc", "-v"]}, "x --api-key '***' -v"),
        ({"command": "x", "env": {"GH_TOKEN": "a", "KEY": "${K}"}}, "x (GH_TOKEN=***, KEY=${K})"),
        ({"command": "sh", "args": ["-c", "KEY=1; rm x"]}, "sh -c 'KEY=1; rm x'"),
        ({"url": "https://h/?exaApiKey=a&b=c"}, "https://h/?exaApiKey=***&b=c"),
        ({"Type": "Streamable-HTTP", "URL": "https://h", "env": None}, "https://h"),
    ],
)
def test_a_server_is_shown_without_its_secrets_but_with_all_its_code(written, shown):
    assert describe_servers({"mcpServers": {"s": written}}) == [f"MCP server s: {shown}"]


def test_a_tilde_is_the_sessions_home():
    launch = launch_of({"command": "~/bin/server", "cwd": "~"})
    assert (launch.argv, launch.cwd) == (["/home/me/bin/server"], "/home/me")


def test_an_entry_with_too_many_secrets_to_hide_is_refused():
    arguments = [f"API_KEY=k{number}" for number in range(51)]
    shown = parse_entry("s", {"command": "x", "args": arguments[:50]}, []).shown_args
    assert shown == ["API_KEY=***"] * 50
    with pytest.raises(ConfigError, match="more than 50 secrets"):
        parse_entry("s", {"command": "x", "args": arguments}, [])
