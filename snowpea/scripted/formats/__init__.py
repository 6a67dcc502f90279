"""The server's side of each wire format, and what they share."""
