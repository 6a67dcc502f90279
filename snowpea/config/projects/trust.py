"""The home's record of what the user has trusted in each project."""

import functools
import hashlib
import os
from contextlib import suppress

import msgspec

from snowpea.config.errors import ConfigError
from snowpea.config.files import read_document, write_document
from snowpea.config.home import Home

KEPT_DIGESTS = 1024  # for each project: it has many files, and its worktrees and branches differ
CONTAINED = "contained"  # in the home: a mark for each folder whose default backend was docker


def digest_of(root: str, path: str, wants: list[str], *unshown: object) -> str:
    content = [os.path.relpath(path, root), wants, *unshown]
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()


class Trust:
    """For one look at a project. The record is read when it is first needed, and only then."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def covers(self, root: str, digest: str) -> bool:
        return digest in self._digests.get(identity_of(root), ())

    @functools.cached_property
    def _digests(self) -> dict[str, list[str]]:
        return _trusted_digests(self._home)


def grant_trust(home: Home, root: str, digests: list[str]) -> None:
    with suppress(FileNotFoundError):
        for name in set(digests).intersection(os.listdir(f"{home.path}/{CONTAINED}")):
            os.remove(f"{home.path}/{CONTAINED}/{name}")
    known, identity = _trusted_digests(home), identity_of(root)
    kept = [digest for digest in known.get(identity, []) if digest not in digests]
    write_document(home.trust, known | {identity: [*kept, *digests][-KEPT_DIGESTS:]})


def revoke_trust(home: Home, root: str) -> None:
    known = _trusted_digests(home)
    if known.pop(identity_of(root), None):
        write_document(home.trust, known)


def _trusted_digests(home: Home) -> dict[str, list[str]]:
    try:
        return msgspec.convert(read_document(home.trust), dict[str, list[str]])
    except msgspec.ValidationError as error:
        raise ConfigError(f"{home.trust}: {error}") from None


def identity_of(root: str) -> str:
    """The main checkout of a worktree, provided that it acknowledges that worktree."""
    private = _pointer(f"{root}/.git", "gitdir: ")
    if private and _pointer(f"{private}/gitdir") == f"{root}/.git":
        common, worktrees = os.path.split(os.path.dirname(private))
        if worktrees == "worktrees":
            return common.removesuffix("/.git")
    return root


def _pointer(path: str, prefix: str = "") -> str | None:
    """Where one of git's one-line files points."""
    if not os.path.isfile(path):
        return None
    with open(path, encoding="utf-8", errors="replace") as file:
        target = file.readline(4096).rstrip("\r\n").removeprefix(prefix).replace("\0", "")
    return os.path.realpath(os.path.join(os.path.dirname(path), target))
