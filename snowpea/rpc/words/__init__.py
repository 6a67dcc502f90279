"""What people type and read, where a subcommand and a slash command share it."""
