"""The commands that the host and the native shell share."""

from gsv.commands.declare import Lazy, flag

JSON = flag("--json", help="print the result as one JSON object")

SHARED = {
    "proc": Lazy("Start, message, inspect and end processes.", "gsv.commands.proc:PROC"),
    "ps": Lazy("List processes, as `proc list` does.", "gsv.commands.proc.lifecycle:list_processes"),
    "sched": Lazy("Run work later, or again and again.", "gsv.commands.sched:SCHED"),
    "jobs": Lazy("Show what runs in the background, and why a job waits.", "gsv.commands.jobs:jobs"),
    "jobs_list": Lazy("The same as `jobs`.", "gsv.commands.jobs:jobs"),
    "inbox": Lazy("Read results, failures and other notices.", "gsv.commands.inbox:INBOX"),
    "notify": Lazy("Put a notice in your person's inbox.", "gsv.commands.inbox:notify"),
    "channel": Lazy("Send notices to ntfy or another webhook, and check delivery.", "gsv.commands.channels:CHANNEL"),
    "telegram": Lazy("Talk to your agent from Telegram.", "gsv.commands.channels:TELEGRAM"),
    "hook": Lazy("Let other programs send events to a process.", "gsv.commands.hooks:HOOK"),
    "config": Lazy("Read and change settings.", "gsv.commands.config:CONFIG"),
    "context": Lazy("Show the exact system prompt.", "gsv.commands.context:CONTEXT"),
    "fs": Lazy("Share folders, and restore old versions of files.", "gsv.commands.versions:FS"),
    "approvals": Lazy("List and answer requests for approval.", "gsv.commands.approvals:APPROVALS"),
    "grants": Lazy("Manage what agents may do without asking.", "gsv.commands.grants:GRANTS"),
    "policy": Lazy("Show the approval rules, and try them on a call.", "gsv.commands.policy:POLICY"),
    "usage": Lazy("Show tokens, cost and budgets.", "gsv.commands.usage:usage"),
    "storage": Lazy("Show what is stored against your quota, and free some.", "gsv.commands.storage:storage"),
    "audit": Lazy("List who did what, and under which rule.", "gsv.commands.audit:audit"),
    "account": Lazy("List accounts.", "gsv.commands.accounts:ACCOUNT"),
    "device": Lazy("Add and manage the machines that agents can work on.", "gsv.commands.devices:DEVICE"),
    "targets": Lazy("List the devices that tools can run on.", "gsv.commands.devices:TARGETS"),
    "mcp": Lazy("Use and manage MCP servers.", "gsv.commands.mcp:MCP"),
    "curl": Lazy("Make a web request.", "gsv.commands.net.curl:curl"),
    "fetch": Lazy("Read a web page as Markdown.", "gsv.commands.net.fetch:fetch"),
    "websearch": Lazy("Search the web.", "gsv.commands.net.websearch:websearch"),
    "secret": Lazy("Keep secrets that agents can use with one host, but not read.", "gsv.commands.net.secret:SECRET"),
    "skills": Lazy("List, search and read skills.", "gsv.commands.skills:SKILLS"),
    "wiki": Lazy("Search the notes in ~/knowledge.", "gsv.commands.wiki:WIKI"),
    "python": Lazy("Run a script in a sandboxed subset of Python.", "gsv.commands.python:python"),
    "pkg": Lazy("Add, review and manage packages.", "gsv.commands.pkg:PKG"),
    "repo": Lazy("Keep a folder's history in git.", "gsv.commands.repo:REPO"),
    "transcribe": Lazy("Turn a recording into text.", "gsv.commands.voice:transcribe"),
    "speak": Lazy("Turn text into speech.", "gsv.commands.voice:speak"),
    "man": Lazy("Read the manual.", "gsv.commands.man:man"),
}
