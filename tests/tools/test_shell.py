import os
import re
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from snowpea.config.masking import MASK
from snowpea.scripted import Call, Reply
from snowpea.workers.tools.shell import MAX_PROGRESS_CHARS
from tests.harness import alive, payloads, pid_in, reason_of, wait_until
from tests.tools.helpers import SECRET, error, make_files, output, path_with_only, progress, runs

STUBBORN = "trap '' TERM; sleep 600 & echo $! > child; echo started; wait"
NEGLIGENT_PARENT = """
import os, pathlib, psutil, time
child = psutil.Process(os.fork() or os._exit(0))
os.setsid()
while child.status() != psutil.STATUS_ZOMBIE:
    time.sleep(0.01)
pathlib.Path("ready").write_text("ok")
time.sleep(600)
"""


def start(sp, session, command):
    sp.model.script(Reply(calls=[Call("shell", command=command)]), Reply("done"))
    session.prompt()


def daemon_and_its_processes(sp):
    daemon = psutil.Process(sp.daemon_pid())
    return [daemon, *daemon.children(recursive=True)]


def peak_memory(process):
    """The present size where the system keeps no peak, and 0 for a process that has ended."""
    with suppress(psutil.Error, OSError):
        if not psutil.LINUX:
            return process.memory_info().rss
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            return int(peak[1]) << 10
    return 0


def test_a_command_gives_its_streams_and_its_ending(session):
    assert output(session, "shell", command="[[ -n bash ]] && cat && echo hi") == "hi\n"
    failed = session.tool("shell", command="echo out; echo err >&2; exit 3")
    assert (failed["output"], failed["error"]) == ("out\n[stderr]\nerr\n", "exit 3")
    assert error(session, "shell", command="kill -SEGV $$") == "killed by SIGSEGV"
    assert output(session, "shell", command=r"printf 'a\377\355\240\275'") == "a" + "\ufffd" * 4
    assert "null" in error(session, "shell", command="echo \0")


def test_a_command_starts_in_the_folder_that_is_named(sp, session):
    make_files(sp.project, {"sub/file": ""})
    assert output(session, "shell", command="ls", cwd="sub") == "file\n"
    assert "does not exist" in error(session, "shell", command="ls", cwd="nowhere")


def test_sh_stands_in_for_a_missing_bash(sp, tmp_path):
    sp.env["PATH"] = path_with_only(tmp_path / "bin")
    assert output(sp.session(), "shell", command="echo $0") == "/bin/sh\n"


def test_a_command_gets_the_clients_environment_and_nothing_else_of_ours(sp):
    sp.env["VIRTUAL_ENV"] = "/the/users/own"
    sp.settings(providers={"default": "openai"})
    make_files(sp.home, {"credentials.json": '{"anthropic": "sk-a-stored-key-0123456789"}'})
    session = sp.session()
    env = dict(line.split("=", 1) for line in output(session, "shell", command="env").splitlines())
    assert env.keys() - sp.env.keys() <= {"PWD", "SHLVL", "_", "SNOWPEA_OWNER"}
    changed = {name: value for name, value in env.items() if value != sp.env.get(name, value)}
    assert changed == {"OPENAI_API_KEY": MASK} and env.keys() >= sp.env.keys()
    assert MASK not in env["SNOWPEA_OWNER"]
    probe = "import psutil, os; print(psutil.Process().num_fds() <= 4, os.getpgrp() == $$)"
    assert output(session, "shell", command=f'{sys.executable} -c "{probe}"') == "True True\n"
    assert output(session, "shell", command="trap; yes | head -1") == "y\n"


def test_a_child_that_keeps_the_pipes_does_not_keep_the_call(sp, session):
    text = output(session, "shell", command="sleep 600 & echo $! > child; echo ok")
    assert text == "ok\n[it left processes running, now known as p1]"
    assert runs(sp.project / "child")
    session.call("session.close")
    wait_until(lambda: not runs(sp.project / "child"))


def test_a_dead_child_that_nobody_reaps_is_not_taken_for_a_survivor(sp, session):
    make_files(sp.project, {"negligent.py": NEGLIGENT_PARENT})
    os.mkfifo(sp.project / "ready")
    assert output(session, "shell", command=f"{sys.executable} negligent.py & cat ready") == "ok"


def test_a_child_that_leaves_the_group_does_not_keep_the_call(sp, session, require):
    require(shutil.which("setsid"), "setsid")
    command = "setsid sh -c 'echo $$ > child; exec sleep 600' & echo ok"
    assert output(session, "shell", command=command).startswith("ok\n")
    assert runs(sp.project / "child")
    session.call("session.close")
    wait_until(lambda: not runs(sp.project / "child"))


