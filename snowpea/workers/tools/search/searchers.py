"""Two ways to search a tree that give the same answers: ripgrep, and our own for want of it."""

import marshal
import os
import posixpath
import re
import sys
from collections.abc import Callable
from contextlib import aclosing, closing
from typing import NamedTuple

import trio
from msgspec import Struct, field

from snowpea.rpc.backend import Stream
from snowpea.workers.backends.local import LocalBackend
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.running import capture, stopping
from snowpea.workers.tools.search import line_search
from snowpea.workers.tools.tree import Tree

_PIECE_BYTES = 1 << 20
_BATCH_BYTES = 8 << 20
_BATCH_LINES = 100_000
_BATCH_TIMEOUT_SEC = 20
_LIMITS_TO_SORT = 10

# Ripgrep's own reading of outer .gitignore files goes past the repository, so it is given ours.
_RIPGREP = (
    *("rg", "--no-config", "--no-messages", "--no-ignore-messages", "--null"),
    *("--hidden", "--glob=!.git", "--no-require-git", "--ignore-file=/dev/stdin"),
    *("--no-ignore-parent", "--no-ignore-dot", "--no-ignore-global", "--no-ignore-exclude"),
)
_RIPGREP_LINES = (
    *("--with-filename", "--no-heading", "--line-number", "--crlf", "--encoding=none"),
    *("--no-mmap", f"--max-columns={line_search.MAX_LINE_LENGTH}", "--max-columns-preview"),
)
_FILE_RECORD = re.compile(rb"([^\0]+)\0()()")
_LINE_RECORD = re.compile(
    rb"(?:[^\0]*: WARNING: stopped searching binary file[^\0\n]*\n)?([^\0]+)\0(\d+):([^\n]*)\n"
)
_PLAIN_NAME_PATTERN = re.compile(r"[\w.*-]+")


class Hit(NamedTuple):
    path: str
    line: int = 0
    text: str = ""


