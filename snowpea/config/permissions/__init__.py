"""Modes, rules and hooks, in our syntax and in Claude Code's."""
