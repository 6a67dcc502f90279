"""What features reach outside snowpea, and how the user names each such thing."""