class Search(Struct):
    """Finds the first `limit` wanted files or, given a regular expression, lines in them."""

    nursery: trio.Nursery
    tree: Tree
    wanted: Callable[[str], bool]
    name_patterns: list[str]  # if there are any, every wanted file's name matches one
    limit: int
    remote: bool
    regex: str | None = None
    ignore_case: bool = False
    hits: list[Hit] = field(default_factory=list)  # so far, should the search be cancelled
    _batch: list[line_search.Piece] = field(default_factory=list)
    _batch_bytes: int = 0

    async def run(self) -> None:
        if await self.tree.backend.which("rg") and await self._run_ripgrep():
            return
        await (self._sift_far() if self.remote and not self.tree.root_is_file else self._walk())
        if self.regex is not None and not self._full:
            await self._match_batch()

    async def _walk(self) -> None:
        async with aclosing(self.tree.files()) as files:
            async for path in files:
                if self._full:
                    return
                if not self.wanted(path):
                    continue
                if self.regex is None:
                    self.hits.append(Hit(path))
                else:
                    await self._add_to_batch(path)

    async def _sift_far(self) -> None:
        from snowpea.workers.tools.search.far_search import FarSearch
        from snowpea.workers.tools.search.loose_pattern import loosened

        grep = loosened(self.regex, ignore_case=self.ignore_case) if self.regex else ("", "")
        name = self._plain_names[0] if len(self._plain_names) == 1 else "*"
        enough = self.limit
        async with aclosing(FarSearch(self.tree, grep, name).files()) as files:
            async for path, lines in files:
                if not self.wanted(path):
                    continue
                if self.regex is None:
                    self.hits.append(Hit(path))
                self._batch += ((path, number, text) for number, text in lines)
                if len(self._batch) >= enough:
                    await self._match_batch()
                    enough = min(enough * 4, _BATCH_LINES)
                if self._full:
                    return

    @property
    def _plain_names(self) -> list[str]:
        """The patterns of names, if other programs read them all as we do."""
        plain = all(map(_PLAIN_NAME_PATTERN.fullmatch, self.name_patterns))
        return self.name_patterns if plain else []

    @property
    def _full(self) -> bool:
        return len(self.hits) >= self.limit

    async def _run_ripgrep(self) -> bool:
        """Whether it could. It refuses look-around and back-references, which our own way has.

        To sort, it uses one core only, which pays when hits are so many that it soon has enough.
        """
        most = self.limit * _LIMITS_TO_SORT
        try:
            could = await self._read_ripgrep("--sort=none", most)
            if len(self.hits) >= most:
                self.hits.clear()
                could = await self._read_ripgrep("--sort=path", self.limit)
            return could
        finally:
            self.hits.sort(key=lambda hit: os.fsencode(hit.path).split(b"/"))
            del self.hits[self.limit :]

    async def _read_ripgrep(self, order: str, enough: int) -> bool:
        tree = self.tree
        record = _FILE_RECORD if self.regex is None else _LINE_RECORD
        unparsed = b""
        complained = False
        reading = trio.CancelScope()

        def take(stream: Stream, data: bytes) -> None:
            nonlocal unparsed, complained
            if stream == "stderr":
                complained = True
                return
            unparsed += data
            done = 0
            while len(self.hits) < enough and (found := record.match(unparsed, done)):
                done = found.end()
                path = posixpath.join(tree.top, os.fsdecode(found[1]).removeprefix("./"))
                if self.wanted(path):
                    text = found[3].removesuffix(b"\r").decode(errors="replace")
                    self.hits.append(Hit(path, int(found[2] or 0), text))
            unparsed = unparsed[done:]
            if len(self.hits) >= enough:
                unparsed = b""
                reading.cancel()

        rules = os.fsencode("\n".join([*tree.inherited, ""]))
        process = await tree.backend.start(self._ripgrep_argv(order), tree.top, take, stdin=rules)
        async with stopping(process):
            with reading:
                await process.exited.wait()
        return bool(self.hits) or (not complained and process.code in (0, 1, 2))

    def _ripgrep_argv(self, order: str) -> list[str]:
        argv = [*_RIPGREP, order]
        # A file type narrows the search, whereas --glob would bring ignored files back in.
        if self._plain_names:
            argv += [*(f"--type-add=wanted:{each}" for each in self.name_patterns), "--type=wanted"]
        if self.regex is None:
            argv.append("--files")
        else:
            case = "--ignore-case" if self.ignore_case else "--case-sensitive"
            argv += [*_RIPGREP_LINES, case, f"--max-count={self.limit}", "--regexp", self.regex]
        return [*argv, "--", f"./{self.tree.root.removeprefix(self.tree.top).lstrip('/')}"]

    async def _add_to_batch(self, path: str) -> None:
        """Queue a file in runs of whole lines, up to where it proves binary or unreadable."""
        offset, line, more = 0, 1, True
        while more and not self._full:
            try:
                data = await self.tree.backend.read(path, offset, _PIECE_BYTES)
            except OSError:
                return
            if not data or b"\0" in data:
                return
            if more := len(data) == _PIECE_BYTES:
                data = data[: data.rfind(b"\n") + 1 or None]
            self._batch.append((path, line, data))
            self._batch_bytes += len(data)
            offset += len(data)
            line += data.count(b"\n")
            if self._batch_bytes >= _BATCH_BYTES:
                await self._match_batch()

    async def _match_batch(self) -> None:
        task = self.regex, self.ignore_case, self.limit - len(self.hits), self._batch
        self._batch, self._batch_bytes = [], 0
        argv = [sys.executable, "-I", "-S", "-W", "ignore", line_search.__file__]
        # This is the worker's own interpreter, wherever the files are.
        with closing(LocalBackend(self.nursery, dict(os.environ))) as here:
            try:
                done = await capture(
                    here, argv, "/", timeout=_BATCH_TIMEOUT_SEC, stdin=marshal.dumps(task)
                )
            except ToolError:
                raise ToolError("the pattern takes too long to match; simplify it") from None
        if done.code:
            raise ToolError(done.stderr.decode(errors="replace").strip() or "the search was killed")
        self.hits += map(Hit._make, marshal.loads(done.stdout))
