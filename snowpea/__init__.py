"""A multi-vendor coding agent that lives in a local daemon."""

__version__ = "0.3.0"
PROTOCOL_VERSION = "1.5.0"
