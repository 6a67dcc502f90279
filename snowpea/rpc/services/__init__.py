"""What each kind of service answers."""
