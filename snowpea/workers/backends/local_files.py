"""Reading that never hangs, and writing that changes nothing but a file's content."""

import errno
import os
import shutil
import stat

from snowpea.rpc.backend import FileChangedError

_BLOCK_BYTES = 1 << 16
# The folder is closed to us, the owner cannot be kept, or the file is a mount point.
_CANNOT_SWAP = (errno.EACCES, errno.EPERM, errno.EINVAL, errno.EROFS, errno.EBUSY, errno.EXDEV)


def read_file(path: str, offset: int, limit: int) -> bytes:
    # Looking first matters: merely opening a FIFO or a device has effects.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(f"{path!r} is not a regular file")
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        blocks = []
        while limit > 0 and (block := os.pread(descriptor, min(limit, _BLOCK_BYTES), offset)):
            blocks.append(block)
            offset += len(block)
            limit -= len(block)
        return b"".join(blocks)
    finally:
        os.close(descriptor)


def staging_path(path: str) -> str:
    return f"{os.path.dirname(path)}/.snowpea-{os.urandom(6).hex()}.tmp"


def write_if_unchanged(
    path: str, staged: str, data: bytes, replacing: bytes | None, new_mode: int
) -> None:
    current = read_file(path, 0, len(replacing or b"") + 1) if os.path.lexists(path) else None
    if current != replacing:
        raise FileChangedError(f"{path!r} was changed by something else")
    if current is None:
        _swap_in(path, staged, data, new_mode, None)
        return
    # Opening it first makes a read-only file refuse, which a rename would not.
    with open(path, "r+b", buffering=0) as file:
        status = os.fstat(file.fileno())
        if status.st_nlink == 1:
            try:
                _swap_in(path, staged, data, 0o600, status)
                return
            except OSError as error:
                if error.errno not in _CANNOT_SWAP:
                    raise
        _overwrite(file.fileno(), data, len(current))


def _swap_in(path: str, staged: str, data: bytes, mode: int, old: os.stat_result | None) -> None:
    descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        _write_at(descriptor, data, 0)
        if old:
            os.fchown(descriptor, old.st_uid, old.st_gid)
            shutil.copystat(path, staged)  # the mode, and extended attributes such as ACLs
            os.utime(descriptor)
        os.replace(staged, path)
    except BaseException:
        os.unlink(staged)
        raise
    finally:
        os.close(descriptor)


def _overwrite(descriptor: int, data: bytes, old_size: int) -> None:
    # Growing comes first, so that a full disk is met while the old content is whole.
    try:
        _write_at(descriptor, data[old_size:], old_size)
    except OSError:
        os.ftruncate(descriptor, old_size)
        raise
    _write_at(descriptor, data[:old_size], 0)
    os.ftruncate(descriptor, len(data))


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    written = 0
    while written < len(data):
        written += os.pwrite(descriptor, memoryview(data)[written:], offset + written)
