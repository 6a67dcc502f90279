"""How glob and grep search: with ripgrep, by a walk of our own, or on a far machine."""
