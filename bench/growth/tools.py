"""A round of the tools, each timed as what it adds to a plain turn."""

import re
import shutil

from bench.growth.conversation import FIRST, PLAIN, conversation
from bench.growth.remote import PLUGIN
from bench.text import CODE, excerpt
from tests.gateways.telegram import Telegram

QUERY = "the value of an expression"


def use_all(home, watch):
    for kit in (_repository, _long_files, _processes, _records, _skills, _web, _browser, _media):
        with conversation(home, watch) as talk:
            talk.turn(FIRST)
            talk.turn(PLAIN)
            kit(home, talk)


def _repository(home, talk):
    talk.use("list_dir", path=".")
    talk.use("glob", pattern="**/*.toml")
    talk.use("grep", pattern="snowdrop")
    notes = f"notes-{home.random.getrandbits(32):x}.txt"
    talk.use("write_file", path=notes, content=f"First.\n{home.prose(2000)}\n")
    talk.use("read_file", path=notes)
    talk.use("edit_file", path=notes, old="First.\n", new="Second.\n")
    talk.use("shell", command=f"echo Third. >> {notes}")
    talk.use("git_status")
    talk.use("git_diff")
    talk.use("git_commit", message="Add notes", paths=[notes])
    talk.use("git_log", count=1)


def _long_files(home, talk):
    (folder := home.account.project / "long").mkdir()
    code = excerpt(home.random, home.count("characters of a file"), CODE)
    (folder / "code.py").write_text(f"{code}\nsnowdrop = 1\n")
    talk.use("read_file of a long file", path="long/code.py")
    talk.use(
        "edit_file of a long file", path="long/code.py", old="snowdrop = 1", new="snowdrop = 2"
    )
    talk.use("shell with long output", command="cat long/code.py")
    talk.use("write_file of a long file", path="long/copy.py", content=code)
    shutil.rmtree(folder)


def _processes(home, talk):
    process = talk.use("shell in the background", command="sleep 60", background=True).split()[1]
    talk.use("process_list")
    talk.use("process_output", id=process)
    talk.use("process_kill", id=process)
    talk.use("todo_write", tasks=[{"text": "Look around", "status": "pending"}])
    talk.ask()
    talk.use("delegate_task", task=home.prompt(), agent="role-0")


def _records(home, talk):
    memory = talk.use("memory_write", text=home.prose(150)).split()[2]
    talk.use("memory_search", query=QUERY)
    talk.use("memory_forget", id=memory)
    talk.use("conversation_search", query=QUERY)
    job = re.search(r"\bj\w*-\w+", talk.use("schedule_create", spec="in 1w", task="Go."))[0]
    talk.use("schedule_list")
    talk.use("schedule_cancel", id=job)
    talk.use("send_message", channel=f"telegram:{Telegram.CHAT}", text="Done.")
    talk.use("tool_search", query="fetch a record")
    talk.use("tool_use", tool="mcp__records__fetch_0", arguments='{"key": "first"}')


def _skills(home, talk):
    talk.use("skill_list")
    talk.use("skill_view", name="skill-0")
    talk.use("skill_search", query="expression")
    talk.use("skill_install", spec=home.remote.archive)
    talk.turn("turn after an install")
    talk.use("skill_view from a plugin", name=f"{PLUGIN}:step-0")
    talk.use("skill_remove", name=PLUGIN)


def _web(home, talk):
    talk.use("web_search", query=QUERY)
    for kind, url in home.remote.pages.items():
        talk.use(f"web_extract of {kind}", url=url)


def _browser(home, talk):
    talk.use("browser_navigate first", url=home.remote.blank)
    for kind in ("table", "article"):
        talk.use(f"browser_navigate to {kind}", url=home.remote.pages[kind])
    talk.use("browser_snapshot")
    talk.use("browser_type", selector="#name", text="Ada")
    talk.use("browser_click", selector="#send")
    talk.use("browser_scroll")
    talk.use("browser_console")
    talk.use("browser_screenshot")


def _media(home, talk):
    talk.use("video_generate", prompt="Peas")
    talk.use("music_generate", prompt="Peas")
    talk.use("text_to_speech", text=home.prose(home.count("characters to speak")))
    talk.use("transcribe_audio", path=str(home.sound))
    talk.use("image_generate", prompt="A pea")
