"""What `snowpea setup` asks. Each section is a dataclass of its flags, with a `run`."""
