"""One Chromium with its Playwright driver, which cannot outlive the service."""

import asyncio
import os
import subprocess
import tempfile
from contextlib import suppress

import psutil
from playwright.async_api import (
    Browser,
    BrowserContext,
    CDPSession,
    Error,
    Playwright,
    async_playwright,
)

from snowpea.config.environment import login_environment
from snowpea.config.home import MARKER_VARIABLE
from snowpea.rpc.errors import RpcError
from snowpea.rpc.services.browser import Launch

LAUNCH_SEC = 60
GRACE_SEC = 3
WIDTH, HEIGHT = 1280, 800
NOWHERE = "snowpea.invalid"

ARGUMENTS = (
    # Only a session's guard leads out. Chromium's own requests go to a name that never resolves.
    f"--proxy-server=socks5://{NOWHERE}:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-auto-reload",
    # UDP would pass any proxy by. The headless shell has its own name for the switch.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    # Forms are otherwise described to Google, in the session's name.
    f"--autofill-server-url=https://{NOWHERE}/",
)

# Its input names a process group, and ends when the service lets go of the browser, or dies.
_WATCHER = """trap '' HUP INT TERM; read -r group; read -r _; [ "$group" ] && kill -KILL -"$group"
rm -rf "$0" || { sleep 1; rm -rf "$0"; }"""
_TEMPORARY = tempfile.gettempdir()


class Chromium:
    _browser: Browser
    _session: CDPSession

    def __init__(self) -> None:
        self._driver: Playwright | None = None
        self._folder = tempfile.mkdtemp(prefix="snowpea-", dir=_TEMPORARY)
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, self._folder],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            process_group=0,
        )

    @property
    def is_alive(self) -> bool:
        return self._driver is not None and self._browser.is_connected()

    async def start(self, launch: Launch) -> None:
        try:
            async with asyncio.timeout(LAUNCH_SEC):
                await self._start(launch)
        except BaseException as error:
            await self.stop()
            if isinstance(error, Error | TimeoutError):
                message = f"{launch.executable} did not start: {_cause(error)}"
                raise RpcError("service_failed", message) from None
            raise

    async def answers(self) -> bool:
        """If it does not, it is stopped."""
        try:
            await asyncio.wait_for(self._session.send("Browser.getVersion"), GRACE_SEC)
        except Exception:
            await self.stop()
        return self.is_alive

    async def new_context(self, guard_port: int) -> BrowserContext:
        return await self._browser.new_context(
            proxy={"server": f"socks5://127.0.0.1:{guard_port}", "bypass": "<-loopback>"},
            accept_downloads=False,
            viewport={"width": WIDTH, "height": HEIGHT},
        )

    async def stop(self) -> None:
        """Its profile is thrown away, so there is nothing for it to finish."""
        driver, self._driver = self._driver, None
        assert self._watcher.stdin
        self._watcher.stdin.close()
        await asyncio.to_thread(self._watcher.wait)
        if driver:
            with suppress(Exception):  # that it is dead already, in any of several types
                await asyncio.wait_for(driver.stop(), GRACE_SEC)

    async def _start(self, launch: Launch) -> None:
        os.environ["TMPDIR"] = self._folder  # where the driver puts the profile
        own = dict.fromkeys(("TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), self._folder)
        own[MARKER_VARIABLE] = os.environ.get(MARKER_VARIABLE, "")
        self._driver = await async_playwright().start()
        self._browser = await self._driver.chromium.launch(
            executable_path=launch.executable,
            headless=launch.headless,
            chromium_sandbox=os.geteuid() != 0,  # it refuses to sandbox root
            args=ARGUMENTS,
            env={**login_environment(), **dict(launch.env), **own},
        )
        self._session = await self._browser.new_browser_cdp_session()
        processes = (await self._session.send("SystemInfo.getProcessInfo"))["processInfo"]
        pid = next(each["id"] for each in processes if each["type"] == "browser")
        assert self._watcher.stdin
        # In a namespace of its own, as under Flatpak, that number is some other process's here.
        with suppress(psutil.Error):
            if psutil.Process() in psutil.Process(pid).parents():
                self._watcher.stdin.write(f"{os.getpgid(pid)}\n".encode())


def _cause(error: Exception) -> str:
    text = str(error)
    if "sandboxing failed" in text or "No usable sandbox" in text:
        return "its sandbox cannot work here; it needs user namespaces or its setuid helper"
    if "XServer" in text or "Missing X server" in text:
        return "there is no display; set browser.headless to true"
    said = [line.partition("[err] ")[2] for line in text.splitlines() if "[err] " in line]
    return (said or text.splitlines()[:1] or [f"no answer in {LAUNCH_SEC} s"])[-1][:500]
