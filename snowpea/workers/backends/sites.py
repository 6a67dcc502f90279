"""Keeps a session's workspace, policy and gate on the backend that the user has chosen."""

from typing import TYPE_CHECKING, cast

import trio
from msgspec.structs import replace

from snowpea.config.permissions.rules import Policy, Rule
from snowpea.rpc import pipe
from snowpea.rpc.backend import Backend
from snowpea.rpc.errors import RpcError
from snowpea.workers.backends.local import LocalBackend
from snowpea.workers.permissions.gate import Gate

if TYPE_CHECKING:
    from snowpea.rpc.services.remote import Place
    from snowpea.workers.backends.proxy import ProxyBackend
    from snowpea.workers.state import SessionState

Rules = tuple[Rule, ...]


class BackendRefused(RpcError):
    """Opening a backend needed an approval, and did not get it."""


class Sites:
    """Until a remote backend is open the workspace is the local one, so `enter` precedes tools."""

    def __init__(self, local: LocalBackend, workdir: str, policy: Policy) -> None:
        self.wanted: pipe.Site | None = None
        self.place: Place | None = None  # of the remote backend that is open
        self.local = local
        self._workdir = workdir
        self._policy = policy  # with the daemon's paths
        self._turn_rules: tuple[str, Rules, Rules] = "", (), ()
        self._site: pipe.Site | None = None
        self._proxy: ProxyBackend | None = None

    @property
    def name(self) -> str:
        return self.wanted.name if self.wanted else ""

    @property
    def is_settled(self) -> bool:
        """Whether the workspace is on the chosen backend."""
        if self._proxy is None:
            return self.wanted is None
        return self._site == self.wanted and self.place is not None and not self._proxy.is_lost

    def take_notices(self) -> list[str]:
        if self._proxy is None:
            return []
        notices, self._proxy.notices = self._proxy.notices, []
        return notices

    def apply_policy(self, state: "SessionState", policy: Policy) -> None:
        self._policy, workspace = policy, state.workspace
        turn_id, allow, deny = self._turn_rules
        if turn_id == state.order.turn_id:
            allowed = () if policy.mode == "plan" else allow
            policy = replace(policy, allow=policy.allow + allowed, deny=policy.deny + deny)
        user_home = state.user_home
        if self.place:
            policy, user_home = replace(policy, roots=(self.place.root,)), self.place.user_home
        state.policy = policy
        state.gate = Gate(policy, workspace.home, workspace.backend, user_home)
        workspace.hidden = state.gate.hidden

    def add_turn_rules(self, state: "SessionState", allow: Rules, deny: Rules) -> None:
        """A skill's, which end with the turn and allow nothing in plan mode."""
        turn_id, allowed, denied = self._turn_rules
        if turn_id == state.order.turn_id:
            allow, deny = allowed + allow, denied + deny
        self._turn_rules = state.order.turn_id, allow, deny
        self.apply_policy(state, self._policy)

    @property
    def host_places(self) -> tuple[str, str]:
        """The project's root and the working directory, on the daemon's machine."""
        return self._policy.roots[0], self._workdir

    def leave_if_stale(self, state: "SessionState") -> None:
        if self._proxy and not self.is_settled:
            self._proxy.close()
            self._proxy = self._site = self.place = None
            self._move(state, self.local, self._workdir, "")

    async def enter(self, state: "SessionState") -> None:
        """Open the chosen backend, or raise RpcError. The choice may change meanwhile."""
        may_retry = True
        while not self.is_settled:
            self.leave_if_stale(state)
            if (site := self.wanted) is None:
                return
            with trio.CancelScope(shield=True):  # a socket left untaken would pass for the next
                is_current = await state.link.request(pipe.Connect(site.lease_id))
            if is_current:
                await self._open(state, site, may_retry)
                may_retry = False

    async def _open(self, state: "SessionState", site: pipe.Site, may_retry: bool) -> None:
        from snowpea.workers.backends.proxy import ProxyBackend, ServiceLost

        facts = state.history.memory.facts
        proxy = ProxyBackend(state.link.take_socket(), state.link, state.emit, facts)
        self._proxy, self._site = proxy, site
        state.workspace.nursery.start_soon(proxy.serve)
        try:
            self.place = await proxy.open()
        except OSError as error:
            if may_retry and isinstance(error, ServiceLost):
                return  # the supervisor had not yet seen that service die
            message = f"cannot open {site.name}: {error}"
            if proxy.refusal:
                raise BackendRefused(proxy.refusal.code, message) from None
            raise RpcError("backend_failed", message) from None
        if (child := state.order.child) and child.place:
            self.place = replace(self.place, workdir=child.place[0], root=child.place[1])
        self._move(state, cast(Backend, proxy), self.place.workdir, site.name)

    def _move(self, state: "SessionState", backend: Backend, workdir: str, name: str) -> None:
        seen = state.history.seen[name]
        state.workspace = replace(
            state.workspace, backend=backend, workdir=workdir, site=name, seen=seen
        )
        self.apply_policy(state, self._policy)
