"""Copying and unpacking a stranger's files, so that none lands or leads outside its folder."""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.plugins import inside
from snowpea.config.paths import is_within

MAX_FILES = 20_000
MAX_BYTES = 200 * 2**20
MAX_DEPTH = 40

_UNREADABLE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, RuntimeError, ValueError),  # cut short, encrypted, or with odd names
)


class _Writer:
    def __init__(self) -> None:
        self._files = self._bytes = 0

    def count(self, size: int = 0) -> None:
        self._files, self._bytes = self._files + 1, self._bytes + size
        if self._files > MAX_FILES or self._bytes > MAX_BYTES:
            raise ConfigError(f"a plugin may have {MAX_FILES} files and {MAX_BYTES >> 20} MiB")

    def write(self, path: str, content: IO[bytes], size: int, mode: int) -> None:
        self.count(size)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with content, open(path, "wb") as file:
            shutil.copyfileobj(content, file)
        os.chmod(path, 0o755 if mode & stat.S_IXUSR else 0o644)


def copy_tree(source: str, target: str, boundary: str, home: str) -> None:
    """A link within `source` stays one. What a link reaches elsewhere in `boundary` is copied."""
    writer = _Writer()

    def copy(path: str, to: str, depth: int) -> None:
        real, name = os.path.realpath(path), os.path.relpath(to, target)
        if not is_within(real, boundary):
            raise ConfigError(f"the link {name} leads outside the plugin")
        if depth > MAX_DEPTH:
            raise ConfigError(f"the plugin's folders are nested deeper than {MAX_DEPTH} levels")
        if os.path.islink(path) and is_within(real, source):
            writer.count()
            twin = os.path.join(target, os.path.relpath(real, source))
            os.symlink(os.path.relpath(twin, os.path.dirname(to)), to)
        elif os.path.isfile(real):
            status = os.stat(real)
            with open(real, "rb") as file:
                writer.write(to, file, status.st_size, status.st_mode)
        elif os.path.isdir(real) and real != home:
            writer.count()
            os.mkdir(to)
            for each in set(os.listdir(real)) - {".git"}:
                copy(f"{real}/{each}", f"{to}/{each}", depth + 1)

    copy(source, target, 0)


def unpack(archive: str, folder: str) -> str:
    """Returns the top of what it held, which is often one folder down."""
    writer = _Writer()
    os.mkdir(folder)
    try:
        for name, content, size, mode in _members(archive):
            if content is None:
                raise ConfigError(f"the archive's {name!r} is a link or a device")
            writer.write(inside(folder, name), content, size, mode)
    except _UNREADABLE:
        raise ConfigError("that is not a readable zip or tar archive") from None
    names = set(os.listdir(folder)) - {"__MACOSX"}
    only = names.pop() if len(names) == 1 else ".claude-plugin"
    is_wrapper = only not in (".claude-plugin", "skills", "commands", "agents", "hooks")
    return f"{folder}/{only}" if is_wrapper and os.path.isdir(f"{folder}/{only}") else folder


def _members(archive: str) -> Iterator[tuple[str, IO[bytes] | None, int, int]]:
    """All but folders: the name, the content if it is a plain file, the size and the mode."""
    if not tarfile.is_tarfile(archive):  # first, as a tar that holds a zip passes for one
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                mode = entry.external_attr >> 16
                if not entry.is_dir():
                    content = None if stat.S_ISLNK(mode) else zipped.open(entry)
                    yield entry.filename, content, entry.file_size, mode
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if not member.isdir():
                content = tar.extractfile(member) if member.isfile() else None
                yield member.name, content, member.size, member.mode
