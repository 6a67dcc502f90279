"""The operations whose job is larger in the larger home. No other may take longer there."""

JOBS = {
    "to look at each file of the repository": (
        *("grep", "glob", "git_status", "git_diff", "git_commit", "worktree.open"),
        *("/workers", "/review"),
        # For undo, which must find what a command has changed.
        "shell",
        "late with a command",
    ),
    "to read the whole database": ("system.checkDatabase", "doctor"),
    "to read, copy or delete the whole conversation": (
        *("session.history", "session.resume", "session.fork", "session.deleteSaved"),
        *("session show", "session export", "session.compact", "/compact", "/fork"),
        *("-c --resume", "late in a session"),
        "/redo",  # whatever follows an undo loads the conversation anew
    ),
    "to give a row for each": (
        *("session.list", "session list", "usage.report", "usage", "job.list", "schedule_list"),
        *("/schedule", "gateway.list", "/gateway", "agent.list", "/agent", "/named"),
        *("skill.list", "skill_list", "/skill", "command.list", "commands list", "/help"),
        *("skill.reload", "tool.list", "/tools", "mcp.list", "mcp.test", "mcp.reload"),
        *("permission.allowlist.list", "/allowlist"),
    ),
    "to rank every match": (
        *("memory.search", "memory_search", "memory.searchConversations", "conversation_search"),
        *("tool_search", "skill.search", "skill_search"),
    ),
    "to rewrite the home's settings, which hold every rule": (
        *("settings.set", "provider.configure", "provider.remove", "model.removeProfile"),
        *("permission.allowlist.add", "permission.allowlist.remove"),
        *("permission.denylist.add", "permission.denylist.remove"),
    ),
    "to write or read a longer file": (
        *("write_file of a long file", "edit_file of a long file", "shell with long output"),
        *("image_generate", "video_generate", "music_generate", "text_to_speech", "audio.speak"),
        *("transcribe_audio", "audio.transcribe"),
    ),
    "to read a longer page": (
        *(f"web_extract of {kind}" for kind in ("article", "manual", "table", "list", "PDF")),
        *("web_extract of text", "browser_navigate to table", "browser_navigate to article"),
        # Each answers with the outline of the page as it then is.
        *("browser_snapshot", "browser_type", "browser_click", "browser_scroll"),
    ),
    "to copy, read or delete each file of a plugin": (
        *("skill.install", "skill.update", "skill.remove", "skill_install", "skill_remove"),
        *("skill install", "skill update", "skill remove", "after an install"),
    ),
    "to run more tasks": tuple(
        f"/{name} of more tasks"
        for name in ("workers", "ultrawork", "team", "ralph", "deep-research", "deepinit")
    ),
}

JOB_OF = {name: job for job, names in JOBS.items() for name in names}
