"""Talking to the daemon. `snowpea -c` imports this package, so it must import nothing.

`starting`, `launch`, `connection` and `websocket` block, and need the standard library alone. The
SDK starts in `sdk`, and `transcript` turns its events into what a UI draws.
"""
