from snowpea.config.home import Home
from snowpea.rpc.link import Link
from snowpea.rpc.methods.search import AskProvider
from snowpea.rpc.services.web import Hit
from snowpea.workers.web.searching import search


async def on_ask(home: Home, link: Link, params: AskProvider) -> list[Hit]:
    return await search(link, params)
