from ddgs import DDGS
from ddgs.engines import ENGINES

from snowpea.rpc.services.web import Hit, SearchEngines


def search(params: SearchEngines) -> list[Hit]:
    known = ["auto", *ENGINES["text"]]
    # Given a name that it does not know, or none, ddgs would ask every engine.
    if not params.engines or not set(params.engines) <= set(known):
        raise ValueError(f"search.engines must be some of {', '.join(known)}")
    client = DDGS(params.proxy, int(params.patience_sec), verify=params.authorities or True)
    found = client.text(params.query, max_results=params.limit, backend=",".join(params.engines))
    return [Hit(each["title"], each["href"], each["body"]) for each in found]
