"""Brings a source into a scratch folder, with the caller's git settings, proxy and authorities."""

import hashlib
import os
import tempfile

import httpx
import trio

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.front_matter import one_line
from snowpea.config.files import MAX_FILE_BYTES
from snowpea.config.network.transport import cause_in_words
from snowpea.config.network.url import is_web_address
from snowpea.workers.backends.local import LocalBackend, local_backend
from snowpea.workers.extensions.plugins.sources import Source
from snowpea.workers.extensions.plugins.trees import MAX_BYTES, unpack
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.running import capture
from snowpea.workers.web.download import HEADERS, Download, download

FETCH_SEC = 120
SILENCE_SEC = 15
MAX_REDIRECTS = 5
MAX_INDEX_BYTES = 16 * MAX_FILE_BYTES

Steps = list[list[str]]  # command lines


class Fetcher:
    def __init__(self, env: dict[str, str], scratch: str) -> None:
        self._env = env
        self._scratch = os.path.realpath(scratch)

    async def folder(self, source: Source) -> str:
        """The resolved top of the source's files, before its `folder` is applied."""
        if source.kind == "path" and await trio.Path(source.location).is_dir():
            return str(await trio.Path(source.location).resolve())
        place = tempfile.mkdtemp(dir=self._scratch)
        if source.kind == "git":
            await self._clone(source, place)
            return f"{place}/files"
        archive = await self._archive(source, trio.Path(place))
        return await trio.to_thread.run_sync(unpack, str(archive), f"{place}/files")

    async def _archive(self, source: Source, place: trio.Path) -> trio.Path:
        if source.kind == "path":
            if not await (archive := trio.Path(source.location)).is_file():
                raise ConfigError(f"there is no folder or archive at {source.location}")
        elif source.kind == "npm":
            pack = ["npm", "pack", "--ignore-scripts", "--loglevel=error", source.location]
            registry = [f"--registry={source.registry}"] if source.registry else []
            await self._run(source, [pack + registry], str(place), {})
            archive = next(iter(await place.iterdir()))
        else:
            data = await self.download(source.location, MAX_BYTES)
            if source.sha256 not in ("", hashlib.sha256(data).hexdigest()):
                raise ConfigError(f"{source.location} does not have the sha256 that is listed")
            await (archive := place / "archive").write_bytes(data)
        return archive

    async def download(self, url: str, limit: int, token: str = "") -> bytes:
        try:
            got = await self._follow(httpx.URL(url), limit, token)
            if got.response.is_success and not got.cut:
                return bytes(got.body)
            cause = got.cut or f"HTTP {got.response.status_code}"
        except (trio.TooSlowError, httpx.TimeoutException):
            cause = "no answer in time"
        except httpx.LocalProtocolError:  # whose message would quote it
            cause = "the token is not valid"
        except httpx.HTTPError as error:
            cause = cause_in_words(error)
        except (httpx.InvalidURL, ValueError) as error:
            cause = str(error)
        raise ConfigError(f"cannot fetch {url}: {cause}")

    async def _follow(self, start: httpx.URL, limit: int, token: str) -> Download:
        """Each address gets its own choice of proxy, and the token stays with the first host."""
        url, deadline = start, trio.current_time() + FETCH_SEC
        for _ in range(MAX_REDIRECTS + 1):
            if not is_web_address(url):
                raise ValueError("not an http or https URL")
            request = httpx.Request("GET", url, headers=HEADERS | {"accept": "*/*"})
            request.extensions["timeout"] = httpx.Timeout(SILENCE_SEC).as_dict()
            if token and url.netloc == start.netloc and url.scheme in (start.scheme, "https"):
                request.headers["authorization"] = f"Bearer {token}"
            if url.userinfo:
                request = next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
            got = await download(request, self._env, deadline, lambda _: limit)
            if not got.response.has_redirect_location:
                return got
            url = url.join(got.response.headers["location"])
        raise ValueError(f"it redirects more than {MAX_REDIRECTS} times")

    async def _clone(self, source: Source, place: str) -> None:
        await trio.Path(files := f"{place}/files").mkdir()
        env = {
            "GIT_DIR": f"{place}/git",
            "GIT_WORK_TREE": files,
            "GIT_INDEX_FILE": f"{place}/git/index",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
        }
        steps = [
            ["git", "init", "--quiet", "--template="],
            ["git", "fetch", "--quiet", "--depth=1", "--", source.location, source.ref or "HEAD"],
            ["git", "-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "FETCH_HEAD"],
        ]
        await self._run(source, steps, files, env)

    async def _run(self, source: Source, steps: Steps, cwd: str, env: dict[str, str]) -> None:
        async with local_backend(self._env | env) as backend:
            failure = await _first_failure(backend, steps, cwd)
        if failure:
            raise ConfigError(f"cannot fetch {source.location}: {failure}")


async def _first_failure(backend: LocalBackend, steps: Steps, cwd: str) -> str:
    try:
        for argv in steps:
            if (done := await capture(backend, argv, cwd, timeout=FETCH_SEC)).code:
                return one_line(done.stderr.decode(errors="replace"))[:500] or f"{argv[0]} failed"
    except (OSError, ToolError) as error:
        return str(error)
    return ""
