"""A worktree's ignored files, which no commit holds and git would delete with it."""

import fnmatch
import os
import re
from collections.abc import Sequence

from snowpea.config.paths import is_within
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.paths import printable
from snowpea.workers.tools.repository import WRITE_TIMEOUT_SEC
from snowpea.workers.tools.running import capture
from snowpea.workers.workflows.git import Git

NAMED_FILES = 5

# Tools make these again, and keeping them could cost gigabytes for each worker.
_CACHES = (
    *("__pycache__", "*.pyc", "*.egg-info", ".*_cache", ".coverage", ".hypothesis"),
    *(".venv", "venv", ".tox", ".nox", "node_modules", ".next", ".turbo", "*.tsbuildinfo"),
    *(".gradle", "*.o", "*.class", ".DS_Store"),
)
_CACHE = re.compile("|".join(map(fnmatch.translate, _CACHES)))
_MOVE_EACH = 'for f; do mkdir -p "$0/${f%/*}" && mv "$f" "$0/$f" || exit; done'


async def set_aside(worktree: Git, wanted: Sequence[str]) -> str:
    """Move all but caches to a folder beside it. Says where they are, if there were any.

    The `wanted` ones move even out of a cache.
    """
    names = [name for name in await worktree.all_ignored() if not _is_cache(name)]
    names += [name for name in wanted if not is_within(name, *names)]
    if not names:
        return ""
    folder = f"{worktree.top}.ignored"
    done = await capture(
        worktree.backend,
        ["xargs", "-0", "sh", "-c", _MOVE_EACH, folder],
        worktree.top,
        timeout=WRITE_TIMEOUT_SEC,
        stdin=b"".join(os.fsencode(f"./{name.removesuffix('/')}\0") for name in names),
    )
    if done.code:
        complaint = done.stderr.decode(errors="replace").strip()[:500]
        raise ToolError(f"not all its ignored files could be moved to {folder}: {complaint}")
    more = f" and {len(names) - NAMED_FILES} more" if len(names) > NAMED_FILES else ""
    listed = printable(", ".join(names[:NAMED_FILES]))
    return f"Files that git ignores are kept in {folder}: {listed}{more}"


def _is_cache(name: str) -> bool:
    parts = name.split("/")
    is_build_folder = parts[-2:] == ["target", ""]  # a plain word, so only if ignored as a whole
    return is_build_folder or any(map(_CACHE.match, parts))
