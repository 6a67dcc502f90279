from snowpea.config.home import Home
from snowpea.rpc.link import Link
from snowpea.rpc.methods.catalog import DescribeTools, ToolList, ToolRow
from snowpea.rpc.methods.mcp import Usable
from snowpea.workers.kits.mcp import CATEGORY, offers_of
from snowpea.workers.tools.kits import KITS
from snowpea.workers.tools.offers import Offer, offer_of
from snowpea.workers.tools.registry import TOOLS


async def on_describe(home: Home, link: Link, params: DescribeTools) -> ToolList:
    settings, env = params.settings, params.env
    rows = [
        row_of(offer_of(tool), settings.tools.why_off(tool.category)) for tool in TOOLS.values()
    ]
    for kit in KITS:
        rows += (
            row_of(each, kit.why_inactive(each.spec.name, settings, env)) for each in kit.offers()
        )
    if not params.with_servers:
        return ToolList(rows)
    for server in await link.call(Usable(workdir=params.workdir, client_env=env)):
        if server.launch:
            why_off = settings.tools.why_off(CATEGORY)
            rows += (
                row_of(each, why_off) for each in offers_of(server, server.known_catalogue(home))
            )
    return ToolList(rows)


def row_of(offer: Offer, why_inactive: str | None) -> ToolRow:
    return ToolRow(
        name=offer.spec.name,
        category=offer.category,
        permission_tag=offer.tag,
        description=offer.spec.description,
        state="inactive" if why_inactive else "active",
        source="mcp" if offer.server else "builtin",
        reason=why_inactive,
        server=offer.server,
    )
