"""Changes one entry of an `.mcp.json`, and leaves the rest of the file as it is."""

from collections.abc import Callable

from snowpea.config.files import Document, merged, read_document, write_document
from snowpea.config.mcp import vault
from snowpea.config.mcp.entry import SERVERS_KEY, Entry, entries_in, parse_entry, servers_key
from snowpea.config.mcp.launch import Origin
from snowpea.config.mcp.names import legal
from snowpea.config.mcp.sources import Sources
from snowpea.config.settings.editing import edit_project
from snowpea.config.settings.validation import spelled_as_known


def edit_entry(sources: Sources, origin: Origin, change: Callable[[Document], Document]) -> None:
    """`change` is given an empty entry for a new server, and returns one to remove it."""
    home, owner = sources.home, sources.owner(origin)
    credentials: Document = {}

    def edit(document: Document) -> Document:
        entries = dict(entries_in(origin.path, document))
        name = next((key for key in entries if legal(key) == origin.name), origin.name)
        old = entries.get(name)
        written = change(spelled_as_known(old, Entry) if isinstance(old, dict) else {})
        if written:
            written, secrets = vault.take_secrets(name, written, parse_entry(name, written, []))
            target = vault.target_of(parse_entry(name, written, []))
            for variable, secret in secrets.items():
                credentials[owner + variable] = {"token": secret, "baseUrl": target}
            entries[name] = written
        else:
            entries.pop(name, None)
        for stored in sources.snapshot.credentials:
            if stored.startswith(owner) and f"${{{stored[len(owner) :]}}}" not in str(written):
                credentials[stored] = None
        return document | {servers_key(document) or SERVERS_KEY: entries}

    if sources.project and origin.scope == "project":
        edit_project(home, sources.project, origin.path, edit)
    else:
        write_document(origin.path, edit(read_document(origin.path)))
    if credentials:
        write_document(home.credentials, merged(read_document(home.credentials), credentials))
