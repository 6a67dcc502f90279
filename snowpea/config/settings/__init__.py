"""The home's settings and credentials: their keys, and reading and changing them."""
