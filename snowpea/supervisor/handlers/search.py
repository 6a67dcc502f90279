from typing import TYPE_CHECKING

from snowpea.config.integrations.search import destination
from snowpea.rpc.methods import search
from snowpea.supervisor.sessions.session import Session

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

SPARE_SEC = 15  # the utility worker gives up first, and knows more


async def on_query(daemon: "Daemon", caller: object, params: search.SearchWeb) -> search.WebResults:
    configuration = daemon.configuration
    await configuration.reload()
    settings = daemon.settings
    named = None if isinstance(caller, Session) else params.provider
    env = configuration.environment(params.env)
    to = destination(configuration.snapshot, env, (named or settings.search.provider).lower())
    ask = search.AskProvider(to, params.query, params.limit, env, settings)
    hits = await daemon.utility.call(ask, settings.web.timeout_sec + SPARE_SEC)
    return search.WebResults(to.provider, hits)
