"""The hosts on the way to a backend, as its keys and the session's `~/.ssh/config` give them."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from asyncssh.config import SSHClientConfig
from msgspec import Struct

from snowpea.config.integrations.backends import SshConfig

MAX_JUMPS = 8
DEFAULT_KEYS = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
SYSTEM_KNOWN_HOSTS = "/etc/ssh/ssh_known_hosts"

_VARIABLES = ("HOME", "PATH", "SSH_AUTH_SOCK")


class _Config(SSHClientConfig):
    """Leaves a ProxyCommand whole, and its variables to the shell, as ssh does."""

    _handlers = SSHClientConfig._handlers | {
        "proxycommand": ("ProxyCommand", SSHClientConfig._set_string)
    }

    def _expand_val(
        self, value: str, check_shell_unsafe: bool = False, expand_env: bool = True
    ) -> str:
        return super()._expand_val(value, check_shell_unsafe, expand_env and not check_shell_unsafe)


class Hop(Struct, frozen=True):
    host: str
    port: int
    user: str
    known_as: str  # in known_hosts
    known_hosts: list[str]  # an approved key goes to the first
    keys: list[str]
    only_these_keys: bool
    agent: str | None
    proxy_command: str | None

    def __str__(self) -> str:
        return f"{self.user}@{self.host}:{self.port}"


def hops_to(target: SshConfig, env: dict[str, str]) -> list[Hop]:
    """The jump hosts, and then the target."""
    with _environment(env):
        try:
            return _hops(target, MAX_JUMPS)
        except ValueError as error:
            raise OSError(f"cannot use ~/.ssh/config: {error}") from None


def _hops(target: SshConfig, jumps_left: int, follows_a_jump: bool = False) -> list[Hop]:
    if jumps_left < 0:
        raise ValueError("its jump hosts form a loop")
    options = _options(target)
    jumps = "" if follows_a_jump else options.get("ProxyJump") or ""
    hops: list[Hop] = []
    for jump in filter(None, jumps.split(",")):
        url = urlsplit(f"ssh://{jump.strip().removeprefix('ssh://')}")
        if not url.hostname:
            raise ValueError(f"the jump host {jump!r} has no name")
        # `hostname` is in lower case, which an alias need not be.
        start = url.netloc.lower().rindex(url.hostname)
        name = url.netloc[start : start + len(url.hostname)]
        config = SshConfig(name, url.port, url.username, known_hosts=target.known_hosts)
        hops += _hops(config, jumps_left - 1, follows_a_jump=bool(hops))
    return [*hops, _hop(target, options)]


def _options(target: SshConfig) -> Any:
    paths = [path] if os.path.exists(path := _expanded("~/.ssh/config")) else []
    given = (_local_user(), target.user or (), target.host, target.port or (), (), ())
    options: Any = _Config.load(None, paths, False, False, False, *given)
    if options.has_match_final():
        return _Config.load(options, paths, True, False, True, *given)
    return options


def _hop(target: SshConfig, options: Any) -> Hop:
    host, port = options.get("Hostname", target.host), options.get("Port", 22)
    files = [target.known_hosts] if target.known_hosts else options.get("UserKnownHostsFile")
    keys = [target.key] if target.key else options.get("IdentityFile") or DEFAULT_KEYS
    if target.key and not os.path.isfile(_expanded(target.key)):
        raise OSError(f"the key {_expanded(target.key)} does not exist")
    agent = options.get("IdentityAgent", "SSH_AUTH_SOCK")
    if agent and agent.lstrip("$") == "SSH_AUTH_SOCK":
        agent = os.environ.get("SSH_AUTH_SOCK")
    return Hop(
        host=host,
        port=port,
        user=options.get("User") or _local_user(),
        known_as=options.get("HostKeyAlias") or (host if port == 22 else f"[{host}]:{port}"),
        known_hosts=[*map(_expanded, files or ["~/.ssh/known_hosts"]), SYSTEM_KNOWN_HOSTS],
        keys=[*map(_expanded, keys)],
        only_these_keys=bool(target.key or options.get("IdentitiesOnly")),
        agent=_expanded(agent) if agent else None,
        proxy_command=options.get("ProxyCommand"),
    )


def _expanded(path: str) -> str:
    """A relative path is taken from the home, since the daemon has no directory of its own."""
    return os.path.join(os.path.expanduser("~"), os.path.expanduser(path))


def _local_user() -> str:
    with suppress(KeyError):
        return pwd.getpwuid(os.getuid()).pw_name
    return "nobody"


@contextmanager
def _environment(env: dict[str, str]) -> Iterator[None]:
    """asyncssh takes `~` and variables from the process, which serves many sessions."""
    own = dict(os.environ)
    os.environ.update({name: env[name] for name in _VARIABLES if name in env})
    try:
        yield
    finally:
        for name in _VARIABLES:
            if name in own:
                os.environ[name] = own[name]
            else:
                os.environ.pop(name, None)
