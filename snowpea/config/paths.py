"""Comparing absolute paths as text. No link is followed, so they may be of any machine."""


def below(folder: str, path: str) -> str | None:
    """The part of `path` after `folder`: "" for the folder itself, None for a path outside."""
    prefix = folder.rstrip("/") + "/"
    return path[len(prefix) :] if (path + "/").startswith(prefix) else None


def is_within(path: str, *folders: str) -> bool:
    """Whether it is one of these folders, or below one."""
    return any(below(folder, path) is not None for folder in folders)
