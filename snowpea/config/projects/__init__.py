"""A project's files, what each contributes, and which of them are trusted."""
