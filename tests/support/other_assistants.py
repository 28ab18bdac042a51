"""Homes laid out as OpenClaw, Hermes and nanobot lay out theirs."""

import hashlib
import json
import sqlite3
from contextlib import closing

FUTURE_MS = 4_102_444_800_000


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return folder


def skill(name):
    return f"---\nname: {name}\ndescription: How to do {name}\n---\nDo it well.\n"


def openclaw(folder, command):
    config = f"""// written by hand
    {{agents: {{defaults: {{workspace: '~/.openclaw/workspace'}}}}, mcp: {{servers: {{
      clock: {{command: {command[0]!r}, args: {json.dumps(command[1:])}, env: {{PASS: 'zebra'}}}},
      keyed: {{url: 'https://mcp.example/', headers: {{Authorization: 'Bearer ${{OPENAI_API_KEY}}'}}}},
      narrow: {{command: 'true', toolFilter: {{include: ['read']}}}},
      asleep: {{command: 'true', enabled: false}},
    }}}}}}"""
    files = {
        "openclaw.json": config,
        "workspace/SOUL.md": "\ufeffSpeak like a sailor.\r\n",
        "workspace/AGENTS.md": "Theirs.",
        "workspace/MEMORY.md": "# MEMORY.md\r\n<!-- a\r\nnote -->\r\n## Mia\r\n- Is six\r\n- Likes otters\r\n",
        "workspace/memory/2026-05-01.md": "We fixed the boiler.",
        "workspace/HEARTBEAT.md": "- Look at the sky",
        "workspace/skills/knots/SKILL.md": skill("knots"),
        "skills/knots/SKILL.md": skill("knots") + "The lesser copy.",
        "state/secret.txt": "a key",
    }
    write(folder, files)
    (folder / "workspace/USER.md").symlink_to(folder / "state/secret.txt")
    turn = {"kind": "agentTurn", "message": "Read the tides"}
    jobs = [
        {"name": "tides", "schedule": {"kind": "cron", "expr": "0 7 * * 1-5", "tz": "Asia/Tokyo"}, "payload": turn},
        {"name": "tides", "schedule": {"kind": "at", "at": "2100-01-01T00:00:00.000Z"}, "payload": turn},
        {"name": "gone", "schedule": {"kind": "at", "at": "2020-01-01T00:00:00Z"}, "payload": turn},
        {"name": "upkeep", "declarationKey": "x", "schedule": {"kind": "every", "everyMs": 1}, "payload": turn},
        {"name": "odd", "schedule": 7},
    ]
    with closing(sqlite3.connect(folder / "state/openclaw.sqlite")) as database, database:
        database.execute("CREATE TABLE cron_jobs (job_id, sort_order, job_json)")
        database.executemany("INSERT INTO cron_jobs VALUES (?, 0, ?)", enumerate(map(json.dumps, jobs)))
    return folder


def hermes(folder):
    shipped = hashlib.md5(b"SKILL.md" + skill("stock").encode()).hexdigest()
    jobs = [
        {"name": "news", "prompt": "Sum up", "skills": ["bread"], "schedule": {"kind": "cron", "expr": "0 9 * * *"}},
        {"name": "often", "prompt": "Look", "schedule": {"kind": "interval", "minutes": 90}, "repeat": {"times": None}},
        {"name": "scripted", "prompt": "Look", "script": "a.py", "schedule": {"kind": "interval", "minutes": 5}},
    ]
    files = {
        "config.yaml": "timezone: Europe/Oslo\n",
        "memories/USER.md": "Bakes <b>bread</b>\non Sundays\n§\nIs left-handed",
        "memories/MEMORY.md": "\n§\n".join(f"Shelf {number} holds " + "jam " * 100 for number in range(12)),
        "skills/.bundled_manifest": f"stock:{shipped}\n",
        "skills/misc/stock/SKILL.md": skill("stock"),
        "skills/food/bread/SKILL.md": skill("bread"),
        "skills/.archive/old/SKILL.md": skill("old"),
        "cron/jobs.json": {"jobs": jobs},
    }
    return write(folder, files)


def nanobot(folder):
    when = {"kind": "at", "atMs": FUTURE_MS, "everyMs": None, "expr": None, "tz": None}
    jobs = [
        {"name": "party", "schedule": when, "payload": {"kind": "agent_turn", "message": "Plan it"}},
        {"name": "dream", "schedule": when, "payload": {"kind": "system_event", "message": "x"}},
    ]
    files = {
        "config.json": {"agents": {"defaults": {"workspace": str(folder / "desk")}}},
        "desk/memory/MEMORY.md": "# Long-term Memory\n\n## Pets\n\n(None yet)\n\n## Home\n\n- Lives in Turku\n",
        "desk/cron/jobs.json": {"version": 1, "jobs": jobs},
    }
    return write(folder, files)
