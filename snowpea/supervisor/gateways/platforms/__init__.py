"""A `Messenger` for each platform, in a module of its name, and their connections."""
