from tests.harness import wait_until


def rows(client):
    return client.call("gateway.list")["bindings"]


def connected(sp):
    """A client, once the daemon runs and each binding is active."""
    client = sp.connect()
    wait_until(lambda: all(row["state"] == "active" for row in rows(client)))
    return client


def fault(client):
    return " ".join(client.call("system.info")["failedParts"].values())


def event(client, kind):
    while (params := client.expect("gateway.event")["params"])["kind"] != kind:
        pass
    return params["payload"]


def prompts(sp):
    """The last thing that the user said in each request, without the notes of the daemon."""
    said = ([t for t in r.user_texts if not t.startswith("<")] for r in sp.model.requests)
    return [texts[-1] for texts in said]


def stored_bytes(sp):
    """All that the stopped daemon has written, but for the credentials."""
    files = (path for path in sp.home.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files if path.name != "credentials.json")
