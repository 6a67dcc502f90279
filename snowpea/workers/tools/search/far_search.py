"""Searching a remote tree with one command, where there is no ripgrep.

The far side sends the .gitignore files and every line that might match. Both are judged here,
so the answers are those of a local search.
"""

import os
import posixpath
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from importlib.resources import files

import trio

from snowpea.rpc.backend import Stream
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.files import is_binary
from snowpea.workers.tools.running import MAX_CAPTURED_BYTES, stopping
from snowpea.workers.tools.tree import Ignores, Tree, ignore_lines, parts_below, rules_in

_SIMPLE_RULE = re.compile(r"/?([\w.*-]+)/?")
_NUMBERED_LINE = re.compile(rb"^(\d+):(.*\n)", re.MULTILINE)

Lines = list[tuple[int, bytes]]


class FarSearch:
    def __init__(self, tree: Tree, grep: tuple[str, str], name: str) -> None:
        """`grep` is its options and pattern, both empty to list the files that match `name`."""
        self._tree = tree
        self._arguments = [*grep, name]
        self._rules: dict[str, bytes] = {}  # by folder
        self._inside: dict[str, Ignores | None] = {}  # None for a folder that is excluded

    async def files(self) -> AsyncGenerator[tuple[str, Lines], None]:
        """Absolute paths, depth first and by name, each with its numbered lines."""
        for guesses in (await self._probably_ignored(), []):
            self._inside.clear()
            skipped, binary = [], False
            async with aclosing(self._records(guesses)) as records:
                async for kind, path, content in records:
                    if kind == "R":
                        self._rules[posixpath.dirname(path)] = content
                    elif kind in "DF":
                        skipped.append((path, kind == "D"))
                    elif not all(self._excluded(*each) for each in skipped):
                        break  # a later rule brings one back in
                    elif kind == "E":
                        return
                    else:
                        skipped.clear()
                        if kind == "S":
                            binary = is_binary(content)
                        elif not (binary or self._excluded(path, False)):
                            yield (
                                path,
                                [(int(n), text) for n, text in _NUMBERED_LINE.findall(content)],
                            )

    async def _probably_ignored(self) -> list[str]:
        tree = self._tree
        own = await ignore_lines(tree.backend, tree.top, parts_below(tree.root, tree.top))
        tests = []
        for rule in (*tree.inherited, *own):
            if (found := _SIMPLE_RULE.fullmatch(rule)) and (rule[0] != "/" or "*" not in rule):
                test = ["-path", f"./{found[1]}"] if rule[0] == "/" else ["-name", found[1]]
                tests += ["-o", *test, *(["-type", "d"] if rule[-1] == "/" else [])]
        return tests

    def _excluded(self, path: str, is_folder: bool) -> bool:
        rules = self._rules_inside(posixpath.dirname(path))
        return not rules or rules.exclude(parts_below(path, self._tree.top), is_folder=is_folder)

    def _rules_inside(self, folder: str) -> Ignores | None:
        if folder not in self._inside:
            if folder == self._tree.root:
                rules: Ignores | None = Ignores(self._tree.inherited)
            elif self._excluded(folder, True):
                rules = None
            else:
                rules = self._inside[posixpath.dirname(folder)]
            if rules and (data := self._rules.get(folder)):
                rules = Ignores(rules_in(data, parts_below(folder, self._tree.top)), rules)
            self._inside[folder] = rules
        return self._inside[folder]

    async def _records(self, guesses: list[str]) -> AsyncGenerator[tuple[str, str, bytes], None]:
        mark, unread, complaint = os.urandom(6).hex(), bytearray(), bytearray()
        overflowed = False

        def take(stream: Stream, data: bytes) -> None:
            nonlocal overflowed
            overflowed |= len(unread) > MAX_CAPTURED_BYTES
            if stream == "stderr":
                complaint[:] = data
            elif not overflowed:
                unread.extend(data)

        script = files("snowpea.workers.tools.search").joinpath("far_search.sh").read_text()
        argv = ["sh", "-c", script, "sh", mark, *self._arguments, "-name", ".git", *guesses]
        root = self._tree.root
        async with stopping(await self._tree.backend.start(argv, root, take)) as process:
            ended = False
            while not ended:
                with trio.move_on_after(0.02):
                    await process.exited.wait()
                ended = process.exited.is_set() or overflowed
                whole = len(unread) if ended else max(unread.rfind(mark.encode()), 0)
                records = bytes(unread[:whole]).split(mark.encode())[1:]
                del unread[:whole]
                for record in filter(None, records):
                    name, _, content = record[1:].partition(b"\0")
                    yield chr(record[0]), posixpath.join(root, os.fsdecode(name[2:])), content
        if overflowed:
            raise ToolError("too many lines might match; name a folder, or spell out more text")
        raise ToolError(f"the search failed: {complaint.decode(errors='replace').strip()}")