def test_a_timeout_ends_the_whole_group_and_keeps_the_output(sp, session):
    polite = "(trap 'touch warned; exit' TERM; sleep 600 & wait) &"
    result = session.tool("shell", command=f"{polite} {STUBBORN}", timeout=1)
    assert result["output"] == "started\n"
    assert (sp.project / "warned").exists()
    assert "timed out after 1 s" in result["error"]
    wait_until(lambda: not runs(sp.project / "child"))


def test_an_interrupt_ends_the_whole_group(sp, session):
    start(sp, session, STUBBORN)
    assert runs(sp.project / "child")
    session.call("session.interrupt")
    assert reason_of(session.finish()) == "interrupted"
    wait_until(lambda: not runs(sp.project / "child"))


def test_commands_die_with_a_killed_worker_even_without_the_marker(sp, session):
    for name in ("one", "two"):
        command = f"echo $$ > {name}; exec env -i sleep 600"
        output(session, "shell", command=command, background=True)
    commands = [pid_in(sp.project / name) for name in ("one", "two")]
    worker = sp.worker_pid(session.id)
    family = [child.pid for child in psutil.Process(worker).children()]
    assert set(commands) < set(family)
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not any(map(alive, family)))
    wait_until(lambda: sp.worker_pid(session.id) != worker and not psutil.pid_exists(worker))
    assert "ended with its worker" in output(session, "process_list")


def test_commands_leave_no_descriptor_or_zombie_in_the_worker(sp, session):
    output(session, "shell", command="true")
    worker = psutil.Process(sp.worker_pid(session.id))
    before = worker.num_fds(), len(worker.children())
    session.calls(*[Call("shell", command="echo hi")] * 20, Call("shell", command="\0"))
    assert (worker.num_fds(), len(worker.children())) == before


def test_a_flood_is_capped_while_it_is_read(sp, session):
    flood = "echo the start; head -c 500000000 /dev/zero; echo the error"
    events = session.calls(Call("shell", command=flood))
    text = payloads(events, "tool.result")[0]["output"]
    assert len(text) <= 20_000
    assert text.startswith("[of 500000020 characters") and "the start\n" in text
    assert text.endswith("the error\n")
    assert all(peak_memory(each) < 200 << 20 for each in daemon_and_its_processes(sp))
    sent = payloads(events, "tool.progress")
    assert sum(len(each["chunk"]) for each in sent) == MAX_PROGRESS_CHARS
    assert [each["truncated"] for each in sent] == [False] * (len(sent) - 1) + [True]


def test_what_was_cut_can_be_paged_after_hibernation(sp):
    sp.settings(daemon={"hibernateSec": 0}, tools={"max_output_chars": 2000})
    session = sp.session()
    text = output(session, "shell", command="seq 1000")
    head, call_id, offset = re.match(r'(?s)(.*?)\[.*id="(.+)", offset=(\d+)', text).groups()
    assert text.endswith("999\n1000\n")
    wait_until(lambda: sp.worker_pid(session.id) is None)
    while offset:
        page, _, note = output(session, "process_output", id=call_id, offset=offset).partition("[")
        following = re.search(r"offset=(\d+)", note)
        head += page[: int(following[1]) - int(offset)] if following else page
        offset = following and following[1]
    assert head == "".join(f"{n}\n" for n in range(1, 1001))


def test_output_is_sent_while_the_command_runs(sp, session):
    os.mkfifo(sp.project / "go")
    start(sp, session, r"printf 'first\n\303' >&2; cat go; printf '\251' >&2")
    early = session.client.events_until("tool.progress")[-1]["payload"]
    assert (early["stream"], early["chunk"]) == ("stderr", "first\n")
    (sp.project / "go").write_text("second\n")
    late = {each["stream"]: each["chunk"] for each in payloads(session.finish(), "tool.progress")}
    assert late == {"stdout": "second\n", "stderr": "é"}  # whose bytes came apart


def test_a_command_without_output_sends_no_progress(session):
    assert progress(session, "sleep 0.1") == []


def test_a_secret_split_across_chunks_is_masked_everywhere(sp, session):
    os.mkfifo(sp.project / "go")
    start(sp, session, 'printf "is ${SERVICE_TOKEN:0:20}"; cat go; seq 10000')
    events = session.client.events_until("tool.progress")
    (sp.project / "go").write_text(SECRET[20:])
    events += session.finish()
    assert "".join(each["chunk"] for each in payloads(events, "tool.progress")).startswith(
        f"is {MASK}1\n"
    )
    [saved] = (sp.home / "outputs" / session.id).iterdir()
    assert SECRET[:20] not in str(events) + saved.read_text()
