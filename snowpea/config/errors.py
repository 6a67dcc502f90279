class ConfigError(Exception):
    """Something that the user wrote is wrong. The message names the place and the cause."""

    def __init__(self, message: str) -> None:
        # It may name a file whose name is not UTF-8, and could then be neither sent nor stored.
        super().__init__(message.encode(errors="replace").decode())
