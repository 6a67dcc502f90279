"""Git repositories of real source trees: whatever is installed beside this Python."""

import itertools
import os
import shutil
import sysconfig
from pathlib import Path

TREES = [Path(sysconfig.get_path(name)) for name in ("purelib", "stdlib")]
MAX_FILE_BYTES = 100_000


def fill(account, files, every):
    """Commits each `every`-th of the first `files` files, so that all sizes have the same mix."""
    for source, name in itertools.islice(_files(), 0, files, every):
        (target := account.project / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        os.utime(target, (0, 1e9))  # git reads a file again while it is as young as the index
    commit_all(account, account.project)


def commit_all(account, folder):
    packed = "-c core.compression=0 -c core.bigFileThreshold=1"
    for command in ("init", f"{packed} add .", "commit --quiet -m Start"):
        account.git("-C", folder, *command.split())


def _files():
    """Without end: when the trees run out, they come again in another folder."""
    for number, tree in enumerate(itertools.cycle(TREES)):
        for path in tree.rglob("[!.]*"):
            if path.suffix != ".pyc" and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                yield path, Path(f"tree{number}", path.relative_to(tree))
