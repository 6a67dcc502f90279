"""One container, from its creation to its removal."""

import hashlib
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import trio

from snowpea.config.errors import ConfigError
from snowpea.config.integrations.backends import DockerConfig
from snowpea.config.projects.project import mark_contained
from snowpea.rpc.services.remote import Place
from snowpea.services.backends.remote import Tenant
from snowpea.services.docker import kit
from snowpea.services.docker.engine import Engine, in_thread
from snowpea.services.docker.mounts import check_way_home, mounts, shared_folders
from snowpea.services.docker.repository import remove_redirection
from snowpea.services.docker.stream import Attachment
from snowpea.services.shell.channel import quote

SET_UP_SEC = 300  # it may have to install git


class Container:
    place: Place  # once it has started, like the user
    _user: str

    def __init__(self, config: DockerConfig, tenant: Tenant) -> None:
        self.running = False
        self._config = config
        self._tenant = tenant
        self._engine: Engine | None = None
        self._id: str | None = None
        self._lifeline: Attachment | None = None

    async def start(self) -> None:
        tenant = self._tenant
        workdir = await trio.to_thread.run_sync(self._workdir)
        home = hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{tenant.home.path}")).hexdigest()
        engine = self._engine = await in_thread(Engine, tenant.env, home[:32], abandon=True)

        def progress(text: str) -> None:
            trio.from_thread.run_sync(tenant.report.progress, text)

        await in_thread(engine.provide, self._config.image, progress, abandon=True)
        lifeline = await in_thread(self._launch, engine, workdir)
        self._user, user_home = await self._until_ready(lifeline)
        root = tenant.root if workdir.is_relative_to(tenant.root) else str(workdir)
        self.place = Place(str(workdir), root, user_home, "Linux")
        self.running = True
        tenant.nursery.start_soon(self._watch, lifeline)

    async def execute(self, argv: Sequence[str]) -> Attachment:
        assert self._engine and self._id
        script = f"""umask {self._tenant.umask:03o}; export HOME={quote(self.place.user_home)}
            export PATH="{kit.KIT}/first:$PATH:$HOME/.local/bin:{kit.KIT}/last"
            exec {quote(*argv)}"""
        return await in_thread(self._engine.execute, self._id, ["sh", "-c", script], self._user)

    async def remove(self) -> None:
        self.running = False
        if self._engine and self._id:
            with suppress(OSError):  # then the end of its lifeline removes it
                await in_thread(self._engine.remove, self._id, abandon=True)
        if self._lifeline:
            await self._lifeline.aclose()
        if self._engine:
            self._engine.api.close()
        remove_redirection(Path(self._tenant.root))

    def _workdir(self) -> Path:
        given = self._config.workdir or "."
        if given.partition("/")[0] == "~":
            given = self._tenant.env.get("HOME", "~") + given[1:]
        workdir = Path(os.path.realpath(Path(self._tenant.workdir, given)))
        if not workdir.is_dir():
            raise OSError(f"docker: the workdir {workdir} is not a directory")
        return workdir

    def _launch(self, engine: Engine, workdir: Path) -> Attachment:
        config, tenant, root = self._config, self._tenant, Path(self._tenant.root)
        folders = shared_folders(workdir, root, tenant.home)
        check_way_home(folders, tenant.env)
        try:
            mark_contained(tenant.home, tenant.root, tenant.workdir)
        except ConfigError as error:
            raise OSError(str(error)) from None
        owned = os.getuid() in (0, workdir.stat().st_uid)
        ids = "" if owned else f"{os.getuid()}:{os.getgid()}"
        needs_git = "yes" if (root / ".git").exists() else ""
        self._id = engine.create(
            f"snowpea-{tenant.session_id}",
            config.image,
            entrypoint=["sh", f"{kit.KIT}/keeper"],
            command=[str(workdir), ids, needs_git],
            user="0:0",
            stdin_open=True,
            use_config_proxy=False,
            healthcheck={"test": ["NONE"]},
            host_config=engine.api.create_host_config(
                mounts=mounts(folders, Path(tenant.home.path)),
                init=True,
                auto_remove=True,
                mem_limit=config.memory,
                memswap_limit=config.memory,
                nano_cpus=round(config.cpus * 1e9) if config.cpus else None,
                network_mode=config.network,
            ),
        )
        engine.api.put_archive(self._id, "/", kit.archive(tenant.env, root, [root, *folders]))
        self._lifeline = engine.attach(self._id)
        engine.api.start(self._id)
        return self._lifeline

    async def _until_ready(self, lifeline: Attachment) -> tuple[str, str]:
        """The user's ids and home, as the keeper announces them."""
        complaint = ""
        with trio.move_on_after(SET_UP_SEC):
            while received := await lifeline.receive():
                for line in received[1].decode(errors="replace").splitlines():
                    match line.split():
                        case ["ready", ids, home]:
                            return ids, home
                        case ["progress", *words]:
                            self._tenant.report.progress(" ".join(words))
                        case _:
                            complaint = f": {line}"
        raise OSError(f"docker: {self._config.image} did not start; it needs a sh{complaint}")

    async def _watch(self, lifeline: Attachment) -> None:
        while await lifeline.receive():
            pass
        self.running = False
