"""A feature costs nothing until it is used."""

import subprocess
import sys

import pytest

from snowpea.config.build import python_command
from snowpea.scripted import Reply

REHEARSAL = """
import sys
from snowpea.config.home import Home
from snowpea.workers import rehearsal
rehearsal.OFTEN_USED, rehearsal.TURNS = (), 1
rehearsal.rehearse(Home(sys.argv[1]))
print(*sys.modules)"""


def test_a_plain_turn_loads_nothing_for_extensions_rules_or_hooks(tmp_path):
    (tmp_path / "logs").mkdir()
    modules = subprocess.check_output([sys.executable, "-c", REHEARSAL, tmp_path], text=True)
    assert "snowpea.workers.turn" in modules
    for name in ("config.extensions", "notes.agents", "notes.mcp", "rule_files", "hooks.firing"):
        assert name not in modules
    assert "httpx" not in modules.split()


def test_a_process_of_the_daemon_loads_httpx_without_its_command_line():
    command = python_command("snowpea.services.main")
    command[-2] = command[-2].replace("main(*sys.argv[2:])", "import httpx; print(*sys.modules)")
    modules = subprocess.check_output(command, text=True).split()
    assert "httpx" in modules and not {"click", "rich", "pygments"} & {*modules}


BOOT = """
import os, sys
from snowpea import boot

def before_our_workers_load(event, arguments):
    if event == "import" and arguments[0] == "snowpea.workers.template":
        print(*sys.modules, flush=True)
        import anyio, typing_extensions
        print("importable", flush=True)
        os._exit(0)

sys.addaudithook(before_our_workers_load)
os.waitpid(boot._fork_template(None, closing=())[0], 0)"""


def test_the_template_loads_libraries_without_their_unused_parts():
    modules = {*subprocess.check_output([sys.executable, "-c", BOOT], text=True).split()}
    assert {"msgspec", "trio", "httpcore", "importable"} <= modules
    assert not {"anyio", "typing_extensions", "trio._dtls", "idna"} & modules


def test_trio_starts_no_program_and_loads_ssl_only_when_it_is_used():
    script = """
import sys
from snowpea.config.trimming import import_trio
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("started a program"))
import_trio()
import trio.testing
print("_ssl" in sys.modules)
import ssl
stream, _ = trio.testing.memory_stream_pair()
print(trio.SSLStream(stream, ssl.create_default_context(), server_hostname="a").server_hostname)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\na\n"


@pytest.mark.parametrize("place", ["home", "project"])
def test_the_model_hears_of_the_first_mcp_server_and_of_the_last_ones_going(sp, place):
    session, file = sp.session(trust=True), getattr(sp, place) / ".mcp.json"

    def told():
        sp.model.script(Reply("Hello."))
        session.turn()
        return sp.model.requests[-1].body.decode()

    assert "MCP servers:" not in told()
    file.write_text('{"mcpServers": {"only": {"command": "true"}}}')
    assert "only" in told().rpartition("Hello.")[2]
    file.unlink()
    assert "There are no MCP servers any more." in told()
