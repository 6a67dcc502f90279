"""A home that has been lived in, with so much of everything."""

import contextlib
import shutil
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import apsw

from bench.growth import mcp_server, repository, samples
from bench.growth.remote import Remote
from bench.rig import PATIENCE_SEC, Client, Rig
from bench.scale import history
from bench.text import excerpt
from snowpea.client.launch import attach
from snowpea.config.models.vendors import VENDORS
from snowpea.scripted import Call, Reply
from tests.gateways.telegram import Telegram
from tests.media.conftest import DEVICES
from tests.skills.helpers import write

TENFOLD = 10
USUAL = {
    "files": 2000,
    "sessions": 200,  # of about 130 events each
    "turns": 20,  # in the long session
    "memories": 500,
    "jobs": 50,
    "skills": 30,
    "MCP tools": 50,
    "definitions": 20,
    "named agents": 10,
    "teams": 5,
    "bindings": 10,
    "rules": 20,
    "characters of a file": 50_000,
    "characters of a page": 50_000,
    "characters to speak": 400,
    "search results": 20,
    "bytes of a picture": 300_000,
    "bytes of a video": 2_000_000,
    "seconds of sound": 30,
    "skills of a plugin": 10,  # of ten files each
    "offers": 100,  # in a marketplace
    "tasks": 2,  # of a workflow
    "releases": 20,
}


class Onlooker(Client):
    def expect(self, method, **wanted):
        """The next notification or request of this name, whose params have these values."""
        self.connection.deadline = time.monotonic() + PATIENCE_SEC
        while True:
            message = self.connection.receive()
            if message["method"] == method and wanted.items() <= message["params"].items():
                return message


class LivedIn(Rig):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale
        self.workdir = str(self.account.project)
        self.env = self.account.env
        self.random = Random(0)
        self.model.models = [VENDORS["openai"].default_model]  # `doctor` looks for it
        self.remote = self.enter_context(Remote(self.random, self.count))
        self.telegram = self.enter_context(Telegram())
        self.server = [sys.executable, mcp_server.__file__, str(self.count("MCP tools"))]
        self.plugin = str(write(self.folder / "plugin", self.remote.plugin))
        self.sound = self.folder / "speech.wav"
        self.sound.write_bytes(self.remote.sound)

    def furnish(self):
        self._set_up_account()
        history.fill(self, self.count("sessions"))
        self._copy_usage()
        repository.fill(self.account, USUAL["files"] * TENFOLD, every=TENFOLD // self.scale)
        self._write_files()
        self._write_settings()
        with self.connect() as client:
            self._call_methods(client.call)
            self.long_session = self._hold_long_session(client)
        return self

    def connect(self):
        return Onlooker(attach(self.home), self.account)

    def count(self, kind):
        return USUAL[kind] * self.scale

    def prose(self, characters):
        return " ".join(excerpt(self.random, characters).split())

    def prompt(self, *calls):
        """One to which the model makes these calls, and then answers."""
        return self.errands.add(self.random, calls).prompt

    def small_repository(self):
        """A new one, of the same size in every home."""
        folder = write(Path(tempfile.mkdtemp(dir=self.folder)), {"notes.txt": "Notes.\n"})
        repository.commit_all(self.account, folder)
        return folder

    @contextlib.contextmanager
    def answering(self, respond):
        self.model.respond = respond
        try:
            yield
        finally:
            self.model.respond = self.errands.respond

    def summarizing(self):
        return self.answering(lambda request: Reply("They looked around."))

    def writing_instructions(self):
        writing = Reply(calls=[Call("write_file", path="AGENTS.md", content="Be brief.\n")])
        return self.answering(lambda request: Reply("Done.") if request.tool_results else writing)

    def _each(self, kind):
        return range(self.count(kind))

    def _set_up_account(self):
        """`snowpea service` must find stand-ins before the machine's own managers."""
        (programs := self.folder / "bin").mkdir()
        for name in ("systemctl", "loginctl"):
            (programs / name).symlink_to(shutil.which("true"))
        self.env["PATH"] = f"{programs}:{self.env['PATH']}"
        for setting in ("user.name Bench", "user.email bench@example.com", "gc.auto 0"):
            self.account.git("config", "--global", *setting.split())

    def _copy_usage(self):
        with contextlib.closing(apsw.Connection(self.home.database)) as database:
            database.execute(
                "INSERT OR IGNORE INTO usage SELECT key, day, provider, model, requests, input,"
                " cached, output, cost, unpriced FROM sessions, usage WHERE session = 1"
            )

    def _write_files(self):
        names = [f"skills/skill-{n}/SKILL.md" for n in self._each("skills")]
        names += [f"agents/role-{n}.md" for n in self._each("definitions")]
        files = {name: samples.definition(self.random) for name in names}
        server = {"command": self.server[0], "args": self.server[1:]}
        write(Path(self.home.path), files | {".mcp.json": {"mcpServers": {"records": server}}})

    def _write_settings(self):
        site = self.remote
        engine = {"provider": f"{site.url}/v1", "model": "any"}
        studio = {"command": sys.executable, "args": [mcp_server.__file__, "0", site.video]}
        self.configure(
            gateway={"telegram": {"base_url": self.telegram.url, "allowed_user_id": "123"}},
            daemon={"env": {name: self.env[name] for name in ("HOME", "PATH")}},
            web={"allowPrivate": [site.host]},
            search={"provider": "searxng", "urls": {"searxng": site.url}},
            media={"image": engine, "mcp": studio},
            audio={"stt": engine, "tts": engine, "recorder": DEVICES["recorder"]},
            skills={"registry": {"url": site.marketplace}},
            setup={"localServers": {"generic": self.env["OPENAI_BASE_URL"]}},
        )

    def _call_methods(self, call):
        here = {"workdir": self.workdir}
        for n in self._each("memories"):
            text = f"{n}: {self.prose(150)}"
            call("memory.write", text=text, namespace=f"project:{self.workdir}")
        for n in self._each("jobs"):
            call(
                "job.schedule", spec=f"in {n + 2}d", task="Go.", env=self.env, saveKey=True, **here
            )
        for n in self._each("named agents"):
            call("agent.create", name=f"keeper-{n}", description="Keeps watch.", named=True, **here)
        for n in self._each("teams"):
            call("team.create", name=f"team-{n}", agents=["role-0", "role-1"], use=False, **here)
        call("team.use", name="none", **here)
        for n in self._each("rules"):
            call("permission.allowlist.add", pattern=f"make target{n}", scope="always")
        bot = {"platform": "telegram", "credentialsRef": "telegram", "token": Telegram.TOKEN}
        for n in self._each("bindings"):
            call("gateway.bind", target={"new_session": here}, channelId=str(1000 + n), **bot)
        call("settings.set", patch={"gateway": {"telegram": {"enabled": True}}})
        call("mcp.reload", name="records", clientEnv=self.env, **here)

    def _hold_long_session(self, client):
        session = client.create()
        for _ in self._each("turns"):
            client.run(session, self.errands.add(self.random, [Call("list_dir", path=".")]))
        client.call("session.close", sessionId=session)
        return session
