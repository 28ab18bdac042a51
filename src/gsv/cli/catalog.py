"""Every command of the host, named without importing it."""

from gsv import __version__
from gsv.base.commands.catalog import JSON, SHARED
from gsv.base.commands.declare import Group, Lazy, Option, flag

GSV = Group(
    f"gsv {__version__}, a self-hosted operating system for AI agents. Begin with `gsv setup`.",
    {
        "setup": Lazy("Choose a model, and take the other first steps.", "gsv.cli.setup.command:setup"),
        "chat": Lazy("Talk to an agent.", "gsv.cli.chat.command:chat"),
        "shell": Lazy("Run the native shell.", "gsv.cli.shell:shell"),
        "web": Lazy("Open the web console, signed in.", "gsv.cli.web:web"),
        **SHARED,
        # These add to the shared commands of the same name.
        "proc": SHARED["proc"]._replace(location="gsv.cli.proc:PROC"),
        "config": SHARED["config"]._replace(location="gsv.cli.config:CONFIG"),
        "mcp": SHARED["mcp"]._replace(location="gsv.cli.mcp:MCP"),
        "device": SHARED["device"]._replace(location="gsv.cli.device:DEVICE"),
        "skills": Lazy("Add, update, remove, list and read skills.", "gsv.cli.skills:SKILLS"),
        "fs": Lazy("List, read, edit, copy, restore and share native files.", "gsv.cli.fs.command:FS"),
        "account": Lazy("Manage people and agents.", "gsv.cli.accounts:ACCOUNT"),
        "auth": Lazy("Set passwords, log in and manage tokens.", "gsv.cli.auth:AUTH"),
        "kernel": Lazy("Start, stop and install the local kernel.", "gsv.cli.kernel:KERNEL"),
        "cluster": Lazy("Try several nodes on PostgreSQL and Temporal.", "gsv.cli.cluster:CLUSTER"),
        "doctor": Lazy("Check the installation, and say how to fix what is wrong.", "gsv.cli.doctor:doctor"),
        "completion": Lazy("Complete commands with Tab in bash, zsh or fish.", "gsv.cli.completion:completion"),
        "backup": Lazy("Save this machine's whole installation in one file.", "gsv.cli.backup:backup"),
        "restore": Lazy("Fill an empty GSV_HOME from a backup.", "gsv.cli.backup:restore"),
        "migrate": Lazy("Move this machine's installation to PostgreSQL.", "gsv.cli.backup:migrate"),
        "import": Lazy("Move in from OpenClaw, Hermes or nanobot.", "gsv.cli.setup.importing:import_workspace"),
        "export": Lazy("Copy your files and history into a folder, in plain formats.", "gsv.cli.export.command:export"),
    },
    (
        JSON,
        Option("--url", help="another kernel (default: GSV_URL, or else the local one)"),
        Option("-t", "--token", help="act as this token's account (default: GSV_TOKEN)"),
        Option("-u", "--user", metavar="NAME", help="act as this account, with its password"),
        Option("-p", "--password", help="that password; `-` reads it from standard input"),
        flag("--root", help="act as root, for administrators; it is audited"),
    ),
)
